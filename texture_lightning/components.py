"""Objects that a config names by `class_path`: optimisers, schedulers, transforms, descriptors."""

import pkgutil
from typing import Any, NotRequired, TypedDict

from texture_lightning.errors import InputError


class Component(TypedDict):
    """A class and its arguments, kept as plain values so that a checkpoint can store them."""

    class_path: str
    # Not `Any`, under which jsonargparse would import and build nested classes on its own.
    init_args: NotRequired[dict[str, bool | int | float | str | list | dict | None]]


def build(component: Component, base: type | tuple[type, ...], *args: Any, **extra: Any) -> Any:
    """Instantiate `component`, which must be a subclass of `base`."""
    name = component["class_path"]
    try:
        cls = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Can't import class_path {name}: {error}. Check its spelling, and put its file in the "
            "working folder or its folder on PYTHONPATH."
        ) from error
    if not (isinstance(cls, type) and issubclass(cls, base)):
        kind = (base[0] if isinstance(base, tuple) else base).__name__
        raise InputError(f"class_path {name} is no {kind}. Name a subclass of it.")
    given = {key: _nested(value, base) for key, value in component.get("init_args", {}).items()}
    try:
        return cls(*args, **{**extra, **given})
    except (TypeError, ValueError) as error:
        raise InputError(f"Correct the init_args of {name}: {error}") from error


def _nested(value: Any, base: type | tuple[type, ...]) -> Any:
    if isinstance(value, list):
        return [_nested(item, base) for item in value]
    if isinstance(value, dict) and "class_path" in value:
        return build(value, base)  # type: ignore[arg-type]
    return value
