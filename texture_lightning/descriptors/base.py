"""What every descriptor shares: input checks, batching, names and the cache key."""

import secrets
import sys
from copy import copy
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from texture_lightning.data.cache import content_key
from texture_lightning.descriptors.tiles import Tiles, as_bytes, as_stacks
from texture_lightning.errors import InputError
from texture_lightning.parallel import parallel_map, spans, thread_count

# Larger tiles go one at a time, so memory doesn't grow with the number of cores.
_MAX_SIDE_BY_SIDE = 2**22


class Descriptor(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer from grey tiles to one row of features each.

    A subclass stores its settings in `__init__` and writes `_feature_names` and `_describe`.
    It may add `_check_settings` and `_minimum_size`.
    """

    learns: ClassVar[bool] = False
    """Whether `fit` learns from the tiles, and so must see training data only."""

    _source_key: ClassVar[str] = ""

    _batch_pixels: ClassVar[int] = 2**16
    """About how many pixels `_describe` gets at once, unless a single tile has more."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Editing a descriptor changes its cache key. A notebook's class has no file to tell by.
        file = Path(getattr(sys.modules.get(cls.__module__), "__file__", None) or "")
        source = file.read_bytes() if file.is_file() else secrets.token_bytes()
        cls._source_key = content_key(cls._source_key, cls.__qualname__, source)

    def fit(self, tiles: Tiles, y: Any = None) -> Self:
        """Check the settings. Only a descriptor that `learns` needs this call."""
        self._check_settings()
        return self

    def transform(self, tiles: Tiles) -> np.ndarray:
        """Return an (n, features) array for an (n, height, width) stack or a list of tiles."""
        batches = [
            stack[span]
            for stack in self._checked_stacks(tiles)
            for span in spans(len(stack), self._batch_pixels // stack[0].size)
        ]
        if not batches:
            return np.empty((0, len(self._feature_names())))
        largest = max(batch[0].size for batch in batches)
        # Otherwise the threads go to the parts of each tile, inside `_describe`.
        side_by_side = largest <= _MAX_SIDE_BY_SIDE and (
            len(batches) >= thread_count() or largest <= self._batch_pixels
        )
        run: Any = parallel_map if side_by_side else map
        return np.concatenate(list(run(lambda batch: self._describe(as_bytes(batch)), batches)))

    def check(self, tiles: Tiles) -> None:
        """Raise `InputError` if the settings or these tiles can't work."""
        self._checked_stacks(tiles)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each column of `transform`."""
        self._check_settings()
        return np.array(self._feature_names(), dtype=object)

    def cache_key(self) -> str:
        """Return a hash of the source, the settings that matter, and what was learned."""
        settings = {
            name: np.asarray(value).tolist()  # a list and a tuple mean the same
            for name, value in self.get_params(deep=False).items()
            if name != "device"
        }
        return content_key(self._source_key, settings, *self.learned().values())

    def learned(self) -> dict[str, Any]:
        """Return what `fit` learned: the attributes that end in an underscore."""
        return {name: value for name, value in sorted(vars(self).items()) if name.endswith("_")}

    def with_learned(self, learned: dict[str, Any]) -> Self:
        """Return a copy that has learned what another's `learned` gave."""
        fitted = copy(self)
        fitted.__dict__ |= learned
        return fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.learns
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def _feature_names(self) -> list[str]:
        raise NotImplementedError

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        """Return the features of a contiguous uint8 stack. Several threads call this at once."""
        raise NotImplementedError

    def _check_settings(self) -> None:
        """Raise `InputError` for a setting that can't work."""

    def _minimum_size(self) -> int:
        """Return the shortest side that a tile may have."""
        return 1

    def _checked_stacks(self, tiles: Tiles) -> list[np.ndarray]:
        self._check_settings()
        stacks, side = as_stacks(tiles), self._minimum_size()
        for _, height, width in (stack.shape for stack in stacks):
            if min(height, width) < side:
                raise InputError(
                    f"{type(self).__name__} needs tiles of at least {side}x{side} pixels, "
                    f"but one is {width}x{height}. Use larger tiles or another descriptor."
                )
        return stacks
