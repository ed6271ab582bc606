"""The Trainer of a run or of a fold, and the processes of a distributed command."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from texture_lightning.callbacks.saving import AtomicCheckpointIO
from texture_lightning.console import log, print_messages
from texture_lightning.errors import InputError
from texture_lightning.hardware import best_precision, choose_device, named_precision
from texture_lightning.memory import keep_freed_memory

TRAINER_DEFAULTS: dict[str, Any] = {
    "max_epochs": 20,
    "devices": 1,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 1,
}


def make_trainer(options: dict[str, Any], callbacks: list[Callback], **overrides: Any) -> Trainer:
    """Return a Trainer with the user's checked `options`, and these `callbacks` after their own."""
    if options["max_epochs"] == 0:
        raise InputError("--trainer.max_epochs is 0. For no training, use --model.freeze all.")
    if options["sync_batchnorm"]:
        raise InputError(
            "--trainer.sync_batchnorm would drop the activations that timm keeps inside its "
            "BatchNorm layers. Leave it out: with solve_head, the statistics are fixed anyway."
        )
    device = choose_device(options["accelerator"], options["devices"])
    own: dict[str, Any] = {
        "precision": named_precision(options["precision"] or best_precision(device)),
        "plugins": [*_as_list(options["plugins"]), AtomicCheckpointIO()],
        "callbacks": [*_as_list(options["callbacks"]), _SpawnedRank(), *callbacks],
    }
    if device.type == "cuda" and options["deterministic"] is None and not options["benchmark"]:
        own["deterministic"] = "warn"  # or a resumed run would drift from an uninterrupted one
        # That mode would also launch a kernel to fill every new tensor.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    return _launcher(Trainer, options | own | overrides)


def start_processes(device: torch.device, devices: int, num_nodes: int) -> torch.device:
    """Start or join the processes of a command without a Trainer, and return this one's device."""
    sizes = {"accelerator": device.type, "devices": devices, "num_nodes": num_nodes}
    with quiet_lightning():
        fabric = _launcher(Fabric, sizes | {"strategy": "ddp"})
        fabric.launch()
    return fabric.device


def _launcher[Launcher: (Trainer, Fabric)](
    cls: type[Launcher], options: dict[str, Any]
) -> Launcher:
    try:
        made = cls(**options)
    except ValueError as error:
        raise MisconfigurationException(error) from error
    # Lightning takes NCCL for any CUDA run, though Windows has none, and has no setter for this.
    strategy: Any = made.strategy
    if (
        getattr(strategy, "process_group_backend", "") is None
        and not torch.distributed.is_nccl_available()
    ):
        strategy._process_group_backend = "gloo"
    return made


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's banners, tips and guesses for a while, and make its refusals brief."""
    with ExitStack() as stack, warnings.catch_warnings():
        for logger in _quieten():
            stack.callback(logger.setLevel, logging.INFO)
        try:
            yield
        except MisconfigurationException as error:
            raise InputError(f"Correct the trainer's settings: {error}") from error


def _quieten() -> list[logging.Logger]:
    """Filter Lightning's messages, and return the loggers whose level was raised."""
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", module="lightning", category=FutureWarning)
    warnings.filterwarnings("ignore", "LightningCLI's args parameter")
    loggers = map(logging.getLogger, ("lightning.pytorch", "lightning.fabric"))
    chatty = [logger for logger in loggers if logger.level == logging.INFO]
    for logger in chatty:
        logger.setLevel(logging.WARNING)
    return chatty


class _SpawnedRank(Callback):
    """A process that `ddp_spawn` starts inherits none of its parent's settings."""

    def __init__(self) -> None:
        self.parent, self.level = os.getpid(), log.getEffectiveLevel()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if os.getpid() != self.parent:
            _quieten()
            print_messages(self.level)
            keep_freed_memory()


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
