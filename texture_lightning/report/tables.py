"""The two tables of a run, as files."""

from pathlib import Path

import pandas as pd

from texture_lightning.data.tables.write import write_csv

TABLES = ("predictions.csv", "results.csv")
_TEXT = ("method", "path", "specimen", "class")


def write_tables(predictions: pd.DataFrame, results: pd.DataFrame, folder: Path) -> None:
    """Write `predictions.csv`, without the columns that only scoring needs, and `results.csv`."""
    write_csv(predictions.drop(columns=["group", "id"]), folder / "predictions.csv")
    write_csv(results, folder / "results.csv")


def read_table(path: Path) -> pd.DataFrame:
    """Read one of the two tables back. Names such as 007 and NA stay text."""
    numeric = "low" in pd.read_csv(path, nrows=0)
    text = [*_TEXT, *(() if numeric else ("target", "prediction"))]
    table = pd.read_csv(path, converters=dict.fromkeys(text, str))
    return table.astype({"tile": "Int64"}) if "tile" in table else table
