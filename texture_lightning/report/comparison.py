"""A finished comparison, and what can be read from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.splitting.groups import LEVELS, Level
from texture_lightning.data.task import Task
from texture_lightning.evaluation.cross_validation import CrossValidation
from texture_lightning.evaluation.predictions import headline_rows
from texture_lightning.evaluation.scores import (
    headline_metric,
    headline_score,
    headlines,
    paired_difference,
    score,
)
from texture_lightning.methods.names import RECOMMENDED


@dataclass
class Comparison:
    """Every method's predictions on one data set.

    Args:
        images: The tiles.
        task: What was predicted.
        runs: The methods that finished.
        failures: Why the others didn't.
        notes: What a reader should know of the data.
        settings: The config that repeats it.
        robustness: The saved method's score under each change of imaging, if that was tried.
    """

    images: ImageSet
    task: Task
    runs: dict[str, CrossValidation]
    failures: dict[str, str]
    notes: list[str]
    settings: dict[str, Any]
    robustness: pd.DataFrame | None = None

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return pd.concat([run.predictions for run in self.runs.values()], ignore_index=True)

    @cached_property
    def results(self) -> pd.DataFrame:
        return score(self.predictions, self.task)

    @property
    def levels(self) -> list[Level]:
        """The levels that were scored, strictest first."""
        return [level for level in LEVELS if level in set(self.results["held_out"])]

    @cached_property
    def leading(self) -> pd.DataFrame:
        """The headline result of each method at each level."""
        return headlines(self.results, headline_metric(self.task))

    @cached_property
    def on_tiles(self) -> pd.DataFrame:
        """The same, counting tiles. A micrograph with a mask is one tile."""
        if self.task.per_pixel:
            return self.leading
        metric, results = headline_metric(self.task), self.results
        return results[(results["unit"] == "tile") & (results["metric"] == metric)]

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The strictest level's headlines, best first, with each one's paired `gap` to the best."""
        level = self.levels[0]
        ranked = self.leading[self.leading["held_out"] == level]
        finer = self.on_tiles[self.on_tiles["held_out"] == level]["value"]
        ranked = ranked.iloc[np.lexsort((-finer, -ranked["value"].round(9)))].reset_index(drop=True)
        rows = [self.rows(method, level) for method in ranked["method"]]
        gaps = [paired_difference(rows[0], own, self.task) for own in rows]
        ranked[["gap", "gap_low", "gap_high"]] = gaps
        # Without an interval, a difference isn't shown either.
        return ranked.assign(tied=~(ranked["gap_low"] > 0))

    @property
    def best(self) -> str:
        return self.ranking["method"][0]

    @cached_property
    def saved(self) -> str:
        """The method asked for, or else the recommended one unless another is clearly ahead."""
        if self.settings["final"] in self.runs:
            return self.settings["final"]
        if RECOMMENDED not in self.runs:
            return self.best
        usual = self.rows(RECOMMENDED)
        level = usual["held_out"].iloc[0]
        for name in self.ranking["method"]:
            if paired_difference(self.rows(name, level), usual, self.task)[1] > 0:
                return name
        return RECOMMENDED

    @cached_property
    def score(self) -> dict[str, Any]:
        """The saved method's `headline_score`."""
        return headline_score(self.runs[self.saved].predictions, self.task)

    @property
    def failure_message(self) -> str:
        """Which methods failed, and why."""
        return describe_failures(self.failures)

    def rows(self, method: str, level: Level | None = None) -> pd.DataFrame:
        """Return the rows behind a method's headline, by default at its strictest level."""
        return headline_rows(self.runs[method].predictions, self.task, level)


def describe_failures(failures: dict[str, str]) -> str:
    """Say which methods failed, and why."""
    return "\n".join(f"Method {name} failed. {cause}" for name, cause in failures.items())
