"""Dividing work among the processes of a distributed run. One process simply does it all."""

import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

_inside_a_share = ContextVar("inside_a_share", default=False)


def _group() -> Any:
    # A program that never imported torch has no process group, and shouldn't pay for the import.
    distributed = sys.modules.get("torch.distributed")
    running = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if running and not _inside_a_share.get() else None


def is_first() -> bool:
    """Tell whether this is the process that writes results."""
    group = _group()
    return group is None or group.get_rank() == 0


def gather[T](value: T) -> list[T]:
    """Return every rank's value, on every rank. All ranks must call it."""
    group = _group()
    if group is None:
        return [value]
    values = [value] * group.get_world_size()
    group.all_gather_object(values, value)
    return values


def divide[T, R](items: Sequence[T], work: Callable[[Sequence[T]], list[R]]) -> list[R]:
    """Run `work` on this rank's share of `items`, and return all ranks' results in item order.

    Inside `work` a rank is on its own, so it may call code that would otherwise divide again.
    """
    group = _group()
    if group is None:
        return work(items)
    size, token = group.get_world_size(), _inside_a_share.set(True)
    try:
        own = work(items[group.get_rank() :: size])
    finally:
        _inside_a_share.reset(token)
    shares = gather(own)
    return [shares[index % size][index // size] for index in range(len(items))]
