"""Puts the sections of `compare`'s page together."""

import platform
from importlib.metadata import version
from pathlib import Path

import yaml

from texture_lightning.console import progress
from texture_lightning.data.summary import describe_tiles
from texture_lightning.evaluation.predictions import headline_unit
from texture_lightning.evaluation.scores import headline_metric
from texture_lightning.report import wording
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.comparison_page import methods, mistakes
from texture_lightning.report.comparison_page.answer import answer, describe_data
from texture_lightning.report.comparison_page.details import method_details
from texture_lightning.report.comparison_page.differences import differences
from texture_lightning.report.formats import basis, metric_name
from texture_lightning.report.rendering import write_page

_PACKAGES = ("texture-lightning", "torch", "lightning", "timm", "scikit-learn", "numpy")


def write_comparison_page(comparison: Comparison, checkpoint: Path | None, path: Path) -> None:
    """Write the report of a comparison whose model is saved as `checkpoint`."""
    task, level = comparison.task, comparison.score["held_out"]
    ordered = progress(methods.in_order(comparison), "Report")
    write_page(
        path,
        "comparison/page.html",
        comparison=comparison,
        task=task,
        answer=answer(comparison, checkpoint),
        data=describe_data(comparison),
        differences=differences(comparison.images, task),
        unit=headline_unit(level),
        by_class=mistakes.by_class(comparison),
        by_specimen=mistakes.by_specimen(comparison),
        mistakes=mistakes.worst_mistakes(comparison),
        metric=metric_name(headline_metric(task), task),
        ranking=methods.ranking(comparison),
        standing=wording.standing(comparison),
        basis=basis(comparison.ranking.iloc[0]),
        chance_sentence=wording.chance_sentence(comparison.rows(comparison.saved), task, level),
        gap_sentence=wording.gap_sentence(comparison),
        by_level=methods.scores_by_level(comparison),
        imaging_changes=wording.imaging_changes(comparison),
        details={name: method_details(comparison, name) for name in ordered},
        found=describe_tiles(comparison.images, task),
        settings=yaml.safe_dump(comparison.settings, sort_keys=False, allow_unicode=True),
        versions={"Python": platform.python_version()} | {own: version(own) for own in _PACKAGES},
    )
