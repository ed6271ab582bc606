"""`report.html`: one page that needs no other file."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from texture_lightning.console import progress
from texture_lightning.data.names import natural_key
from texture_lightning.data.summary import describe_tiles
from texture_lightning.evaluation.scores import chance, headline_metric, headlines
from texture_lightning.report import pictures, wording
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import basis, metric_name, number, with_interval

_PACKAGES = ("texture-lightning", "torch", "lightning", "timm", "scikit-learn", "numpy")


def write_page(comparison: Comparison, path: Path) -> None:
    """Write the report. Every name in it is escaped, so it stays text."""
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    task, level, saved = comparison.task, comparison.levels[0], comparison.saved
    rows = comparison.rows(saved)
    ordered = dict.fromkeys([saved, *comparison.ranking["method"], *comparison.runs])
    page = environment.get_template("report.html").render(
        verdict=wording.verdict(comparison),
        notes=[
            note for note in wording.notes(comparison) if note not in wording.verdict(comparison)
        ],
        failures=comparison.failures,
        saved=saved,
        level=level,
        levels=comparison.levels,
        metric=metric_name(headline_metric(task), task),
        second_metric=metric_name(_second_metric(comparison), task),
        basis=basis(comparison.ranking.iloc[0]),
        chance=chance(rows, task),
        chance_sentence=wording.chance_sentence(rows, task, rows["held_out"].iloc[0]),
        ranking=_ranking(comparison),
        gap_sentence=wording.gap_sentence(comparison),
        by_level=_by_level(comparison, list(ordered)),
        by_class=_by_class(comparison),
        specimens=_specimens(comparison),
        numeric=task.numeric,
        samples=pictures.sample_tiles(comparison),
        figures={
            name: pictures.method_figures(comparison, name) for name in progress(ordered, "Report")
        },
        mistakes=pictures.worst_mistakes(comparison),
        data=describe_tiles(comparison.images, task),
        settings=yaml.safe_dump(comparison.settings, sort_keys=False, allow_unicode=True),
        versions={"Python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _second_metric(comparison: Comparison) -> str:
    return "mae" if comparison.task.numeric else "macro_f1"


def _ranking(comparison: Comparison) -> list[dict[str, Any]]:
    second = headlines(comparison.results, _second_metric(comparison))
    second = second.set_index(["method", "held_out"])
    ranking = []
    for place, row in comparison.ranking.iterrows():
        gap = with_interval(
            {
                "metric": row["metric"],
                "value": row["gap"],
                "low": row["gap_low"],
                "high": row["gap_high"],
            }
        )
        standing = wording.TIE if row["tied"] else "behind"
        ranking.append(
            {
                "method": row["method"],
                "score": with_interval(row),
                "bar": (
                    100
                    * np.nan_to_num(
                        row[["low", "value", "high"]].astype(float), nan=row["value"]
                    ).clip(0, 1)
                ).round(1),
                "second": with_interval(second.loc[row["method"], row["held_out"]]),
                "gap": gap if place else "",
                "standing": standing if place else "best",
                "seconds": f"{comparison.runs[row['method']].seconds:.0f} s",
            }
        )
    return ranking


def _by_level(comparison: Comparison, methods: list[str]) -> dict[str, list[str]]:
    cells = {
        (row["method"], row["held_out"]): with_interval(row)
        for _, row in comparison.leading.iterrows()
    }
    return {
        method: [cells.get((method, level), "not run") for level in comparison.levels]
        for method in methods
    }


def _by_class(comparison: Comparison) -> dict[str, list[str]]:
    own = comparison.results[
        (comparison.results["method"] == comparison.saved)
        & (comparison.results["held_out"] == comparison.rows(comparison.saved)["held_out"].iloc[0])
    ]
    precision, recall = (
        headlines(own, name).set_index("class") for name in ("precision", "recall")
    )
    return {
        name: [with_interval(table.loc[name]) for table in (precision, recall)]
        if recall.loc[name, "n"]
        else ["not testable"] * 2
        for name in comparison.task.class_names
    }


def _specimens(comparison: Comparison) -> list[dict[str, Any]]:
    rows, numeric = comparison.rows(comparison.saved), comparison.task.numeric
    tested = dict(list(rows.groupby("specimen")))
    specimens = []
    for name, own in comparison.images.manifest.groupby("specimen"):
        truth = [f"{value:.4g}" if numeric else value for value in own["target"].unique()]
        entry = {"name": name, "truth": ", ".join(truth), "count": len(own)}
        mine = tested.get(name)
        if mine is None:
            entry |= {"said": "always in training", "score": ""}
        elif numeric:
            error = (mine["prediction"] - mine["target"]).abs().mean()
            entry |= {"said": f"{mine['prediction'].median():.4g}", "score": number(error, "mae")}
        else:
            right = (mine["prediction"] == mine["target"]).mean()
            entry |= {"said": mine["prediction"].mode()[0], "score": number(right, "accuracy")}
        specimens += [entry] if name else []
    return sorted(specimens, key=lambda entry: natural_key(entry["name"]))
