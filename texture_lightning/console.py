"""Messages and progress bars, shown by the first process only."""

import os
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich import get_console
from rich.console import Console
from rich.markup import escape
from rich.progress import track

T = TypeVar("T")


def _is_first_process() -> bool:
    # Launchers set these before any process group exists.
    ranks = (os.environ.get(name) for name in ("RANK", "SLURM_PROCID", "LOCAL_RANK", "NODE_RANK"))
    return all(rank in (None, "0") for rank in ranks)


def say(message: object) -> None:
    """Print a sentence or a rich table."""
    # Without markup, brackets in file and class names stay text.
    console = Console(quiet=not _is_first_process(), markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 160  # a log file shouldn't have its tables squeezed
    console.print(message, soft_wrap=isinstance(message, str))


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate behind a progress bar that leaves no trace once it is done."""
    # Lightning's bars use the global console too, and only bars on one console can nest.
    console = get_console()
    hidden = not (_is_first_process() and console.is_terminal)
    yield from track(
        items, escape(description), total=total, console=console, transient=True, disable=hidden
    )
