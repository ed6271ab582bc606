"""Writing files so that a crash never leaves half of one."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def set_aside(folder: Path, names: Iterable[str]) -> None:
    """Move an earlier run's files out of the way, into `earlier_1`, `earlier_2` and so on."""
    earlier = [folder / name for name in names if (folder / name).exists()]
    if earlier:
        keep = next(path for n in count(1) if not (path := folder / f"earlier_{n}").exists())
        keep.mkdir()
        for path in earlier:
            path.rename(keep / path.name)
