"""Augmentation. This is the only module that knows albumentations."""

import os
import random
import warnings
from functools import cache
from types import ModuleType

import cv2
import numpy as np

from texture_lightning.components import Component, build
from texture_lightning.errors import InputError

# Turns and flips lose no pixel and invent none.
DEFAULT_AUGMENTATION: list[Component] = [{"class_path": "albumentations.SquareSymmetry"}]
_TURNS_AND_FLIPS = (
    "SquareSymmetry",
    "D4",
    "RandomRotate90",
    "HorizontalFlip",
    "VerticalFlip",
    "Transpose",
)


@cache
def import_albumentations() -> ModuleType:
    """Import the library, which takes a while and so waits until it is needed."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or the import would contact the network
    import albumentations

    return albumentations


class Augmentation:
    """A list of transforms whose outcome depends only on the tile and a seed.

    Attributes:
        only_turns_and_flips: Whether each view is one of the eight symmetries of a square.
    """

    def __init__(self, transforms: list[Component]) -> None:
        library = import_albumentations()
        bases = library.BasicTransform, library.BaseCompose
        with warnings.catch_warnings():
            # albumentations only warns of a misspelt argument.
            warnings.filterwarnings("error", "Argument.*not valid")
            try:
                built = [build(transform, bases) for transform in transforms]
            except UserWarning as warning:
                raise InputError(f"Correct data.augmentation: {warning}") from warning
        rigid = [getattr(library, name) for name in _TURNS_AND_FLIPS]
        self.only_turns_and_flips = all(type(transform) in rigid for transform in built)
        self._compose = library.Compose(built)
        _reflect_borders(self._compose)

    def __call__(self, tile: np.ndarray, seed: int) -> np.ndarray:
        self._compose.set_random_state(np.random.default_rng(seed), random.Random(seed))
        try:
            view = np.atleast_3d(self._compose(image=tile)["image"])
        except Exception as error:  # transforms raise anything at an image that doesn't suit them
            raise InputError(
                f"data.augmentation can't be applied to tiles shaped {tile.shape}: {error!r}. "
                "Remove the transform that needs colour, masks or boxes."
            ) from error
        if (view.shape, view.dtype) != (tile.shape, tile.dtype):
            raise InputError(
                f"data.augmentation turns {tile.dtype} tiles shaped {tile.shape} into {view.dtype} "
                f"shaped {view.shape}, unlike those that the model is scored on. Remove Normalize, "
                "ToTensorV2 and whatever changes the size; --data.tile_size sets that."
            )
        return view


def _reflect_borders(transform: object) -> None:
    # The library fills corners with black, which a network would learn as texture.
    if getattr(transform, "border_mode", None) == cv2.BORDER_CONSTANT:
        transform.border_mode = cv2.BORDER_REFLECT_101  # type: ignore[attr-defined]
    for child in getattr(transform, "transforms", ()):
        _reflect_borders(child)
