"""What `fit`, `validate`, `test` and `compare` return."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from texture_lightning.report.tables import read_table


@dataclass(frozen=True)
class Run:
    """A finished command. The tables are empty on all ranks but the first, and in a dry run.

    Attributes:
        folder: Where its files are.
        checkpoint: The model that it saved or scored.
        results: The rows of `results.csv`.
        predictions: The rows of `predictions.csv`.
    """

    folder: Path
    checkpoint: Path
    results: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)

    @classmethod
    def read(cls, folder: Path, checkpoint: Path, **more: Any) -> Self:
        """Return the run whose tables are in `folder`."""
        tables = (read_table(folder / f"{name}.csv") for name in ("results", "predictions"))
        return cls(folder, checkpoint, *tables, **more)
