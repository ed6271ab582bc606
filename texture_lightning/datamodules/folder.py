"""The user's own micrographs."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from texture_lightning.data.datasets.folder import list_folder
from texture_lightning.data.tables.manifest import list_table
from texture_lightning.data.tables.targets import TargetType
from texture_lightning.datamodules.base import MicrographDataModule
from texture_lightning.errors import InputError


@dataclass(kw_only=True, eq=False)
class Folder(MicrographDataModule):
    """Folders by class and specimen, ready-made train/val/test folders, or a table.

    Args:
        table: A CSV, TSV or xlsx file with one row a micrograph.
        target: The table's column to predict; label if not given.
        target_type: Whether that column holds classes or numbers.
        path_column: The table's column of file names; path if not given.
        specimen_column: The table's column of specimens; specimen if not given.
        pixel_size_column: The table's column of micrometres a pixel; pixel_size if not given.
        group_by: A column, such as heat or etching batch, to hold out in place of the specimen.
    """

    table: Path | None = None
    target: str | None = None
    target_type: TargetType = "auto"
    path_column: str | None = None
    specimen_column: str | None = None
    pixel_size_column: str | None = None
    group_by: str | None = None

    def list_micrographs(self) -> pd.DataFrame:
        columns = {
            "target": self.target,
            "path_column": self.path_column,
            "specimen_column": self.specimen_column,
            "pixel_size_column": self.pixel_size_column,
            "group_by": self.group_by,
        }
        if self.table is None:
            given = [key for key, column in columns.items() if column is not None]
            given += ["target_type"] * (self.target_type != "auto")
            if given:
                raise InputError(
                    f"--data.{given[0]} is about a table. Give one with --data.table, or drop it."
                )
            return list_folder(self.required_root())
        # A table that was kept with the images has moved with them.
        places = self.table, Path(self.root or "", self.table.name)
        table = next((place for place in places if place.is_file()), None)
        if table is None:
            raise InputError(f"Table {self.table} doesn't exist. Give its place with --data.table.")
        return list_table(table, self.root, target_type=self.target_type, labelled=True, **columns)
