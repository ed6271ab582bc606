"""The table that a run ends with."""

from io import StringIO

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from texture_lightning.data.task import Task
from texture_lightning.evaluation.scores import headline_metric, headlines
from texture_lightning.report import wording
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import basis, metric_name, number, with_interval

_PARTS = {"val": "Validation", "test": "Test"}


def results_table(results: pd.DataFrame, task: Task) -> str:
    """Set the methods of one level and split side by side."""
    metric = headline_metric(task)
    others = ["mae"] if task.numeric else ["macro_f1", "auroc"]
    others += ["r2_linear"] * task.log_target
    leading = headlines(results, metric)
    first = leading.iloc[0]
    title = f"{_PARTS[first['split']]}, {first['held_out']}s held out: {basis(first)}"
    table = Table(
        "Method", f"{metric_name(metric, task)} (95% interval)", title=title, box=box.SIMPLE
    )
    columns = {metric_name(name, task): headlines(results, name) for name in others}
    if first["unit"] != "tile":
        columns["On tiles"] = results[(results["unit"] == "tile") & (results["metric"] == metric)]
    for name in columns:
        table.add_column(name, justify="right")
    # The papers' protocols don't all test the same number of tiles.
    uneven = leading["n"].nunique() > 1
    if uneven:
        table.add_column("n", justify="right")
    for _, row in leading.iterrows():
        own = (column[column["method"] == row["method"]].iloc[0] for column in columns.values())
        cells = (number(cell["value"], cell["metric"]) for cell in own)
        table.add_row(row["method"], with_interval(row), *cells, *[str(row["n"])] * uneven)
    # Without markup, brackets in names stay text.
    console = Console(
        file=(text := StringIO()), width=160, markup=False, emoji=False, force_jupyter=False
    )
    console.print(table)
    return text.getvalue().rstrip()


def comparison_summary(comparison: Comparison) -> str:
    """Return each level's table, strictest first, then the notes and the verdict."""
    results, verdict = comparison.results, wording.verdict(comparison)
    levels = (results[results["held_out"] == level] for level in comparison.levels)
    tables = [results_table(own, comparison.task) for own in levels]
    notes = [note for note in wording.notes(comparison) if note not in verdict]
    return "\n".join([*tables, *notes, wording.gap_sentence(comparison), " ".join(verdict)])
