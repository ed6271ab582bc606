"""Finding the file that a table's cell names."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PureWindowsPath

from texture_lightning.data.datasets.folder import IMAGE_SUFFIXES, walk_files
from texture_lightning.data.manifest import absolute
from texture_lightning.data.names import tidy

Parts = tuple[str, ...]


class Locator:
    """Resolves paths below one root, wherever they were typed, and not in the folder `without`."""

    def __init__(self, root: Path, without: Path | None = None) -> None:
        self.root, self.without = root, without and absolute(without)

    def literal(self, text: str) -> Path:
        """Return the path that `text` spells out, whether or not it exists."""
        return absolute(self.root / _slashed(text))

    def candidates(self, text: str) -> list[Path]:
        """Return the files that `text` may mean.

        That is the literal path if it exists. Otherwise it is the images whose path ends in
        `text`, in any letter case and with or without a suffix. An absolute path from another
        computer means the image whose whole path below the root is its longest ending.
        """
        if os.path.isfile(self.literal(text)):  # noqa: PTH113 (Path raises on overlong names)
            return [self.literal(text)]
        typed = PureWindowsPath(_slashed(text))
        parts = _comparable(typed.parts)
        if not typed.anchor:
            return self._by_ending.get(parts, [])
        for start in range(len(parts)):
            if found := self._by_whole_path.get(parts[start:]):
                return found
        return []

    @cached_property
    def _by_whole_path(self) -> dict[Parts, list[Path]]:
        """The images by their path below the root, with and without its suffix."""
        index = defaultdict(list)
        for file in sorted(walk_files(self.root)):
            if file.suffix.lower() in IMAGE_SUFFIXES and self.without not in file.parents:
                for name in (file.name, file.stem):
                    index[_comparable((*file.relative_to(self.root).parts[:-1], name))].append(file)
        return index

    @cached_property
    def _by_ending(self) -> dict[Parts, list[Path]]:
        index: dict[Parts, list[Path]] = defaultdict(list)
        root = _comparable(self.root.parts)
        for below, files in self._by_whole_path.items():
            parts = root + below
            for start in range(len(parts)):
                index[parts[start:]] += files
        return index


def _slashed(text: str) -> str:
    # Windows' "Copy as path" adds quotation marks.
    return text.strip('"').replace("\\", "/")


def _comparable(parts: Parts) -> Parts:
    return tuple(tidy(part).casefold() for part in parts)
