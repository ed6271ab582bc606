"""Each specimen and micrograph of a batch: its verdict, its doubt and its pictures."""

from typing import Any

import pandas as pd

from texture_lightning.data.task import Task
from texture_lightning.evaluation.decisions import ACCEPT, REJECT, UNDECIDED
from texture_lightning.report.batch import Batch
from texture_lightning.report.formats import probability, quantity, span

_MAX_THUMBNAILS, _MAX_PER_SPECIMEN = 120, 6
_URGENCY = {REJECT: 0, UNDECIDED: 1, ACCEPT: 2}


def worth_showing(batch: Batch) -> pd.Index:
    """Choose the micrographs that get a thumbnail: some of each specimen, the odd ones first."""
    rows = batch.micrographs[batch.micrographs["error"] == ""]
    rows = rows.sort_values("novelty", ascending=False) if batch.task.reference else rows
    odd = rows["unfamiliar"].astype(bool)
    if len(batch.specimens) and batch.task.n_outputs > 1:
        predictions = batch.specimens.set_index("specimen")["prediction"]
        odd |= rows["prediction"] != rows["specimen"].map(predictions).fillna(rows["prediction"])
    rows = _urgent_first(rows.loc[odd.sort_values(ascending=False, kind="stable").index])
    turn = rows.groupby("specimen").cumcount()
    # Taken from both ends in turn, they show the odd images beside the typical ones.
    left = rows.groupby("specimen").cumcount(ascending=False)
    turn = (2 * turn).clip(upper=2 * left + 1).where(rows["specimen"] != "", 0)
    return turn[turn < _MAX_PER_SPECIMEN].sort_values(kind="stable").index[:_MAX_THUMBNAILS]


def specimen_entries(batch: Batch, thumbnails: dict[str, str]) -> list[dict[str, Any]]:
    """Describe each specimen, with those of its micrographs that have a thumbnail."""
    shown = batch.micrographs[batch.micrographs["path"].isin(thumbnails)]
    pictures = micrograph_entries(shown, batch.task, thumbnails)
    specimens, criterion = _urgent_first(batch.specimens), batch.criterion
    entries: list[dict[str, Any]] = [
        _entry(row, batch.task)
        | {"name": row["specimen"], "images": _images(row)}
        | {"pictures": [own for own in pictures if own["specimen"] == row["specimen"]]}
        for row in specimens.to_dict("records")
    ]
    if entries and criterion and criterion.classes:
        # A specimen can be surely unacceptable while its class is in doubt.
        for entry, chance in zip(entries, criterion.probability(specimens), strict=True):
            if entry["doubt"] and (entry["verdict"],) != criterion.classes:
                entry["doubt"] += f"; {probability(chance)} to be acceptable"
    return entries


def micrograph_entries(
    rows: pd.DataFrame, task: Task, thumbnails: dict[str, str]
) -> list[dict[str, Any]]:
    """Describe each of some micrographs."""
    return [
        _entry(row, task)
        | {"name": row["path"], "source": thumbnails.get(row["path"], "")}
        | {"specimen": row["specimen"]}
        | {"unfamiliar": not (task.reference or row["error"]) and row["unfamiliar"]}
        for row in _urgent_first(rows).to_dict("records")
    ]


def _urgent_first(rows: pd.DataFrame) -> pd.DataFrame:
    if "decision" not in rows:
        return rows
    return rows.sort_values("decision", key=lambda own: own.map(_URGENCY), kind="stable")


def _entry(row: dict[str, Any], task: Task) -> dict[str, str]:
    value = row["novelty" if task.reference else "prediction"]
    if pd.isna(value):
        verdict, doubt = "no prediction", ""
    elif task.reference:
        share = row["n_unfamiliar"] / row["n_micrographs"] if "spread" in row else row["unfamiliar"]
        verdict = {0: "familiar", 1: "unfamiliar"}.get(share, "partly unfamiliar")
        doubt = f"novelty {value:.2f} (the limit is 1)"
    elif not task.numeric:
        verdict, doubt = value, f"{probability(row[f'p_{value}'])} likely"
        doubt += ", but mixed" * (row.get("mixed") is True)
    else:
        verdict, doubt = quantity(value, task), "no interval"
        if pd.notna(row["low"]):
            doubt = f"95% interval {span(row['low'], row['high'], task.unit)}"
    decided = {key: row.get(key, "") for key in ("decision", "reason")}
    return {"verdict": verdict, "doubt": doubt} | decided


def _images(row: dict[str, Any]) -> str:
    read = row["n_micrographs"]
    counts = {
        "called otherwise": round((1 - row.get("agreement", 1)) * read) if read else 0,
        "unfamiliar": row["n_unfamiliar"],
        "unusable": row["n_errors"],
    }
    odd = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return f"{read + row['n_errors']}" + (f" ({odd})" if odd else "")
