"""What a model is called, so that `fit`, `compare` and `predict` all say the same."""

from dataclasses import asdict
from typing import Any

from texture_lightning.methods.settings import ModelSettings

RECOMMENDED = "recommended"


def changed_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return those of a model's options that aren't at their defaults."""
    defaults = asdict(ModelSettings())
    return {key: value for key, value in options.items() if value != defaults[key]}


def model_name(changed: dict[str, Any]) -> str:
    """Name a model by its `changed_options`."""
    return str(changed.get("backbone", "model")) if changed else RECOMMENDED
