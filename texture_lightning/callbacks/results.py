"""Writes the tables of a validation or test, and shows them."""

from typing import Any

import pandas as pd
from lightning.pytorch import Callback, Trainer

from texture_lightning.callbacks.baselines import Baselines
from texture_lightning.callbacks.tensorboard import log_results
from texture_lightning.console import log
from texture_lightning.evaluation.false_alarms import score_reference
from texture_lightning.evaluation.predictions import headline_rows
from texture_lightning.evaluation.scores import score
from texture_lightning.module import TextureModule
from texture_lightning.outputs import Output
from texture_lightning.report.reference import limit_sentence, score_sentences
from texture_lightning.report.tables import write_tables
from texture_lightning.report.terminal import results_table
from texture_lightning.report.wording import chance_sentence


class Results(Callback):
    """After `validate` or `test`, writes `predictions.csv` and `results.csv` to `output`."""

    def __init__(self, output: Output) -> None:
        self.output = output
        self._summary: list[str] = []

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
        data, done, card = module.data, module.evaluation, module.card
        task, level = data.task, data.split.level(done.part)
        if task.reference:
            if trainer.is_global_zero:
                self._report_reference(module)
            return
        tables = [done.table(data)]
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(callback, Baselines):
                tables += callback.predictions(module)
        if not trainer.is_global_zero:
            return
        predictions = pd.concat(tables, ignore_index=True)
        results = score(predictions, task)
        with self.output.writing() as folder:
            write_tables(predictions, results, folder)
        rows = headline_rows(tables[0], task)
        log_results(trainer, module, rows, results)
        notes = [chance_sentence(rows, task, level), *data.split.notes]
        if level != data.split.test_level:
            notes.append(
                f"Validation holds out only {level}s, so it flatters: "
                f"test holds out {data.split.test_level}s."
            )
        scored = data.images.manifest.iloc[data.images.table["micrograph"][done.ids].unique()]
        if card.pixel_sizes or not len(data.split.ids("train")):
            notes += card.scale_notes(scored["pixel_size"])
        notes += [*card.calibration_note(), f"Results are in {self.output.folder}"]
        self._summary = [*notes, results_table(results, task, "network", card.name)]

    def _report_reference(self, module: TextureModule) -> None:
        data, card = module.data, module.card
        rows = module.evaluation.table(data).drop_duplicates("path")
        sizes = data.images.table["pixel_size"].iloc[rows["id"]]
        rows = rows.assign(unfamiliar=rows["unfamiliar"] | card.off_scale(sizes))  # as in predict
        results = score_reference(rows, data.task)
        with self.output.writing() as folder:
            write_tables(rows, results, folder)
        self._summary = [*data.split.notes, *card.scale_notes(sizes)]
        self._summary += [f"Results are in {self.output.folder}"]
        self._summary += [limit_sentence(module.method, card.calibrated_on)]
        self._summary += score_sentences(results)
