"""A Trainer and a folder for one run."""

import logging
import secrets
import warnings
from datetime import datetime
from pathlib import Path
from typing import Any

from lightning.fabric.utilities.warnings import PossibleUserWarning

from texture_lightning.callbacks.saving import AtomicCheckpointIO
from texture_lightning.errors import InputError
from texture_lightning.hardware import best_precision, choose_device, named_precision

TRAINER_DEFAULTS: dict[str, Any] = {
    "max_epochs": 20,
    "devices": 1,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 1,
}


def new_folder(parent: Path, prefix: str = "") -> Path:
    """Name a folder that sorts by time and that no other run will pick."""
    return parent / f"{prefix}{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}"


def trainer_options(given: dict[str, Any]) -> dict[str, Any]:
    """Return what a Trainer needs on top of the user's options."""
    plugins = given.get("plugins") or []
    plugins = plugins if isinstance(plugins, list) else [plugins]
    device = choose_device(given.get("accelerator", "auto"))
    if given.get("max_epochs") == 0:
        raise InputError("--trainer.max_epochs is 0. For no training, use --model.freeze all.")
    if given.get("sync_batchnorm"):
        raise InputError(
            "--trainer.sync_batchnorm would drop the activations that timm keeps inside its "
            "BatchNorm layers. Leave it out: with solve_head, the statistics are fixed anyway."
        )
    return {
        "precision": named_precision(given.get("precision") or best_precision(device)),
        "plugins": [*plugins, AtomicCheckpointIO()],
    }


def quieten_lightning() -> None:
    """Hide Lightning's banners and tips, and its guesses about choices made on purpose here."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", module="lightning", category=FutureWarning)
    warnings.filterwarnings("ignore", "LightningCLI's args parameter")
