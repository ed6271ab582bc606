"""Writing results into a folder that may hold users' own files and earlier results.

A hidden ledger in each folder lists what this program wrote there. Only those files are ever
moved, nothing is replaced, and none of them is taken for a micrograph.
"""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from os.path import lexists
from pathlib import Path

from filelock import FileLock

from texture_lightning.errors import InputError
from texture_lightning.files import PARTIAL_SUFFIX, atomic_path, file_digest

_LEDGER = ".texture_lightning.json"
# Folders from before the ledger are known by the header of their predictions.csv.
_OLD_RESULTS = {
    "method,held_out,split,repeat,fold,": (
        "results.csv",
        "report.html",
        "config.yaml",
        "final.ckpt",
    ),
    "path,prediction,": ("specimens.csv", "pictures/**/*.map.png", "pictures/**/*.evidence.png"),
}


def written_files(folder: Path) -> dict[str, str]:
    """Return the names and digests of the files that this program wrote directly in `folder`."""
    try:
        return dict(json.loads((folder / _LEDGER).read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder / _LEDGER} is damaged. Delete it.") from error


class Output:
    """The results of one command in `folder`. It is refused at once if a user's file is in the way.

    Args:
        folder: Where they go.
        names: The files that the command may write.
        folders: Subfolders that it may write into.
        inputs: Files that the command reads, and that must stay where they are.
    """

    def __init__(
        self,
        folder: str | Path,
        names: Iterable[str],
        folders: Iterable[str] = (),
        inputs: Iterable[str | Path | None] = (),
    ) -> None:
        self.folder, self.names, self.folders = Path(folder), list(names), list(folders)
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file. Give --out a folder.")
        for path in {Path(path).resolve() for path in inputs if path}:
            if path.parent == self.folder.resolve() and path.name in self.names:
                raise InputError(f"{path} is an input, and results go there. Choose another --out.")
        places = [self.folder / name for name in self.names]
        if any(map(lexists, places)):
            with self._lock():  # another run may be halfway through moving them
                self._adopt_old_results()
                self._refuse_strangers(places)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a scratch folder, whose files then take their places together.

        Earlier results move to `earlier_1`, `earlier_2` and so on.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", self.folder) as name:
            yield (scratch := Path(name))
            new = [file for file in scratch.rglob("*") if file.is_file()]
            with self._lock():
                try:
                    self._refuse_strangers(self.folder / file.relative_to(scratch) for file in new)
                except InputError as error:
                    _move(new, scratch, kept := self._unused("unplaced"))
                    raise InputError(f"{error} This run's results are in {kept}.") from None
                _move(self._earlier(), self.folder, self._unused("earlier"))
                _move(new, scratch, self.folder)

    def _lock(self) -> FileLock:
        return FileLock(self.folder / ".texture_lightning.lock")

    def _earlier(self) -> list[Path]:
        files = [self.folder / name for name in self.names]
        return _own(files + [f for name in self.folders for f in (self.folder / name).rglob("*")])

    def _refuse_strangers(self, paths: Iterable[Path]) -> None:
        taken = [path for path in paths if lexists(path)]
        if strangers := sorted(set(taken) - set(_own(taken))):
            raise InputError(
                f"{strangers[0]} is in the way, and isn't as this program wrote it, so it is left "
                "alone. Choose another --out, or move that file."
            )

    def _unused(self, stem: str) -> Path:
        return next(path for n in count(1) if not (path := self.folder / f"{stem}_{n}").exists())

    def _adopt_old_results(self) -> None:
        table = self.folder / "predictions.csv"
        if (self.folder / _LEDGER).exists() or table.name not in self.names or not table.is_file():
            return
        with table.open(encoding="utf-8", errors="replace") as file:
            header = file.readline()
        for start, patterns in _OLD_RESULTS.items():
            if header.startswith(start) and (start[0] == "m" or ",unfamiliar,error" in header):
                found = [file for pattern in patterns for file in self.folder.glob(pattern)]
                _record({file: file_digest(file) for file in (table, *found)})


def _own(paths: list[Path]) -> list[Path]:
    ledgers = {folder: written_files(folder) for folder in {path.parent for path in paths}}
    listed = (path for path in paths if path.name in ledgers[path.parent] and path.is_file())
    return [path for path in listed if ledgers[path.parent][path.name] == file_digest(path)]


def _move(files: list[Path], source: Path, target: Path) -> None:
    places = {file: target / file.relative_to(source) for file in files}
    # The ledger comes first, so that a kill leaves no file of ours unlisted.
    _record({place: file_digest(file) for file, place in places.items()})
    for file, place in places.items():
        file.rename(place)
    for folder in sorted({f for file in files for f in file.parents if source in f.parents})[::-1]:
        if [entry.name for entry in folder.iterdir()] in ([], [_LEDGER]):
            (folder / _LEDGER).unlink(missing_ok=True)
            with suppress(OSError):  # it may be a link, or someone's working folder
                folder.rmdir()


def _record(digests: dict[Path, str]) -> None:
    for folder in {path.parent for path in digests}:
        new = {path.name: digest for path, digest in digests.items() if path.parent == folder}
        old = {name: d for name, d in written_files(folder).items() if (folder / name).exists()}
        with atomic_path(folder / _LEDGER) as scratch:
            scratch.write_text(json.dumps(old | new))
