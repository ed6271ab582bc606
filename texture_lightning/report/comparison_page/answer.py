"""Can it be told, and how well? The opening of the page, and of the terminal's summary."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from texture_lightning.data.names import counted, distinct_names
from texture_lightning.data.splitting.splits import NO_SPECIMENS, TOO_FEW_SPECIMENS
from texture_lightning.evaluation.decisions import beat_chance, nearly_perfect
from texture_lightning.evaluation.predictions import first_repeat, rows_of
from texture_lightning.evaluation.sample_size import projected_interval
from texture_lightning.report import wording
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import target_name


@dataclass(frozen=True)
class Answer:
    """The answer for the saved model.

    Attributes:
        question: What was asked of the data.
        lead: The answer in a few words.
        tone: Its colour on the page.
        sentences: The score behind it.
        more_specimens: What they would do to its interval.
        cautions: What else to know of the data.
        command: What to run next; empty if no model could be saved.
    """

    question: str
    lead: str
    tone: str
    sentences: list[str]
    more_specimens: list[str]
    cautions: list[str]
    command: str


def answer(comparison: Comparison, checkpoint: Path | None) -> Answer:
    """Word the result of the model that is saved as `checkpoint`."""
    task, score = comparison.task, comparison.score
    model = f"the saved model, {comparison.saved}," if checkpoint else comparison.saved
    sentences, more = wording.plain_score(score, task, model), []
    if score["held_out"] == "specimen":
        sentences += _whole_specimens(comparison)
        more = _more_specimens(comparison)
    else:
        sentences.insert(0, _no_new_specimens(comparison))
    return Answer(
        f"Can {target_name(task)} be told from these micrographs?",
        *_lead(comparison),
        sentences,
        more,
        [note for note in wording.notes(comparison) if note not in sentences],
        _command(comparison, checkpoint) if checkpoint else "",
    )


def describe_data(comparison: Comparison) -> str:
    """Say in a line what was compared on."""
    manifest, options = comparison.images.manifest, comparison.settings["data"]["init_args"]
    specimens = len(distinct_names(manifest["specimen"]))
    source = options.get("table") or options.get("root")
    words = [counted(len(manifest), "micrograph")]
    words += [f"of {counted(specimens, 'specimen')}"] * bool(specimens)
    return " ".join(words) + (f", from {Path(source).name}" if source else "")


def _lead(comparison: Comparison) -> tuple[str, str]:
    score = comparison.score
    if not score["value"] > score["chance"]:
        return "No, not by this model.", "bad"
    if score["held_out"] != "specimen":
        return "Not known for new specimens.", "doubtful"
    if not beat_chance(score):
        return "Not shown yet.", "doubtful"
    if not nearly_perfect(score):
        return "In part.", "doubtful"
    if score["low"] > score["chance"]:
        return "Yes.", "good"
    return "Probably, but the specimens are too few to be sure.", "doubtful"


def _no_new_specimens(comparison: Comparison) -> str:
    if not (comparison.images.manifest["specimen"] != "").any():
        return NO_SPECIMENS
    if TOO_FEW_SPECIMENS in comparison.notes:
        return TOO_FEW_SPECIMENS
    return (
        f"Only {comparison.score['held_out']}s were held out, so the score doesn't show "
        "performance on a new specimen."
    )


def _whole_specimens(comparison: Comparison) -> list[str]:
    if comparison.task.numeric:
        return []
    rows = first_repeat(comparison.rows(comparison.saved))
    whole = rows_of(rows, "specimen", comparison.task)
    if len(whole) < rows["specimen"].nunique():  # some hold several classes
        return []
    right = (whole["prediction"] == whole["target"]).sum()
    return [
        f"Taking each specimen's micrographs together, it was right for {right} of "
        f"{counted(len(whole), 'specimen')}."
    ]


def _more_specimens(comparison: Comparison) -> list[str]:
    task, rows = comparison.task, comparison.rows(comparison.saved)
    if np.isnan(comparison.score["low"]):
        return []
    count = rows["specimen"].nunique()
    twice, fourfold = (
        wording.score_range(*projected_interval(rows, task, factor), task) for factor in (2, 4)
    )
    now = wording.score_range(comparison.score["low"], comparison.score["high"], task)
    return [
        f"With {count} more specimens like these, the interval (now {now}) would narrow to about "
        f"{twice}; with {3 * count} more, to about {fourfold}."
    ]


def _command(comparison: Comparison, checkpoint: Path) -> str:
    words = ["texture-lightning", "predict", "--ckpt_path", checkpoint.as_posix()]
    words += ["--images", "NEW_BATCH"]
    if (comparison.images.manifest["specimen"] != "").any():
        words += ["--specimen_folders", "true"]
    descriptor = comparison.settings["methods"][comparison.saved].get("descriptor")
    own = descriptor["class_path"] if isinstance(descriptor, dict) else ""
    if own and not own.startswith("texture_lightning."):
        words += ["--trust", own]
    return shlex.join(words)
