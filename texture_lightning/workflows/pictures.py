"""The class map and the evidence map of one predicted micrograph."""

from pathlib import Path, PurePosixPath

import torch

from texture_lightning.files import atomic_path
from texture_lightning.hardware import autocast
from texture_lightning.networks.evidence import evidence
from texture_lightning.networks.inference import batches
from texture_lightning.predictor import Predictor, Reading
from texture_lightning.report.figures import png
from texture_lightning.report.maps import evidence_map, tile_map


def draw_pictures(predictor: Predictor, reading: Reading, folder: Path, path: str) -> None:
    """Write `<path>.map.png` and `<path>.evidence.png` below `folder`."""
    image, task, device = reading.prepared.image, predictor.card.task, predictor.device
    assert image is not None
    direction, claim = torch.ones(1), "a higher value"
    if not task.numeric:
        winner = int(reading.tile_values.mean(axis=0).argmax())
        direction = torch.eye(task.n_outputs)[winner] - 1 / task.n_outputs
        claim = task.class_names[winner]
    with autocast(device, predictor.precision):
        maps = [
            evidence(predictor.network, batch, direction.to(device))
            for batch in batches(list(predictor.tiles(image)), device)
        ]
    preparation = predictor.preparation
    place = image, preparation.corners(*image.shape[:2]), preparation.tile_size or 0
    drawn = {
        "map": tile_map(*place, reading.tile_values, task),
        "evidence": evidence_map(*place, torch.cat(maps).cpu().numpy(), claim),
    }
    # A table may hold absolute paths, whose pictures still belong below `folder`.
    name = "/".join(part.replace(":", "") for part in PurePosixPath(path).parts if part.strip("/."))
    for kind, figure in drawn.items():
        with atomic_path(folder / f"{name}.{kind}.png") as scratch:
            scratch.write_bytes(png(figure))
