"""Messages and progress bars, shown by the first process only."""

import os
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")


def _console(stderr: bool) -> Console:
    # Launchers set these before any process group exists.
    ranks = (os.environ.get(name) for name in ("RANK", "SLURM_PROCID", "LOCAL_RANK", "NODE_RANK"))
    quiet = any(rank not in (None, "0") for rank in ranks)
    # Without markup, brackets in file and class names stay text.
    return Console(stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False)


def say(message: object) -> None:
    """Print a sentence or a rich table."""
    console = _console(stderr=False)
    if not console.is_terminal:
        console.width = 160  # a log file shouldn't have its tables squeezed
    console.print(message, soft_wrap=isinstance(message, str))


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate behind a progress bar that leaves no trace once it is done."""
    console = _console(stderr=True)
    hidden = console.quiet or not console.is_terminal
    yield from track(
        items, description, total=total, console=console, transient=True, disable=hidden
    )
