"""Finding the file that a table's cell names."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PureWindowsPath

from texture_lightning.data.datasets.folder import IMAGE_SUFFIXES, walk_files
from texture_lightning.data.manifest import absolute
from texture_lightning.data.names import tidy


class Locator:
    """Resolves paths below one root, wherever they were typed."""

    def __init__(self, root: Path) -> None:
        self.root = root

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
        *folders, name = _comparable(typed.parts) or [""]
        found = self._by_name.get(name, [])
        if not typed.anchor:
            return [file for file in found if _ends_with(_comparable(file.parent.parts), folders)]
        below_root = {file: _comparable(file.relative_to(self.root).parent.parts) for file in found}
        depths = {file: len(own) for file, own in below_root.items() if _ends_with(folders, own)}
        return [file for file, depth in depths.items() if depth == max(depths.values())]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for file in sorted(walk_files(self.root)):
            if file.suffix.lower() in IMAGE_SUFFIXES:
                for name in _comparable((file.name, file.stem)):
                    index[name].append(file)
        return index


def _slashed(text: str) -> str:
    # Windows' "Copy as path" adds quotation marks.
    return text.strip('"').replace("\\", "/")


def _comparable(parts: tuple[str, ...]) -> list[str]:
    return [tidy(part).casefold() for part in parts]


def _ends_with(parts: list[str], ending: list[str]) -> bool:
    return not ending or parts[-len(ending) :] == ending
