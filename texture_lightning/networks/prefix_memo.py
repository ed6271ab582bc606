"""Keeps a frozen prefix's output for each view of each tile, from one epoch to the next."""

from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

_BUDGET_BYTES = 1.5e9


class PrefixMemo:
    """Fills once and never evicts: in shuffled epochs, no entry is a better bet than another."""

    def __init__(self) -> None:
        self._states: dict[Hashable, list[Tensor]] = {}
        self._bytes = 0

    @torch.no_grad()
    def fetch(
        self, keys: Sequence[Hashable], tiles: Tensor, prefix: Callable[[Tensor], list[Tensor]]
    ) -> list[Tensor]:
        """Return `prefix(tiles)`, running it only on the tiles whose key is new."""
        states = {key: self._states[key] for key in keys if key in self._states}
        missing = [row for row, key in enumerate(keys) if key not in states]
        # Indexing with a list would copy it to the device, and wait for that.
        computed = prefix(torch.stack([tiles[row] for row in missing])) if missing else []
        for place, row in enumerate(missing):
            states[keys[row]] = state = [part[place : place + 1].clone() for part in computed]
            if self._bytes < _BUDGET_BYTES:
                self._states[keys[row]] = state
                self._bytes += sum(part.nbytes for part in state)
        return [torch.cat(parts) for parts in zip(*(states[key] for key in keys), strict=True)]
