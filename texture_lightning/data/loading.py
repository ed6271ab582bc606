"""The one Dataset, and the sampler that tells it which view of a tile to make."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset, DistributedSampler

from texture_lightning.data.augmentation import Augmentation
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.splits import Part

UNAUGMENTED = -1


class Batch(NamedTuple):
    """Tiles as (n, height, width, channels) bytes, with targets, ids, views and pixel sizes."""

    tiles: torch.Tensor
    targets: torch.Tensor
    ids: torch.Tensor
    views: torch.Tensor
    pixel_sizes: torch.Tensor


class TileDataset(Dataset):
    """One part's tiles. An augmented tile is a pure function of seed, tile and view."""

    def __init__(
        self, data: LabelledImages, part: Part, augmentation: Augmentation | None = None
    ) -> None:
        self.data, self.ids, self.augmentation = data, data.split.ids(part), augmentation
        self._pixel_sizes = data.images.table["pixel_size"].to_numpy(np.float32)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int | tuple[int, int]) -> Batch:
        position, view = index if isinstance(index, tuple) else (index, UNAUGMENTED)
        tile_id = int(self.ids[position])
        tile = np.array(self.data.images.tile(tile_id))
        if self.augmentation is None:
            view = UNAUGMENTED
        elif view != UNAUGMENTED:
            seed = np.random.SeedSequence([self.data.seed, tile_id, view]).generate_state(1)[0]
            tile = np.ascontiguousarray(self.augmentation(tile, int(seed)))
        # Collating makes tensors of these.
        labels: Any = self.data.targets[tile_id], tile_id, view, self._pixel_sizes[tile_id]
        return Batch(torch.from_numpy(tile), *labels)


class ViewSampler(DistributedSampler):
    """Shuffles by epoch and pairs each position with a view, so that workers hold no state.

    The view is the epoch, or cycles through `n_views` where a frozen prefix is to be reused.
    """

    def __init__(
        self, dataset: Any, world_size: int, rank: int, epoch: int, n_views: int | None
    ) -> None:
        super().__init__(dataset, world_size, rank, seed=dataset.data.seed)
        self.n_views = n_views
        self.set_epoch(epoch)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        view = self.epoch % self.n_views if self.n_views else self.epoch
        return iter([(position, view) for position in super().__iter__()])
