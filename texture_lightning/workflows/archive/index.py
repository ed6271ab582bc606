"""An archive's index: all that a search and the page need, kept in the cache."""

import json
from ast import literal_eval
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.preparation import Preparation
from texture_lightning.workflows.archive.listing import stamp

_ARRAYS = ("vectors", "centre", "scale")


@dataclass(frozen=True)
class Index:
    """What was found in an archive.

    Attributes:
        manifest: The surveyed micrographs, with their `field`.
        table: The rows of `images.csv`: those micrographs, then the files that can't be read.
        preparation: How they became tiles.
        page: The archive's part of the page, in plain values.
        vectors: Each micrograph's `unit_vectors` row.
        centre: What was subtracted from the features.
        scale: What they were then divided by.
    """

    manifest: pd.DataFrame
    table: pd.DataFrame
    preparation: Preparation
    page: dict[str, Any]
    vectors: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    def save(self, key: str, elsewhere: list[str]) -> None:
        """Keep it under `key`, for as long as the files `elsewhere` don't change either."""
        cache = Cache()
        for name in _ARRAYS:
            cache.put(content_key(key, name), getattr(self, name))
        entries = {name: _plain(getattr(self, name)) for name in ("manifest", "table")}
        entries |= {"page": self.page, "elsewhere": elsewhere, "stamp": stamp(elsewhere)}
        entries["preparation"] = repr(asdict(self.preparation))  # JSON would lose its tuples
        cache.put(key, np.frombuffer(json.dumps(entries).encode(), np.uint8))

    @classmethod
    def load(cls, key: str) -> Self | None:
        """Return what `save` kept, if all of it is still there and still true."""
        cache = Cache()
        text, *arrays = map(cache.get, [key, *(content_key(key, name) for name in _ARRAYS)])
        if text is None or any(array is None for array in arrays):
            return None
        entries = json.loads(text.tobytes())
        if entries["stamp"] != stamp(entries["elsewhere"]):
            return None
        manifest, table = (_table(entries[name]) for name in ("manifest", "table"))
        preparation = Preparation.from_entries(literal_eval(entries["preparation"]))
        return cls(manifest, table, preparation, entries["page"], *arrays)  # type: ignore[arg-type]


def files_elsewhere(listing: pd.DataFrame) -> list[str]:
    """Return the files that a table names outside its root, which their paths show."""
    return [path for path in listing["path"] if Path(path).is_absolute()]


def _plain(table: pd.DataFrame) -> Any:
    return {"columns": table.to_dict("list"), "types": table.dtypes.astype(str).to_dict()}


def _table(plain: Any) -> pd.DataFrame:
    return pd.DataFrame(plain["columns"]).astype(plain["types"])
