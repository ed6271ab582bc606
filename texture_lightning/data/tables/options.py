"""How to read a table of micrographs, for training and for prediction alike."""

from dataclasses import dataclass, fields
from typing import Literal

from texture_lightning.data.specimens import SpecimenNames

TargetType = Literal["auto", "class", "number"]
JoinBy = Literal["auto", "folder", "name"]


@dataclass(kw_only=True, eq=False)
class TableOptions:
    """The options of a table. A column that isn't named is looked for under its usual names.

    Args:
        target: The table's column to predict; label if not given. none makes a reference model.
        target_type: Whether that column holds classes or numbers.
        na_values: Cells that mean "no value" as a target or a specimen; null is n/a and its like.
        path_column: The table's column of file names; path if not given.
        specimen_column: The table's column of specimens, or none. Of a list, the first that exists.
        specimen_names: Whether one name in two classes is one specimen (shared) or two (per_class).
        group_by: A column, such as heat or etching batch, to hold out in place of the specimen.
        join_by: With a row for each specimen: whether folders or the files' names start with it.
        where: Keep only these rows, such as "detector=SE and magnification>=1000".
        pixel_size_column: The table's column of pixel sizes, or none. Of a list, the first too.
        magnification_column: The table's column of magnifications; magnification if not given.
        calibration: The pixel size at one magnification, such as "0.097 um at 2000x".
        encoding: Of a text table that isn't Unicode, such as cp1251.
    """

    target: str | None = None
    target_type: TargetType = "auto"
    na_values: list[str] | None = None
    path_column: str | None = None
    specimen_column: str | list[str] | None = None
    specimen_names: SpecimenNames = "auto"
    group_by: str | None = None
    join_by: JoinBy = "auto"
    where: str | None = None
    pixel_size_column: str | list[str] | None = None
    magnification_column: str | None = None
    calibration: str | None = None
    encoding: str | None = None


def given_options(options: TableOptions) -> list[str]:
    """Name the options of a table that aren't at their defaults."""
    return [own.name for own in fields(TableOptions) if getattr(options, own.name) != own.default]
