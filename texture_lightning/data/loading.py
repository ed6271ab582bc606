"""The one Dataset, and the sampler that tells it which view of a tile to make."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset, DistributedSampler

from texture_lightning.data.augmentation import Augmentation
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.splits import Part
from texture_lightning.hardware import to_device

UNAUGMENTED = -1


class Batch(NamedTuple):
    """Tiles as (n, height, width, channels) bytes, with targets, ids, views and pixel sizes."""

    tiles: torch.Tensor
    targets: torch.Tensor
    ids: torch.Tensor | np.ndarray
    views: torch.Tensor | np.ndarray
    pixel_sizes: torch.Tensor

    def to(self, device: torch.device) -> "Batch":
        """Move what the network reads. Ids and views become arrays, which nothing moves again."""
        tiles, targets, pixel_sizes = (
            to_device(tensor, device) for tensor in (self.tiles, self.targets, self.pixel_sizes)
        )
        return Batch(tiles, targets, np.asarray(self.ids), np.asarray(self.views), pixel_sizes)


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
        tile_id, view = self.locate(index)
        tile = self.augment(np.array(self.data.images.tile(tile_id)), tile_id, view)
        # Collating makes tensors of these.
        labels: Any = self.data.targets[tile_id], tile_id, view, self._pixel_sizes[tile_id]
        return Batch(torch.from_numpy(tile), *labels)

    def locate(self, index: int | tuple[int, int]) -> tuple[int, int]:
        """Return the tile id and view of a position, or of a position and view."""
        position, view = index if isinstance(index, tuple) else (index, UNAUGMENTED)
        return int(self.ids[position]), view if self.augmentation else UNAUGMENTED

    def augment(self, pixels: np.ndarray, tile_id: int, view: int) -> np.ndarray:
        """Do to `pixels` what that view does to that tile."""
        if self.augmentation is None or view == UNAUGMENTED:
            return pixels
        seed = np.random.SeedSequence([self.data.seed, tile_id, view]).generate_state(1)[0]
        return np.ascontiguousarray(self.augmentation(pixels, int(seed)))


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
