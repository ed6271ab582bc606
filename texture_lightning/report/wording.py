"""Findings in plain sentences."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.data.names import some_of
from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.task import Task
from texture_lightning.evaluation.predictions import headline_unit
from texture_lightning.evaluation.scores import chance, headline_metric, permutation_p_value
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import error_size, metric_name, number, with_interval

TIE = "these data can't tell them apart"
_SMALL_GAP = 0.02
_LUCK = 0.05


def chance_sentence(rows: pd.DataFrame, task: Task, level: Level) -> str:
    """Say what guessing would score, and how often shuffled labels do as well as these rows."""
    if task.per_pixel:
        return f"Calling every pixel one class gives a mean IoU of {chance(rows, task):.1%}."
    p_value = permutation_p_value(rows, task, level)
    share = "under 0.1%" if p_value < 0.001 else f"{p_value:.{int(p_value < 0.1)}%}"
    lead = "This could be luck" if p_value > _LUCK else "Luck is unlikely"
    luck = f"{lead}: {share} of random labellings of the {level}s score as well."
    if task.numeric:
        return f"Predicting the mean gives an R² of 0. {luck}"
    return f"Chance, the largest class's share, is {chance(rows, task):.1%}. {luck}"


def skill_sentence(score: dict[str, Any], task: Task, model: str = "the model") -> str:
    """Say what a model scored, from `headline_score`, and how that stands against chance."""
    measure = metric_name(score["metric"], task).replace("Acc", "acc")
    measure = "a mean IoU" if task.per_pixel else f"an {measure}"
    return (
        f"On {_held_out(score)}, {model} has {measure} of {with_interval(score)}, "
        f"{_against_chance(score)} chance at {number(score['chance'], score['metric'])}."
    )


def plain_score(score: dict[str, Any], task: Task, model: str) -> list[str]:
    """Say the same for a reader who knows no metric."""
    lead = f"On {_held_out(score)}, {model}"
    relation = _against_chance(score).removeprefix("which ").replace("isn't", "not")
    doubt = "too few were tested for an interval"
    if not np.isnan(score["low"]):
        doubt = f"95% interval {score_range(score['low'], score['high'], task)}"
    if not task.numeric:
        return [
            f"{lead} was right for {score['value']:.0%} of {headline_unit(score['held_out'])}s "
            f"({doubt}), and wrong for {1 - round(score['value'], 2):.0%}.",
            f"That is {relation} chance: always naming the commonest class scores "
            f"{score['chance']:.0%}.",
        ]
    r2 = f"an {metric_name('r2', task)} of {number(score['value'], 'r2')} ({doubt})"
    error = "had"
    if "mae" in score:
        error = f"was off by {error_size(score['mae'], task)} on average, with"
    return [
        f"{lead} {error} {r2}.",
        f"That is {relation} chance: always guessing the mean gives an R² of 0, and making no "
        "error gives 1.",
    ]


def score_range(low: float, high: float, task: Task) -> str:
    """Write the interval of a headline score."""
    return f"{low:.2f} to {high:.2f}" if task.numeric else f"{low:.0%} to {high:.0%}"


def _held_out(score: dict[str, Any]) -> str:
    level = score["held_out"]
    return "specimens it never saw" if level == "specimen" else f"held-out {level}s"


def _against_chance(score: dict[str, Any]) -> str:
    if score["low"] > score["chance"]:
        return "above"
    return "which isn't clearly above" if score["value"] > score["chance"] else "no better than"


def standing(comparison: Comparison) -> list[str]:
    """Say how the other methods stand to the saved one."""
    name, ranking = comparison.saved, comparison.ranking.set_index("method")
    if name not in ranking.index or len(ranking) == 1:
        return []
    if not ranking["tied"][name]:
        return [f"The saved model is clearly behind {comparison.best}; --final picks another."]
    tied = [other for other in ranking.index[ranking["tied"]] if other != name]
    if tied:
        return [f"The saved model ties with {some_of(tied)}: {TIE}."]
    return ["Every other method is behind the saved model."]


def notes(comparison: Comparison) -> list[str]:
    """Return what a reader should know of the data, and what each grid chose."""
    chosen = []
    for name, run in comparison.runs.items():
        wins = Counter(filter(None, run.choices)).most_common()
        counts = "; ".join(f"{point} in {count}" for point, count in wins)
        chosen += [f"Of {len(run.choices)} folds, the grid of {name} chose {counts}."] * bool(wins)
    return [*comparison.notes, *chosen]


def imaging_changes(comparison: Comparison) -> list[list[str]]:
    """Return the saved model's score under each change of imaging, under a row of headings."""
    if comparison.robustness is None:
        return []
    metric = headline_metric(comparison.task)

    def drop(value: float) -> str:
        return number(value, metric).replace("%", " points")

    rows = [
        [row["change"], number(row["value"], metric), drop(row["drop"]) if place else ""]
        for place, row in comparison.robustness.iterrows()
    ]
    return [["Change of imaging", metric_name(metric, comparison.task), "Falls by"], *rows]


def gap_sentence(comparison: Comparison) -> str:
    """Say how the saved model's score moves with what is held out."""
    # Tiles are the one unit that every level counts.
    own = comparison.on_tiles[comparison.on_tiles["method"] == comparison.saved]
    strictest, loosest = own.iloc[0], own.iloc[-1]
    if len(own) == 1:
        return f"Only {strictest['held_out']}s were held out, so there is no gap to show."
    figures = ", ".join(
        f"{number(row['value'], row['metric'])} on held-out {row['held_out']}s"
        for _, row in own[::-1].iterrows()
    )
    scores = f"Counting tiles, {comparison.saved} scores {figures}"
    gap, level = loosest["value"] - strictest["value"], strictest["held_out"]
    if gap <= _SMALL_GAP:
        return f"{scores}, so it loses little or nothing on a new {level}."
    size = f"{gap:.2f}" if comparison.task.numeric else f"{100 * gap:.0f} points"
    return (
        f"{scores}. The gap of {size} comes from having seen other parts of the same {level} in "
        f"training; on a new {level}, expect the last figure."
    )
