"""Listing micrographs from the user's own table."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from texture_lightning.data.datasets.folder import existing_root
from texture_lightning.data.manifest import MissingFiles, absolute, make_manifest
from texture_lightning.data.names import merge_spellings, normalize_name
from texture_lightning.data.tables.locate import Locator
from texture_lightning.data.tables.numerals import MICROMETRES
from texture_lightning.data.tables.read import Sheet, read_sheet
from texture_lightning.data.tables.targets import (
    CLASS_COLUMNS,
    TargetType,
    holds_codes,
    read_target,
)
from texture_lightning.errors import InputError

_PATH_NAMES = ("path", "file", "filename", "filepath", "image")
_TARGET_NAMES = (*CLASS_COLUMNS, "target")
_SPECIMEN_NAMES = ("specimen", "specimen_id", "sample", "sample_id")
_PIXEL_SIZE_NAMES = ("pixel_size", *(f"pixel_size_{unit}" for unit in MICROMETRES))
_UNIT = re.compile(rf"(?<![^\W\d_])({'|'.join(MICROMETRES)})(/px|/pixel)?[)\]]?$")


def list_table(
    table: Path | str,
    root: Path | str | None = None,
    *,
    path_column: str | None = None,
    target: str | None = None,
    specimen_column: str | None = None,
    pixel_size_column: str | None = None,
    group_by: str | None = None,
    target_type: TargetType = "auto",
    labelled: bool = True,
) -> pd.DataFrame:
    """List the micrographs of a CSV, TSV or xlsx table.

    A column that isn't named here is looked for under its usual names. The table's other columns
    follow the standard ones in the manifest.

    Args:
        table: The table's file.
        root: The folder that paths are relative to. None is the table's own.
        path_column: The column of file paths, or of file names that are unique below `root`.
        target: The column of classes or numbers to learn.
        specimen_column: The column that names each micrograph's piece of material.
        pixel_size_column: The column of pixel sizes, in micrometres unless a unit is given.
        group_by: A column, such as heat or batch, that takes the specimen's place.
        target_type: Whether the target holds classes or numbers.
        labelled: False reads no target, and keeps rows whose file is missing.

    Raises:
        InputError: If the table can't be read, or has faulty rows, which it names.
    """
    table = absolute(table)
    path_names = [path_column] if path_column else _PATH_NAMES
    sheet = read_sheet(table, path_names, _name_it("path_column"))
    root = existing_root(table.parent if root is None else root)

    path_column = sheet.require(path_names, _name_it("path_column"))
    target_names = [target] if target else _TARGET_NAMES
    target = sheet.require(target_names, _name_it("target")) if labelled else None
    specimen_column = _optional(sheet, specimen_column, _SPECIMEN_NAMES, "specimen_column")
    pixel_size_column = _optional(sheet, pixel_size_column, _PIXEL_SIZE_NAMES, "pixel_size_column")
    group_by = _optional(sheet, group_by, (), "group_by")

    files = _files(sheet, path_column, root)
    rows = pd.DataFrame({"file": files})
    rows["target"] = read_target(sheet, target, target_type) if target else ""
    rows["specimen"] = (
        merge_spellings(sheet.cells[specimen_column], "specimens") if specimen_column else ""
    )
    rows["pixel_size"] = _pixel_sizes(sheet, pixel_size_column) if pixel_size_column else np.nan
    if group_by:
        rows["specimen"] = _groups(sheet, group_by, rows["specimen"])

    rows = rows.drop_duplicates()
    if (repeated := rows.index[rows["file"].duplicated(keep=False)]).size:
        cells = sheet.cells.loc[repeated, path_column]
        raise sheet.error("a file more than once with different values", cells, "Keep one row.")
    used = {path_column, target, specimen_column, pixel_size_column, group_by}
    details = {name: _detail(sheet, name) for name in sheet.cells if name not in used}
    manifest = make_manifest(
        rows["file"].tolist(),
        root,
        rows["target"],
        specimen=rows["specimen"],
        pixel_size=rows["pixel_size"],
        details=pd.DataFrame(details, index=rows.index),
    )
    if labelled and (gone := ~files.map(Path.is_file)).any():
        remedy = "Correct the paths, or set --data.root to the folder that they start from."
        error = sheet.error(f"files that are not in {root}", sheet.cells[path_column][gone], remedy)
        raise MissingFiles(str(error), manifest)
    return manifest


def _name_it(option: str) -> str:
    return f"Name the column with --data.{option}."


def _optional(sheet: Sheet, given: str | None, usual: tuple[str, ...], option: str) -> str | None:
    return sheet.require([given], _name_it(option)) if given else sheet.find(usual)


def _files(sheet: Sheet, column: str, root: Path) -> pd.Series:
    texts = sheet.filled(column)
    locator = Locator(root)
    candidates = texts.map(locator.candidates)
    counts = candidates.map(len)
    if (counts > 1).any():
        cause = f"names that fit several files below {root}"
        raise sheet.error(cause, texts[counts > 1], "Give each path with its folders and suffix.")
    pairs = zip(candidates, texts, strict=True)
    return pd.Series([found[0] if found else locator.literal(t) for found, t in pairs], texts.index)


def _pixel_sizes(sheet: Sheet, column: str) -> pd.Series:
    """Return micrometres, going by the unit in the cell, or else by the one in the header."""
    texts = sheet.cells[column]
    folded = texts.map(normalize_name)
    in_header = _UNIT.search(column.casefold().replace("size", "size "))  # also PixelSizeNm
    scales = folded.str.extract(_UNIT)[0].map(MICROMETRES).astype(float)
    scales = scales.fillna(MICROMETRES[in_header[1]] if in_header else 1.0)
    sizes = sheet.numbers(folded.str.replace(_UNIT, "", regex=True)) * scales
    if (bad := (texts != "") & ~(sizes > 0)).any():
        raise sheet.error(
            f"a {column!r} that is no positive number",
            texts[bad],
            "Give micrometres a pixel, or leave the cell empty.",
        )
    return sizes


def _groups(sheet: Sheet, column: str, specimens: pd.Series) -> pd.Series:
    texts = sheet.filled(column)
    groups = pd.Series(merge_spellings(texts, f"values of {column!r}"), texts.index)
    spanning = (specimens != "") & (groups.groupby(specimens).transform("nunique") > 1)
    if spanning.any():
        specimen = specimens[spanning].iloc[0]
        raise sheet.error(
            f"specimen {specimen!r} under several values of {column!r}",
            groups[specimens == specimen].drop_duplicates(),
            "It would be trained and tested on. Correct the table, or leave out --data.group_by.",
        )
    return groups


def _detail(sheet: Sheet, column: str) -> pd.Series:
    """Return a further column as numbers if that loses nothing, and as text otherwise."""
    texts = sheet.cells[column]
    try:
        numbers = sheet.numbers(texts)
    except InputError:  # a column that nothing depends on is no reason to stop
        return texts
    distinct = texts[texts != ""].nunique()
    return numbers if 0 < distinct == numbers.nunique() and not holds_codes(texts) else texts
