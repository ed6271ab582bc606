"""The package's logger and progress bars. Only the first process of a run shows either."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator

from rich import get_console
from rich.markup import escape
from rich.progress import track


def is_first_process() -> bool:
    """Tell whether this is rank 0, even before a process group exists."""
    ranks = (os.environ.get(name) for name in ("RANK", "SLURM_PROCID", "LOCAL_RANK", "NODE_RANK"))
    return all(rank in (None, "0") for rank in ranks)


log = logging.getLogger("texture_lightning")
log.addFilter(lambda record: is_first_process())


class _Printer(logging.Handler):
    """Writes to whatever `sys.stdout` is at the time, which a progress bar may have wrapped."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage())


def print_messages(level: int) -> None:
    """Print the package's messages, in a process that is this program's own."""
    log.handlers = [_Printer()]
    log.setLevel(level)


def progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate behind a progress bar that leaves no trace once it is done."""
    # Lightning's bars use the global console too, and only bars on one console can nest.
    console = get_console()
    # Bars nest only if they end in order, which one of work in the background wouldn't.
    leads = is_first_process() and threading.current_thread() is threading.main_thread()
    hidden = not (leads and (console.is_terminal or console.is_jupyter))
    yield from track(
        items, escape(description), total=total, console=console, transient=True, disable=hidden
    )
