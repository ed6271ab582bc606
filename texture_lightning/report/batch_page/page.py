"""Puts the sections of `predict`'s page together."""

from pathlib import Path

from texture_lightning.data.names import some_of
from texture_lightning.report.batch import Batch
from texture_lightning.report.batch_page import answer
from texture_lightning.report.batch_page.entries import micrograph_entries, specimen_entries
from texture_lightning.report.formats import target_name
from texture_lightning.report.rendering import write_page


def write_batch_page(
    batch: Batch, thumbnails: dict[str, str], inputs: list[Path], checkpoint: Path, path: Path
) -> None:
    """Write the page of a batch from `inputs`, with the thumbnails of some micrographs by path."""
    tone, lead = answer.outcome(batch)
    rows, criterion = batch.micrographs, batch.criterion
    write_page(
        path,
        "batch/page.html",
        batch=batch,
        target="likeness to good material" if batch.task.reference else target_name(batch.task),
        inputs=some_of(inputs),
        checkpoint=checkpoint,
        tone=tone,
        tones=answer.TONES,
        lead=lead,
        requirement=answer.requirement(criterion) if criterion else "",
        wrong_accepts=answer.wrong_accept_sentences(batch) if criterion else [],
        trials=batch.trials if batch.skilled else [],
        n_unfamiliar=int(rows["unfamiliar"].sum()),
        specimens=specimen_entries(batch, thumbnails),
        loose=micrograph_entries(batch.loose, batch.task, thumbnails),
        failed=rows[rows["error"] != ""][["path", "error"]].to_numpy(),
    )
