"""Fetching a data set's files so that a failure leaves nothing half done."""

import tempfile
import zipfile
import zlib
from http.client import HTTPException, IncompleteRead
from math import ceil
from pathlib import Path, PureWindowsPath
from urllib.request import urlopen

from texture_lightning.console import progress
from texture_lightning.files import PARTIAL_SUFFIX, atomic_path

# What a server that is down, a broken transfer or a full disk raises.
DOWNLOAD_ERRORS = (OSError, ValueError, EOFError, HTTPException, zipfile.BadZipFile, zlib.error)

_CHUNK_BYTES = 1 << 18
_TIMEOUT_SECONDS = 60


def download_file(url: str, path: Path, signature: bytes) -> None:
    """Save `url` as `path`, provided it arrives whole and starts with `signature`."""
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        size = int(response.headers.get("Content-Length", 0))
        # A server under maintenance may answer with a web page and no error status.
        if response.read(len(signature)) != signature:
            raise ValueError(f"the server sent something other than {path.name}")
        chunks = iter(lambda: response.read(_CHUNK_BYTES), b"")
        total = ceil(size / _CHUNK_BYTES) or None
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            file.write(signature)
            file.writelines(progress(chunks, f"Downloading {path.name}", total))
            if file.tell() < size:
                raise IncompleteRead(b"", size - file.tell())


def download_archive(url: str, folder: Path) -> None:
    """Unpack the files of the zip archive at `url` side by side into the new `folder`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", folder.parent) as scratch:
        archive_path, unpacked = Path(scratch, f"{folder.name}.zip"), Path(scratch, folder.name)
        download_file(url, archive_path, b"PK")
        unpacked.mkdir()
        with zipfile.ZipFile(archive_path) as archive:
            for member in progress(archive.infolist(), f"Unpacking {archive_path.name}"):
                # With its folders and drive dropped, a name can't lead anywhere else.
                name = PureWindowsPath(member.filename).name
                if name and not (member.is_dir() or name.startswith(".") or ":" in name):
                    (unpacked / name).write_bytes(archive.read(member))
        try:
            unpacked.replace(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another process got there first
                raise
