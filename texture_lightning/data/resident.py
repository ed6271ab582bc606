"""A small data set that stays on the device, and is turned and flipped there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, default_collate

from texture_lightning.data.loading import Batch, TileDataset
from texture_lightning.hardware import to_device

MAX_GB = 2


def can_reside(dataset: Dataset) -> bool:
    """Tell whether a data set is one of tiles, small enough, and at most turned and flipped."""
    if not isinstance(dataset, TileDataset):
        return False
    rigid = dataset.augmentation is None or dataset.augmentation.only_turns_and_flips
    return rigid and len(dataset) * dataset[0].tiles.nbytes <= MAX_GB * 1e9


class ResidentTiles(Dataset):
    """Gives a loader the very batches that `source` would, already collated and on `device`."""

    def __init__(self, source: TileDataset, device: torch.device) -> None:
        self.source, self.data, self.device = source, source.data, device
        every = default_collate([source[position] for position in range(len(source))])
        self._tiles = every.tiles.to(device)
        self._targets, self._pixel_sizes = every.targets.to(device), every.pixel_sizes.to(device)
        self._orders = torch.from_numpy(_symmetries(every.tiles.shape[1])).to(device)
        self._symmetry_of = {tuple(order): n for n, order in enumerate(_symmetries(2).tolist())}

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int | tuple[int, int]) -> Batch:
        return self.source[index]

    def __getitems__(self, indices: Sequence[int | tuple[int, int]]) -> Batch:
        ids, views = np.transpose([self.source.locate(index) for index in indices])
        chosen = np.array([self.source.ids.searchsorted(ids), [*map(self._symmetry, ids, views)]])
        rows, kinds = to_device(torch.from_numpy(chosen), self.device)
        pixels = self._tiles.flatten(1, 2)[rows[:, None], self._orders[kinds]]
        tiles = pixels.unflatten(1, self._tiles.shape[1:3])
        return Batch(tiles, self._targets[rows], ids, views, self._pixel_sizes[rows])

    @staticmethod
    def collate(batch: Any) -> Batch:
        """The `collate_fn` of a loader of this data set, which has nothing left to do."""
        return batch

    def _symmetry(self, tile_id: int, view: int) -> int:
        """Find out what a view does, from where it sends the corners of a 2x2 tile."""
        corners = np.arange(4, dtype=np.uint8).reshape(2, 2, 1)
        return self._symmetry_of[tuple(self.source.augment(corners, tile_id, view).flat)]


def _symmetries(side: int) -> np.ndarray:
    """Return the (8, pixels) orders in which each turn and flip of a square reads its pixels."""
    places = np.arange(side * side).reshape(side, side)
    return np.array([np.rot90(own, k).ravel() for own in (places, places.T) for k in range(4)])
