"""Tell materials apart by the texture of their micrographs."""

from importlib import import_module
from typing import Any

# Imported on first use, so that importing the package doesn't import torch.
_HOMES = {
    "read_micrograph": "data.io.reader",
    "Predictor": "predictor",
    "TextureModule": "module",
    "InputError": "errors",
}
__all__ = ["InputError", "Predictor", "TextureModule", "read_micrograph"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
