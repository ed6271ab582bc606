"""The class map and the evidence map of predicted micrographs."""

import numpy as np
import torch

from texture_lightning.data.averaging import average_tiles
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.tiling import place_tiles
from texture_lightning.descriptors.network import sliding_cells
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.hardware import autocast
from texture_lightning.methods.mixtures import class_map
from texture_lightning.methods.network import NetworkMethod
from texture_lightning.methods.novelty import Finding
from texture_lightning.networks.evidence import evidence
from texture_lightning.networks.inference import batches
from texture_lightning.parallel import spans
from texture_lightning.predictor import Predictor
from texture_lightning.report.figures import png
from texture_lightning.report.maps import evidence_map, share_map, value_map
from texture_lightning.workflows.thumbnails import draw_novelty, picture_name

_TILES_AT_ONCE = 128


def draw_pictures(
    predictor: Predictor,
    drawn: dict[str, bytes],
    images: ImageSet,
    outputs: Outputs,
    findings: list[Finding],
) -> None:
    """Add each image's class map and, for a network, its evidence and novelty maps to `drawn`."""
    draw_novelty(drawn, images, outputs, findings)
    method, task = predictor.method, predictor.card.task
    means, side = average_tiles(outputs.values, images.table), images.preparation.tile_size or 0
    for micrograph, tiles in images.table.groupby("micrograph"):
        place = images.image(micrograph), tiles[["top", "left"]].to_numpy(), side
        values, valid = outputs.values[tiles.index], images.valid(micrograph)
        if task.numeric:
            figures = {"map": value_map(*place, values, task)}
        elif isinstance(method, NetworkMethod) and method.cell_head.values:
            figures = {"map": share_map(place[0], sliding_map(method, images, micrograph), task)}
        else:
            classes = class_map(values[:, None, None], *place[1:], valid)
            figures = {"map": share_map(place[0], classes, task)}
        if isinstance(method, NetworkMethod):
            winner = int(means[micrograph].argmax())
            claim = "a higher value" if task.numeric else task.class_names[winner]
            maps = _evidence(method, images.tiles_of(micrograph), winner, predictor.device)
            figures["evidence"] = evidence_map(*place, maps, claim)
        for kind, figure in figures.items():
            drawn[picture_name(tiles["path"].iloc[0], f"{kind}.png")] = png(figure)


def sliding_map(method: NetworkMethod, images: ImageSet, micrograph: int) -> np.ndarray:
    """Return a `class_map` of the whole valid area, scored at every step of the backbone's maps."""
    image, valid = images.image(micrograph), images.valid(micrograph)
    side = images.preparation.tile_size or 0
    corners, scores = place_tiles(valid.shape, side, "cover", valid), []
    for span in spans(len(corners), _TILES_AT_ONCE):
        tiles = [images.preparation.tile(image, *corner) for corner in corners[span]]
        scores.append(
            method.cell_head.scores(sliding_cells(method.encoder, tiles, method.precision))
        )
    return class_map(np.concatenate(scores), np.array(corners), side, valid)


def _evidence(
    method: NetworkMethod, tiles: list[np.ndarray], winner: int, device: torch.device
) -> np.ndarray:
    n_outputs = method.task.n_outputs
    direction = torch.eye(n_outputs, device=device)[winner] - (n_outputs > 1) / n_outputs
    with autocast(device, method.precision):
        maps = [
            evidence(method.encoder, method.head, own, direction) for own in batches(tiles, device)
        ]
    return torch.cat(maps).cpu().numpy()
