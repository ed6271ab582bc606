"""The table that a run ends with."""

from io import StringIO
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from texture_lightning.data.task import Task
from texture_lightning.evaluation.scores import headline_metric, headlines
from texture_lightning.report import wording
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.comparison_page.answer import answer
from texture_lightning.report.comparison_page.methods import scores_by_level
from texture_lightning.report.formats import basis, metric_name, number, with_interval
from texture_lightning.report.map_pages import map_answer

_PARTS = {"val": "Validation", "test": "Test"}


def results_table(results: pd.DataFrame, task: Task, saved: str, name: str) -> str:
    """Set the methods of one level and split side by side, with the `saved` one under `name`."""
    metric = headline_metric(task)
    others = ["mae"] if task.numeric else ["macro_f1", "auroc"]
    others = ["pixel_accuracy", "fraction_error"] if task.per_pixel else others
    others += ["r2_linear"] * task.log_target
    leading = headlines(results, metric)
    first = leading.iloc[0]
    title = f"{_PARTS[first['split']]}, {first['held_out']}s held out: {basis(first)}"
    table = Table(
        "Method", f"{metric_name(metric, task)} (95% interval)", title=title, box=box.SIMPLE
    )
    columns = {metric_name(name, task): headlines(results, name) for name in others}
    if first["unit"] != "tile" and not task.per_pixel:
        columns["On tiles"] = results[(results["unit"] == "tile") & (results["metric"] == metric)]
    for heading in columns:
        table.add_column(heading, justify="right")
    # The papers' protocols don't all test the same number of tiles.
    uneven = leading["n"].nunique() > 1
    if uneven:
        table.add_column("n", justify="right")
    for _, row in leading.iterrows():
        own = (column[column["method"] == row["method"]].iloc[0] for column in columns.values())
        cells = (number(cell["value"], cell["metric"]) for cell in own)
        method = f"{name} (saved)" if row["method"] == saved else row["method"]
        table.add_row(method, with_interval(row), *cells, *[str(row["n"])] * uneven)
    return _text(table)


def comparison_summary(comparison: Comparison, checkpoint: Path | None) -> str:
    """Return the answer, the strictest level's table, the easier tests, and what to do next."""
    task, saved, results = comparison.task, comparison.saved, comparison.results
    strictest = results[results["held_out"] == comparison.levels[0]]
    if task.per_pixel:
        scores = results_table(strictest, task, saved, saved)
        notes = [*_imaging_table(comparison), *wording.notes(comparison)]
        return "\n".join([scores, *notes, " ".join(map_answer(comparison))])
    result = answer(comparison, checkpoint)
    lines = [f"\n{result.question} {result.lead}", " ".join(result.sentences), ""]
    lines += [results_table(strictest, task, saved, saved), *wording.standing(comparison), ""]
    if easier := comparison.levels[1:]:
        title = f"{metric_name(headline_metric(task), task)} in easier tests"
        headings = (f"{level.capitalize()}s held out" for level in easier)
        table = Table("Method", *headings, title=title, box=box.SIMPLE)
        for method, _, *cells in scores_by_level(comparison):
            table.add_row(method, *cells)
        lines += [_text(table), wording.gap_sentence(comparison), ""]
    lines += [*_imaging_table(comparison), *result.cautions, *result.more_specimens]
    return "\n".join(lines + [f"Next: {result.command}"] * bool(result.command))


def _imaging_table(comparison: Comparison) -> list[str]:
    if not (changes := wording.imaging_changes(comparison)):
        return []
    table = Table(*changes[0], title="The saved model, on a sample of tiles", box=box.SIMPLE)
    for cells in changes[1:]:
        table.add_row(*cells)
    return [_text(table), ""]


def _text(table: Table) -> str:
    # Without markup, brackets in names stay text.
    console = Console(
        file=(text := StringIO()), width=160, markup=False, emoji=False, force_jupyter=False
    )
    console.print(table)
    return text.getvalue().rstrip()
