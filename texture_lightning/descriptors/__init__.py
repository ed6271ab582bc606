"""Texture descriptors: scikit-learn transformers from grey tiles to feature vectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from texture_lightning.errors import InputError

if TYPE_CHECKING:
    from texture_lightning.descriptors.base import Descriptor

SHORT_NAMES = {
    "glcm": "GLCM",
    "lbp": "LBP",
    "textons": "Textons",
    "gabor": "Gabor",
    "wavelet": "Wavelet",
    "tourist": "TouristWalk",
    "signature": "RandomizedSignature",
    "topology": "Topology",
    "grey": "GreyLevel",
    "network": "NetworkFeatures",
}
"""Each descriptor's class under its short name, which is also the name of its module."""

_MODULES = {"Descriptor": "base"} | {name: module for module, name in SHORT_NAMES.items()}

__all__ = ["SHORT_NAMES", "Descriptor", "by_name"]
__all__ += SHORT_NAMES.values()


def by_name(name: str) -> "Descriptor":
    """Return the descriptor with this short name, at its default settings."""
    if name not in SHORT_NAMES:
        raise InputError(f"Unknown descriptor {name!r}. Choose from {', '.join(SHORT_NAMES)}.")
    return __getattr__(SHORT_NAMES[name])()


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a descriptor without torch doesn't wait for it.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
