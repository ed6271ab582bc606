"""Whether to accept the batch, and how often the model is known to be wrong."""

import numpy as np
import pandas as pd

from texture_lightning.data.names import counted, some_of
from texture_lightning.evaluation.decisions import ACCEPT, REJECT, UNDECIDED, Criterion
from texture_lightning.report.batch import Batch
from texture_lightning.report.formats import quantity, span

TONES = {ACCEPT: "good", UNDECIDED: "doubtful", REJECT: "bad"}
_DONE = {ACCEPT: "accepted", REJECT: "rejected", UNDECIDED: "undecided"}


def outcome(batch: Batch) -> tuple[str, str]:
    """Return the batch's tone, and one line on how its specimens came out."""
    parts = {"specimen": batch.specimens, "micrograph": batch.loose}
    parts = {noun: rows for noun, rows in parts.items() if len(rows)}
    judged = pd.concat(parts.values())
    subject = " and ".join(counted(len(rows), noun) for noun, rows in parts.items())
    if not batch.criterion:
        return "", f"{subject}: {_findings(judged, batch)}."
    counts = judged["decision"].value_counts()
    tally = ", ".join(f"{counts[name]} {done}" for name, done in _DONE.items() if name in counts)
    worst = next(name for name in (REJECT, UNDECIDED, ACCEPT) if name in counts)
    lead = {ACCEPT: "Yes", UNDECIDED: "Undecided", REJECT: "Not all of it"}[worst]
    lead = "No" if worst == REJECT and ACCEPT not in counts else lead
    return TONES[worst], f"{lead}. Of {subject}: {tally}."


def requirement(criterion: Criterion) -> str:
    """Say what is acceptable."""
    task, low, high = criterion.task, criterion.low, criterion.high
    if task.reference:
        return "To be accepted, it must be like the good material that the model learned from."
    if criterion.classes:
        wanted = " or ".join(criterion.classes)
    elif np.isinf(low):
        wanted = f"at most {quantity(high, task, 9)}"
    elif np.isinf(high):
        wanted = f"at least {quantity(low, task, 9)}"
    else:
        wanted = f"from {span(low, high, task.unit, 9)}"
    return f"To be accepted, {task.name or 'the prediction'} must be {wanted}."


def wrong_accept_sentences(batch: Batch) -> list[str]:
    """Say how often this very rule accepted what it should have rejected."""
    if not batch.skilled:
        return [
            "A model that isn't shown to beat chance decides nothing. To test one on every "
            "specimen, run compare; if that doesn't show it either, add specimens."
        ]
    if batch.task.reference:
        return [
            "The rate of wrong accepts is unknown, since the model has seen only good material. "
            "To learn how much it catches, run test with images of bad material."
        ]
    if not batch.trials:
        return [
            "The rate of wrong accepts is unknown, since this older checkpoint holds no held-out "
            "predictions. Run compare again to measure it."
        ]
    trial, sentences = batch.trials[0 if len(batch.specimens) else -1], []
    if trial.wrong_accepts is None:
        sentences.append(
            f"The rate of wrong accepts is unknown: no held-out {trial.unit} should have been "
            "rejected."
        )
    else:
        share, _, high = trial.wrong_accepts
        bad = counted(sum(trial.bad.values()), f"held-out {trial.unit}")
        sentences.append(
            f"Wrong accepts: this rule accepted {trial.bad[ACCEPT]} of {bad} that should have been "
            f"rejected ({share:.0%}). With a test of that size, the true rate could be up to "
            f"{high:.0%}."
        )
    if batch.trials[0].unit != "specimen":
        sentences.append("Whole specimens weren't held out, so on new ones it may be higher.")
    return sentences


def _findings(judged: pd.DataFrame, batch: Batch) -> str:
    if batch.task.reference:
        flagged = batch.micrographs["unfamiliar"]
        return f"{flagged.sum()} of {counted(flagged.count(), 'image')} unlike the good material"
    predictions = judged["prediction"].dropna()
    if not len(predictions):
        return "nothing could be predicted"
    if batch.task.numeric:
        return span(predictions.min(), predictions.max(), batch.task.unit)
    counts = predictions.value_counts()
    return some_of(f"{count} called \u201c{name}\u201d" for name, count in counts.items())
