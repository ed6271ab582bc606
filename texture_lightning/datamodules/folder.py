"""The user's own micrographs."""

from dataclasses import dataclass, fields
from pathlib import Path

import pandas as pd

from texture_lightning.data.datasets.folder import list_folder
from texture_lightning.data.tables.manifest import list_table
from texture_lightning.data.tables.options import TableOptions, given_options
from texture_lightning.datamodules.base import MicrographDataModule
from texture_lightning.errors import InputError


@dataclass(kw_only=True, eq=False)
class Folder(TableOptions, MicrographDataModule):
    """Folders by class and specimen, ready-made train/val/test folders, or a table.

    Args:
        table: A CSV, TSV or xlsx file with a row for each micrograph or for each specimen.
        layout: What each level of folders is, such as split/class/skip/specimen.
    """

    table: Path | None = None
    layout: str = "auto"

    def list_micrographs(self) -> pd.DataFrame:
        if self.table is None:
            if given := [name for name in given_options(self) if name != "specimen_names"]:
                raise InputError(
                    f"--data.{given[0]} is about a table. Give one with --data.table, or drop it."
                )
            others, labelled = [self.exclude, self.masks], self.masks is None
            return list_folder(
                self.required_root(), self.layout, self.specimen_names, others, labelled
            )
        if self.layout != "auto":
            raise InputError("--data.layout is for folders without a table. Drop it.")
        # A table that was kept with the images has moved with them.
        places = self.table, Path(self.root or "", self.table.name)
        table = next((place for place in places if place.is_file()), None)
        if table is None:
            raise InputError(f"Table {self.table} doesn't exist. Give its place with --data.table.")
        if self.masks and self.target:
            raise InputError("The masks are the target. Drop --data.target or --data.masks.")
        options = {option.name: getattr(self, option.name) for option in fields(TableOptions)}
        return list_table(table, self.root, masks=self.masks, **options)
