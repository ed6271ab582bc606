"""Tell materials apart by the texture of their micrographs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from texture_lightning.data.io.reader import read_micrograph
    from texture_lightning.errors import InputError
    from texture_lightning.module import TextureModule
    from texture_lightning.predictor import Predictor
    from texture_lightning.workflows.compare import compare
    from texture_lightning.workflows.explore import explore
    from texture_lightning.workflows.export import export
    from texture_lightning.workflows.features import features
    from texture_lightning.workflows.fit import fit, test, validate
    from texture_lightning.workflows.predict import predict
    from texture_lightning.workflows.run import Run

# Imported on first use, so that importing the package doesn't import torch.
_HOMES = {
    "InputError": "errors",
    "Predictor": "predictor",
    "Run": "workflows.run",
    "TextureModule": "module",
    "read_micrograph": "data.io.reader",
    **dict.fromkeys(("fit", "validate", "test"), "workflows.fit"),
    **{
        name: f"workflows.{name}"
        for name in ("compare", "predict", "explore", "features", "export")
    },
}
__all__ = [
    "InputError",
    "Predictor",
    "Run",
    "TextureModule",
    "compare",
    "explore",
    "export",
    "features",
    "fit",
    "predict",
    "read_micrograph",
    "test",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
