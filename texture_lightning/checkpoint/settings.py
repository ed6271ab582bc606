"""A run's settings, and taking them from a checkpoint without letting it name code."""

import pkgutil
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, TypedDict

import yaml

from texture_lightning.console import log
from texture_lightning.data.augmentation import import_albumentations
from texture_lightning.errors import InputError


class Settings(TypedDict, total=False):
    """The sections of a `fit` config, in plain values. `data` is a class_path with init_args."""

    seed_everything: int
    trainer: dict[str, Any]
    model: dict[str, Any]
    data: dict[str, Any]
    baselines: dict[str, Any]
    early_stopping: dict[str, Any]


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
    "min_steps",
    "accumulate_grad_batches",
    "gradient_clip_val",
    "gradient_clip_algorithm",
    "limit_train_batches",
    "limit_val_batches",
    "overfit_batches",
    "val_check_interval",
    "check_val_every_n_epoch",
    "num_sanity_val_steps",
    "log_every_n_steps",
    "reload_dataloaders_every_n_epochs",
    "detect_anomaly",
    "benchmark",
    "deterministic",
)
_FIXED_DATA_OPTIONS = (
    "split_by",
    "val_share",
    "test_share",
    "seed",
    "find_overlaps",
    "log_target",
    "ordered",
    "data_bar",
    "channel",
    "resample_to",
    "tile_size",
    "tiling",
    "marks",
    "equalize",
    "colour",
)


def stored_settings(settings: Settings, path: Path, trusted: object, command: str) -> Settings:
    """Return the part of a checkpoint's settings that a command starts from.

    Args:
        settings: All that it stores.
        path: Its file, for messages.
        trusted: The user's own settings and class paths. A class that they name may be imported.
        command: `fit` needs the trainer's options too, and `predict` the model's alone.

    Raises:
        InputError: If they name a class that is neither a known library's nor trusted.
    """
    stored: dict[str, Any] = deepcopy(dict(settings))
    sections = ("model",) if command == "predict" else _SECTIONS
    config: Any = {key: stored[key] for key in sections if isinstance(stored.get(key), dict)}
    config["seed_everything"] = int(stored.get("seed_everything", 0))
    trainer = stored.get("trainer", {})
    kept = ("precision", *_TRAINING_OPTIONS) if command == "fit" else ("precision",)
    config["trainer"] = {key: trainer[key] for key in kept if key in trainer}
    allowed = set(_class_paths(trusted))
    named = dict.fromkeys(_class_paths(config))
    if strange := [name for name in named if name not in allowed and not _is_trusted(name)]:
        how = "a --config that names it, such as the run's config.yaml"
        raise InputError(
            f"{path} names {' and '.join(strange)}, which could run any code. If you trust that, "
            f"also pass {how if command == 'fit' else '--trust ' + ','.join(strange)}."
        )
    options = config.get("data", {}).get("init_args", {})
    if "download" in options:
        options["download"] = False
        options.pop("url", None)
    return config


def as_trusted(names: str) -> list[dict[str, str]]:
    """Turn comma-separated class paths into what `stored_settings` takes as trusted."""
    return [{"class_path": name.strip()} for name in names.split(",")]


def require_callbacks(stored: Settings, given: Settings, path: Path) -> None:
    """Refuse to resume a run without a word on its callbacks, and say if its logger is replaced."""
    before, now = stored.get("trainer", {}), given.get("trainer", {})
    lost = {
        key: " and ".join(_class_paths(before.get(key)))
        for key in ("callbacks", "logger")
        if now.get(key) is None
    }
    if lost.get("callbacks"):
        raise InputError(
            f"{path} is of a run with {lost['callbacks']}, which a checkpoint never starts. Give "
            "trainer.callbacks again, or [] to go on without."
        )
    if lost.get("logger"):
        log.warning(f"The run's {lost['logger']} wasn't given again, so it goes to TensorBoard.")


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


def refuse_changes(stored: Settings, given: Settings, resuming: bool) -> None:
    """Refuse options that the checkpoint would silently overrule."""
    data_options = (*_FIXED_DATA_OPTIONS, *(("augmentation", "batch_size") if resuming else ()))
    before, now = (own.get("data", {}).get("init_args", {}) for own in (stored, given))
    if not resuming and before.get("channel") is None:  # new files may have several
        before = {key: value for key, value in before.items() if key != "channel"}
    sections: list[tuple[str, Any, Any, Any]] = [
        ("", stored, given, ["seed_everything"]),
        ("model.", stored["model"], given.get("model", {}), stored["model"]),
        ("data.", before, now, data_options),
    ]
    for prefix, old, new, keys in sections:
        for key in keys:
            if key in old and key in new and old[key] != new[key]:
                raise InputError(
                    f"--{prefix}{key} is {new[key]}, but the checkpoint was trained with "
                    f"{old[key]}. Drop the option, or fit a new model with it."
                )
