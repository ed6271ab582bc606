"""Optimisers and schedulers from their config entries."""

from collections.abc import Iterable

from torch import nn, optim

from texture_lightning.components import Component, build
from texture_lightning.errors import InputError

DEFAULT_LEARNING_RATE = 3e-5


def build_optimisation(
    parameters: Iterable[nn.Parameter],
    optimizer: Component | None,
    scheduler: Component | None,
    learning_rate: float | None,
    fused: bool = False,
) -> tuple[optim.Optimizer, optim.lr_scheduler.LRScheduler | None]:
    """Return the optimiser, Adam unless one is named, and its scheduler if any."""
    optimizer = optimizer or {"class_path": "torch.optim.Adam", "init_args": {"fused": fused}}
    if learning_rate is not None and "lr" in optimizer.get("init_args", {}):
        raise InputError("Set model.learning_rate or the optimizer's lr, not both.")
    rate = DEFAULT_LEARNING_RATE if learning_rate is None else learning_rate
    built = build(optimizer, optim.Optimizer, parameters, lr=rate)
    return built, build(scheduler, optim.lr_scheduler.LRScheduler, built) if scheduler else None
