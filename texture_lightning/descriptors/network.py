"""A frozen network as a descriptor."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from texture_lightning.data.cache import content_key
from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.extraction import Extractor
from texture_lightning.descriptors.tiles import Tiles, as_bytes
from texture_lightning.errors import InputError
from texture_lightning.hardware import Precision, best_precision, choose_device
from texture_lightning.networks.backbone import Backbone, TileShape, adaptive_average
from texture_lightning.networks.catalogue import build_backbone, check_backbone, same_random_weights
from texture_lightning.networks.encoder import Encoder
from texture_lightning.networks.inference import encode, encoder_keys, infer
from texture_lightning.networks.pooling import POOLINGS, PoolingName

CELLS = 1
_CELLS_PER_SIDE, _CELL_WIDTH = 4, 512
_NATIVE_SHAPE = (224, 224)


class NetworkFeatures(Descriptor):
    """The pooled activations of a network that isn't trained any further.

    Args:
        backbone: A backbone's short name, or a timm model.
        pooling: Any pooling without learned weights. "last" is the first paper's.
        weights: "pretrained", "random" or a file.
        device: Where the network runs.
        precision: None suits the device.
    """

    def __init__(
        self,
        backbone: str = "dinov2_small",
        pooling: PoolingName = "last",
        weights: str = "pretrained",
        device: str = "cpu",
        precision: Precision | None = None,
    ) -> None:
        self.backbone = backbone
        self.pooling = pooling
        self.weights = weights
        self.device = device
        self.precision = precision

    def transform(self, tiles: Tiles) -> np.ndarray:
        """Return an (n, features) array for an (n, height, width) stack or a list of tiles."""
        features = [
            encode(self._encoder(stack.shape[1:]), list(as_bytes(stack)[..., None]), self._mode())[
                0
            ]
            for stack in self._checked_stacks(tiles)
        ]
        return np.concatenate(features) if features else super().transform(tiles)

    def encoder(self, tile_shape: TileShape, empty: bool = False) -> Encoder:
        """Return a new encoder on the CPU. An `empty` one awaits a checkpoint's weights."""
        self._check_settings()
        return _new_encoder(
            self.backbone, None if empty else self.weights, self.pooling, tile_shape
        )

    def cache_key(self) -> str:
        """Return a hash of the weights themselves, since a file may change under its name."""
        return encoder_extractor(self._encoder(_NATIVE_SHAPE), self._mode()).keys[0]

    def _feature_names(self) -> list[str]:
        width = self._encoder(_NATIVE_SHAPE).pooling.width
        return [f"{self.backbone}_{self.pooling}_{index}" for index in range(width)]

    def _check_settings(self) -> None:
        check_backbone(self.backbone)
        if self.device.partition(":")[0] not in ("cpu", choose_device().type):
            raise InputError(f"Can't use device {self.device!r} here. Use {choose_device()}.")
        fixed = [name for name, pooling in POOLINGS.items() if not pooling.learns]
        if self.pooling not in fixed:
            raise InputError(
                f"NetworkFeatures can't use pooling {self.pooling!r}. Use {', '.join(fixed)}."
            )

    def _minimum_size(self) -> int:
        return 16

    def _mode(self) -> str:
        return self.precision or best_precision(torch.device(self.device))

    def _encoder(self, tile_shape: tuple[int, ...]) -> Encoder:
        file = Path(self.weights)
        written = file.stat().st_mtime_ns if file.is_file() else None
        return _frozen_encoder(
            self.backbone, self.weights, written, self.pooling, tile_shape, self.device
        )


def encoder_extractor(encoder: Encoder, precision: str, cells: bool = False) -> Extractor:
    """Wrap an encoder with its present weights.

    The last layer is kept as a by-product and, with `cells`, so is a coarse grid of the deepest
    maps, as array number `CELLS`.
    """
    own, last = encoder_keys(encoder, precision)
    backbone = encoder.backbone
    # The last layer is free only where the pooling needs the last block anyway.
    free = own != last and encoder.depth == len(backbone.blocks)
    if not cells:
        keys = [own, last] if free else [own]
        return Extractor("Network", keys, lambda tiles: encode(encoder, tiles, precision, free))

    def run(batch: Tensor) -> list[Tensor]:
        state = encoder.prefix(batch)  # all blocks, as none learns
        grid = _cell_grid(backbone, state[-1], batch.shape[1:3])
        last_layer = [backbone.run(backbone.cut.tail, state[-1]).float()] if free else []
        return [encoder.suffix(state), grid, *last_layer]

    grid_key = content_key("cells", last, encoder.depth)
    keys = [own, grid_key, *[last] * free]
    return Extractor("Network", keys, lambda tiles: infer(encoder, run, tiles, precision))


def sliding_cells(encoder: Encoder, tiles: Sequence[np.ndarray], precision: str) -> np.ndarray:
    """Return a frozen encoder's `CELLS`, with one around every position of its deepest maps."""

    def run(batch: Tensor) -> list[Tensor]:
        activation = encoder.prefix(batch)[-1]
        return [_cell_grid(encoder.backbone, activation, batch.shape[1:3], sliding=True).cpu()]

    return infer(encoder, run, tiles, precision)[0]


def _cell_grid(
    backbone: Backbone, activation: Tensor, tile_shape: Sequence[int], sliding: bool = False
) -> Tensor:
    """Average a block's output over square cells; return (n, rows, columns, width) unit vectors."""
    maps, layout = backbone.as_map(activation), backbone.layout
    if layout.grid and not layout.resize:  # the rest is padding
        rows, columns = (
            math.ceil(n * own / padded)
            for n, own, padded in zip(layout.grid, tile_shape, layout.size, strict=True)
        )
        maps = maps[..., :rows, :columns]
    maps = maps[:, :: math.ceil(maps.shape[1] / _CELL_WIDTH)].float()
    if sliding:
        reach = min(maps.shape[2:]) // (2 * _CELLS_PER_SIDE)
        grid = F.avg_pool2d(maps, 2 * reach + 1, 1, reach, count_include_pad=False)
    else:
        grid = adaptive_average(maps, min(_CELLS_PER_SIDE, *maps.shape[2:]))
    return F.normalize(grid).permute(0, 2, 3, 1).half()


@lru_cache(maxsize=2)
def _frozen_encoder(
    name: str, weights: str, written: int | None, pooling: str, tile_shape: TileShape, device: str
) -> Encoder:
    return _new_encoder(name, weights, pooling, tile_shape).to(device)


def _new_encoder(name: str, weights: str | None, pooling: str, tile_shape: TileShape) -> Encoder:
    with same_random_weights():
        return Encoder(build_backbone(name, weights, tile_shape), pooling)
