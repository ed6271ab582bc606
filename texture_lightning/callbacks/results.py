"""Writes the tables of a validation or test, and shows them."""

from pathlib import Path
from typing import Any

import pandas as pd
from lightning.pytorch import Callback, Trainer

from texture_lightning.callbacks.baselines import Baselines
from texture_lightning.callbacks.tensorboard import log_results
from texture_lightning.console import log
from texture_lightning.data.tables.write import write_csv
from texture_lightning.evaluation.predictions import (
    headline_unit,
    prediction_table,
    rows_of,
    saved_columns,
)
from texture_lightning.evaluation.scores import score
from texture_lightning.module import TextureModule
from texture_lightning.report.terminal import results_table
from texture_lightning.report.wording import chance_sentence


class Results(Callback):
    """After `validate` or `test`, saves `predictions.csv` and `results.csv` in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._summary: list[object] = []

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.state.fn == "validate":
            self._report(trainer, pl_module)

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._report(trainer, pl_module)

    def teardown(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        if trainer.progress_bar_callback:  # or it would draw itself below the table
            trainer.progress_bar_callback.teardown(trainer, pl_module, stage)
        for line in self._summary:
            log.info(line)
        self._summary = []

    def _report(self, trainer: Trainer, module: TextureModule) -> None:
        data, done = module.data, module.evaluation
        task, level = data.task, data.split.level(done.part)
        own = prediction_table(
            data.images.table, done.ids, done.outputs, task, "network", level, done.part
        )
        tables = [own]
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(callback, Baselines):
                tables += callback.predictions(module)
        if not trainer.is_global_zero:
            return
        predictions = pd.concat(tables, ignore_index=True)
        results = score(predictions, task)
        write_csv(saved_columns(predictions), self.folder / "predictions.csv")
        write_csv(results, self.folder / "results.csv")
        rows = rows_of(own, headline_unit(level), task)
        log_results(trainer, module, rows, results)
        notes = [chance_sentence(rows, task, level), *data.split.notes]
        if level != data.split.test_level:
            notes.append(
                f"Validation holds out only {level}s, so it flatters: "
                f"test holds out {data.split.test_level}s."
            )
        notes += [*module.card.calibration_note(), f"Results are in {self.folder}"]
        self._summary = [*notes, results_table(results, task)]
