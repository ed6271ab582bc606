"""The choices that decide which pixels a file gives."""

from dataclasses import dataclass
from typing import Literal

DataBar = Literal["auto", "none"] | int


@dataclass(frozen=True)
class ReadOptions:
    """How files are read. A model stores these, and reads every later image the same way.

    Args:
        data_bar: "auto" finds the bar, "none" keeps every row, and a number cuts that many rows
            from the bottom.
        channel: The channel to keep, counted from 1. None makes colour of up to three.
        ranges: For each kind of sample whose depth files don't state, its name and the values that
            become black and white. An image of another kind is judged on its own.
        format_1: Read as for a checkpoint of format 1: the first page only, with a depth guessed
            from each file's extremes.
    """

    data_bar: DataBar = "auto"
    channel: int | None = None
    ranges: tuple[tuple[str, float, float], ...] = ()
    format_1: bool = False
