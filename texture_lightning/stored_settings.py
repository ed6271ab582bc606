"""A checkpoint's settings as a config, without letting it name code or reach the network."""

import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from texture_lightning.data.augmentation import import_albumentations
from texture_lightning.errors import InputError

_TRUSTED_PACKAGES = (
    "texture_lightning.datamodules.",
    "texture_lightning.descriptors.",
    "torch.optim.",
    "albumentations.",
)
_COMPONENT_KEYS = ("optimizer", "scheduler", "augmentation", "methods", "init_args")
_SECTIONS = ("model", "data", "baselines", "early_stopping")
# Hardware is left to the machine that opens the checkpoint.
_TRAINING_OPTIONS = (
    "max_epochs",
    "min_epochs",
    "max_steps",
    "accumulate_grad_batches",
    "gradient_clip_val",
    "gradient_clip_algorithm",
    "limit_train_batches",
    "deterministic",
)
_FIXED_DATA_OPTIONS = (
    "split_by",
    "val_share",
    "test_share",
    "seed",
    "find_overlaps",
    "log_target",
    "data_bar",
    "channel",
    "resample_to",
    "tile_size",
    "tiling",
    "marks",
    "equalize",
    "colour",
)


def stored_config(
    checkpoint: dict[str, Any], path: Path, user_config: object, resuming: bool
) -> dict[str, Any]:
    """Return the settings to start from. Only classes that are trusted may be named in them."""
    settings = {"model": checkpoint["hyper_parameters"], **checkpoint["settings"]}
    config = {key: settings[key] for key in _SECTIONS if isinstance(settings.get(key), dict)}
    config["seed_everything"] = int(settings.get("seed_everything", 0))
    trainer = settings.get("trainer", {})
    kept = ("precision", *_TRAINING_OPTIONS) if resuming else ("precision",)
    config["trainer"] = {key: trainer[key] for key in kept if key in trainer}
    # A resumed run isn't the same run without the user's own callbacks.
    callbacks = trainer.get("callbacks") if resuming else None
    require_trusted([config, callbacks], path, user_config)
    options = config.get("data", {}).get("init_args", {})
    if "download" in options:
        options["download"] = False
        options.pop("url", None)
    return config


def require_trusted(settings: object, path: object, user_config: object) -> None:
    """Refuse a class_path that is neither a known library's nor named by the user as well."""
    allowed = set(_class_paths(user_config))
    for name in _class_paths(settings):
        if name not in allowed and not _is_trusted(name):
            raise InputError(
                f"{path} names the class {name}, which could run any code. If you trust it, "
                "also pass a --config that names it, such as the run's config.yaml."
            )


def _class_paths(value: object) -> Iterator[str]:
    if isinstance(value, str):
        # The parser reads a string as YAML wherever that fits the option's type.
        try:
            parsed = yaml.safe_load(value)
        except yaml.YAMLError:
            return
        if not isinstance(parsed, str):
            yield from _class_paths(parsed)
    elif isinstance(value, dict):
        for key, item in value.items():
            if str(key).endswith("class_path"):
                yield str(item)
            if key in _COMPONENT_KEYS and isinstance(item, str):
                yield item  # the parser would take it for a file of further settings
            yield from _class_paths(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _class_paths(item)


def _is_trusted(name: str) -> bool:
    if not name.startswith(_TRUSTED_PACKAGES) or "._" in name:
        return False
    if name.startswith("albumentations."):
        import_albumentations()
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        return False
    # A trusted module's attributes include everything that it imports.
    return isinstance(found, type) and f"{found.__module__}.".startswith(_TRUSTED_PACKAGES)


def refuse_changes(stored: dict[str, Any], settings: dict[str, Any], resuming: bool) -> None:
    """Refuse options that the checkpoint would silently overrule."""
    fixed = {"seed_everything": (stored["seed_everything"], settings["seed_everything"])}
    for key, value in stored["model"].items():
        fixed[f"model.{key}"] = value, settings["model"][key]
    before, now = stored.get("data", {}).get("init_args", {}), settings["data"]["init_args"]
    for key in (*_FIXED_DATA_OPTIONS, *(("augmentation", "batch_size") if resuming else ())):
        fixed[f"data.{key}"] = before.get(key, now[key]), now[key]
    for key, (old, new) in fixed.items():
        if old != new:
            raise InputError(
                f"--{key} is {new}, but the checkpoint was trained with {old}. "
                "Drop the option, or fit a new model with it."
            )
