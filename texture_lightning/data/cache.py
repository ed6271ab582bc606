"""The one disk cache: arrays under content keys, written atomically, within a size limit."""

import hashlib
import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from texture_lightning.errors import InputError
from texture_lightning.files import atomic_path

FOLDER_VARIABLE = "TEXTURE_LIGHTNING_CACHE"
LIMIT_VARIABLE = "TEXTURE_LIGHTNING_CACHE_GB"
DEFAULT_LIMIT_GB = 20.0

# Raise this when code changes what an existing key's value would be.
_REVISION = 3
_CHECKSUM_BYTES = 4


def content_key(*parts: object) -> str:
    """Hash arrays by their content and anything else by its `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr((part.dtype.str, part.shape)).encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode())
        digest.update(b"\0")
    return digest.hexdigest()[:32]


def cache_folder() -> Path:
    """Return where the cache lives."""
    return Path(os.environ.get(FOLDER_VARIABLE) or user_cache_path("texture_lightning"))


class Cache:
    """Memory-mapped `.npy` files, each followed by a checksum. A damaged file is a miss."""

    def __init__(self) -> None:
        self.folder = cache_folder() / "arrays"
        limit = os.environ.get(LIMIT_VARIABLE, DEFAULT_LIMIT_GB)
        try:
            self.limit = float(limit) * 1e9
        except ValueError:
            raise InputError(f"{LIMIT_VARIABLE} is {limit!r}. Set it to a number of GB.") from None
        # Parsing a header takes longer than cutting a tile, so each is read once.
        self._layouts: dict[str, dict[str, Any]] = {}
        self._room = 0.0

    def get(self, key: str) -> np.ndarray | None:
        """Return the read-only array under `key`, or None."""
        try:
            if key not in self._layouts:
                self._layouts[key] = _verified_layout(self._path(key))
            return np.asarray(np.memmap(mode="r", **self._layouts[key]))
        except (OSError, ValueError, EOFError):
            return None

    def put(self, key: str, array: np.ndarray) -> None:
        """Store `array`, dropping the least recently used files if room is short."""
        if array.nbytes > self._room:
            self._room = self._reserve(array.nbytes)
        self._room -= array.nbytes
        self._layouts.pop(key, None)
        try:
            with atomic_path(self._path(key)) as scratch, scratch.open("w+b") as file:
                np.save(file, array, allow_pickle=False)
                file.seek(0)
                file.write(_checksum(file.read()))
        except OSError as error:
            # Windows won't replace a file that is mapped, but under this key it holds the same.
            if self.get(key) is None:
                raise InputError(
                    f"Can't write to the cache in {self.folder}: {error.strerror}. "
                    f"Free some space, or set {FOLDER_VARIABLE} to another folder."
                ) from error

    def fetch(self, key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return the array under `key`, computing and storing it on a miss."""
        array = self.get(key)
        if array is None:
            array = compute()
            self.put(key, array)
        return array

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.{_REVISION}.npy"

    def _reserve(self, needed: int) -> float:
        """Take a share of the room that some run last made: measuring a full folder is slow."""
        note, share = self.folder.with_name("room.json"), max(needed, self.limit / 1000)
        try:
            limit, room = json.loads(note.read_bytes())
        except (OSError, ValueError):
            limit, room = None, 0
        if limit != self.limit or room < share:
            room = self._make_room(needed)
        with suppress(OSError), atomic_path(note) as scratch:  # `put` reports a full disk
            scratch.write_text(json.dumps([self.limit, room - share]))
        return share

    def _make_room(self, needed: int) -> float:
        """Return how many bytes may be written before the folder is measured again."""
        files = []
        for path in self.folder.glob("*"):
            with suppress(OSError):  # another run may be evicting too
                status = path.stat()
                files.append((status.st_mtime, status.st_size, path))
        allowance = max(needed, self.limit / 10)
        excess = sum(size for _, size, _ in files) + allowance - self.limit
        for _, size, path in sorted(files):
            if excess <= 0:
                break
            with suppress(OSError):
                path.unlink()
            excess -= size
        return allowance


def _verified_layout(path: Path) -> dict[str, Any]:
    stored = memoryview(path.read_bytes())
    if _checksum(stored[:-_CHECKSUM_BYTES]) != stored[-_CHECKSUM_BYTES:]:
        raise ValueError("damaged")
    with suppress(OSError):  # a cache may be readable only
        os.utime(path)
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    layout = {name: getattr(array, name) for name in ("dtype", "shape", "offset")}
    return layout | {"filename": str(path), "order": "F" if np.isfortran(array) else "C"}


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
