"""What TensorBoard gets beyond the curves."""

import io
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from matplotlib.figure import Figure
from PIL import Image
from torchvision.utils import make_grid

from texture_lightning.evaluation.cross_validation import spread_sample
from texture_lightning.evaluation.scores import headline_metric, headlines
from texture_lightning.module import TextureModule
from texture_lightning.report import figures
from texture_lightning.report.maps import maps_beside_masks

_TILES_SHOWN, _MAPS_SHOWN = 16, 4


class SampleTiles(Callback):
    """Logs a batch of training tiles as the network sees them."""

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        for logger in _boards(trainer):
            dataset = trainer.train_dataloader.dataset  # type: ignore[union-attr]
            shown = spread_sample(len(dataset), _TILES_SHOWN)
            tiles = torch.stack([dataset[position, 0].tiles for position in shown])
            grid = make_grid(tiles.permute(0, 3, 1, 2), nrow=4, pad_value=255)
            logger.experiment.add_image("train/tiles", grid, trainer.global_step)


def log_results(
    trainer: Trainer, module: TextureModule, rows: pd.DataFrame, results: pd.DataFrame
) -> None:
    """Log every method's scores, the settings, and figures of the network's `rows`."""
    data, done = module.data, module.evaluation
    for logger in _boards(trainer):
        metric = headline_metric(data.task)
        leading = headlines(results, metric).set_index("method")["value"]
        scores = {f"{done.part}_{metric}/{name}": value for name, value in leading.items()}
        settings = {key: module.settings.get(key) for key in ("data", "seed_everything")}
        settings |= {"model": dict(module.hparams), "held_out": data.split.level(done.part)}
        logger.log_hyperparams(settings, scores, step=trainer.global_step)
        drawn = _map_figures(module) if data.task.per_pixel else _tile_figures(module, rows)
        for name, figure in drawn.items():
            pixels = np.array(Image.open(io.BytesIO(figures.png(figure))).convert("RGB"))
            logger.experiment.add_image(
                f"{done.part}/{name}", pixels, trainer.global_step, dataformats="HWC"
            )


def _tile_figures(module: TextureModule, rows: pd.DataFrame) -> dict[str, Figure]:
    data, done = module.data, module.evaluation
    shown = spread_sample(len(done.ids))
    targets = data.images.table["target"].iloc[done.ids[shown]]
    points = figures.embed(done.features[shown])
    tsne = figures.embedding_figure(points, targets, data.task.class_names, "target")
    return figures.outcome_figures(rows, data.task) | {"tsne": tsne}


def _map_figures(module: TextureModule) -> dict[str, Figure]:
    data, ids = module.data, module.evaluation.ids
    shown, mapped = ids[spread_sample(len(ids), _MAPS_SHOWN)], module.method.mapper(data.images)
    return {"maps": maps_beside_masks(data.images, {row: mapped(row) for row in shown}, data.task)}


def _boards(trainer: Trainer) -> list[TensorBoardLogger]:
    loggers = trainer.loggers if trainer.is_global_zero else []
    return [logger for logger in loggers if isinstance(logger, TensorBoardLogger)]
