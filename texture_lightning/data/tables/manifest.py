"""Listing micrographs from the user's own table."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from texture_lightning.data.datasets.folder import existing_root
from texture_lightning.data.manifest import MissingFiles, absolute, make_manifest
from texture_lightning.data.names import merge_spellings
from texture_lightning.data.specimens import distinguish_specimens, record_source
from texture_lightning.data.tables import scale
from texture_lightning.data.tables.join import PATH_COLUMN, join_images
from texture_lightning.data.tables.locate import Locator
from texture_lightning.data.tables.options import TableOptions
from texture_lightning.data.tables.read import Sheet, cell_text, header_key, read_sheet
from texture_lightning.data.tables.specimen_column import (
    find_specimen_column,
    names_specimens,
    read_specimens,
    suggest_specimen_column,
)
from texture_lightning.data.tables.targets import TARGET_NAMES, holds_codes, read_target
from texture_lightning.data.tables.where import filter_rows
from texture_lightning.errors import InputError

_PATH_NAMES = ("path", "file", "filename", "filepath", "image")
_PATH_NAMES_TOO = ("image_path", "image_file", "image_name", "image_filename", "micrograph")


def list_table(
    table: Path | str,
    root: Path | str | None = None,
    *,
    labelled: bool = True,
    usual_specimen_column: str | None = None,
    masks: Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """List the micrographs of a CSV, TSV or xlsx table with a row for each file or each specimen.

    Args:
        table: The table's file.
        root: The folder of the images, which paths are relative to. None is the table's own.
        labelled: False reads no target, and keeps rows whose file is missing.
        usual_specimen_column: The column of specimens if the table has it and none is named.
        masks: A folder of label masks, which are then the target, and are no micrographs.
        **options: The fields of `TableOptions`.

    Returns:
        A manifest, with the table's other columns after the standard ones. Its `attrs` hold
        `specimen_source` and, if labelled, `target_name` and `target_unit`.

    Raises:
        InputError: If the table can't be read, has two readings, or has faulty rows.
    """
    given, table = TableOptions(**options), absolute(table)
    sheet, path_column = _read(table, given, usual_specimen_column)
    root = existing_root(table.parent if root is None else root)
    target_names = [given.target] if given.target else TARGET_NAMES
    has_target = labelled and masks is None and not _is_unlabelled(sheet, path_column, given)
    target_column = sheet.require(target_names, _name_it("target")) if has_target else None
    group_by = _named(sheet, given.group_by, "group_by")
    taken = {path_column, target_column, group_by}

    if given.specimen_column:
        specimen_column = _named(sheet, given.specimen_column, "specimen_column")
    else:
        specimen_column = sheet.find([usual_specimen_column] if usual_specimen_column else [])
        files = path_column if labelled else None
        specimen_column = specimen_column or find_specimen_column(sheet, taken, files)
        if labelled and not (specimen_column or group_by):
            suggest_specimen_column(sheet, taken)
    join_by = None if path_column else given.join_by
    if path_column is None:
        if specimen_column is None:
            raise sheet.error(
                "no column of files or of specimens",
                "Name one with --data.path_column or --data.specimen_column.",
            )
        sheet, path_column = join_images(sheet, specimen_column, root, given.join_by), PATH_COLUMN
    if given.where:
        sheet = filter_rows(sheet, given.where)

    # Before rows are left out, so that a row of units under the header is noticed.
    pixel_size_column, pixel_sizes = _pixel_sizes(sheet, given)
    sheet = sheet.without(sheet.blank(path_column, also=("-",)), f"no {path_column!r}")
    attrs, targets = {}, pd.Series("", sheet.cells.index)
    if target_column:
        target = read_target(sheet, target_column, given.target_type, given.na_values)
        attrs, targets = {"target_name": target.name, "target_unit": target.unit}, target.values
        sheet = sheet.only(targets.index)
    rows = pd.DataFrame(
        {"file": _files(sheet, path_column, Locator(root, masks)), "target": targets}
    )
    rows["pixel_size"] = pixel_sizes
    classes = targets.map(cell_text)
    if not labelled and given.specimen_names == "per_class" and (named := sheet.find(target_names)):
        classes = sheet.cells[named]
    rows["specimen"] = _specimens(sheet, specimen_column, group_by, classes, given)

    used = {*taken, path_column, specimen_column, pixel_size_column}
    manifest = _manifest(sheet, rows, root, path_column, used)
    manifest.attrs.update(attrs)
    held_out = group_by or specimen_column
    record_source(
        manifest,
        f"the column {held_out!r} of {table.name}" if held_out else table.name,
        column=specimen_column,
        group_by=group_by,
        join_by=join_by,
        specimen_names="per_class" if given.specimen_names == "per_class" else "shared",
    )
    if labelled and (gone := ~rows["file"].map(Path.is_file)).any():
        remedy = "Correct the paths, or set --data.root to the folder that they start from."
        error = sheet.row_error(
            f"files that are not in {root}", sheet.cells[path_column][gone], remedy
        )
        raise MissingFiles(str(error), manifest)
    return manifest


def _read(table: Path, given: TableOptions, usual: str | None) -> tuple[Sheet, str | None]:
    """Return the sheet and its column of files, which a sheet of specimens lacks."""
    named = given.specimen_column or usual or []
    keys = {header_key(name) for name in ([named] if isinstance(named, str) else named)}

    def is_specimen_header(cell: str) -> bool:
        return header_key(cell) in keys or names_specimens(cell)

    names = [given.path_column] if given.path_column else [*_PATH_NAMES, *_PATH_NAMES_TOO]
    otherwise = None if given.path_column else is_specimen_header
    sheet = read_sheet(table, names, _name_it("path_column"), given.encoding, otherwise)
    return sheet, sheet.find(names) if given.join_by == "auto" else None


def _is_unlabelled(sheet: Sheet, path_column: str | None, given: TableOptions) -> bool:
    """Tell whether the user wants no target, or no column is left that could be one."""
    if given.target or sheet.find(TARGET_NAMES):
        return given.target == "none" and not sheet.find(["none"])
    sizes = given.pixel_size_column or scale.find_pixel_size_column(sheet)
    known = path_column, given.specimen_column, given.group_by, sizes
    return all(column in known or names_specimens(column) for column in sheet.cells)


def _name_it(option: str) -> str:
    return f"Name the column with --data.{option}."


def _named(sheet: Sheet, given: str | list[str] | None, option: str) -> str | None:
    """Return the first of the named columns that the table has, which `none` makes optional."""
    names = [given] if isinstance(given, str) else given or ["none"]
    return sheet.find(names) if "none" in names else sheet.require(names, _name_it(option))


def _files(sheet: Sheet, column: str, locator: Locator) -> pd.Series:
    texts = sheet.cells[column]
    candidates = texts.map(locator.candidates)
    counts = candidates.map(len)
    if (counts > 1).any():
        cause = f"names that fit several files below {locator.root}"
        raise sheet.row_error(
            cause, texts[counts > 1], "Give each path with its folders and suffix."
        )
    pairs = zip(candidates, texts, strict=True)
    return pd.Series([found[0] if found else locator.literal(t) for found, t in pairs], texts.index)


def _pixel_sizes(sheet: Sheet, given: TableOptions) -> tuple[str | None, pd.Series]:
    """Return the column of pixel sizes, and micrometres from it or else from the magnification."""
    if given.pixel_size_column:
        column = _named(sheet, given.pixel_size_column, "pixel_size_column")
    else:
        column = scale.find_pixel_size_column(sheet)
    sizes = (
        scale.read_pixel_sizes(sheet, column) if column else pd.Series(np.nan, sheet.cells.index)
    )
    if given.calibration:
        named = given.magnification_column
        names = [named] if named else scale.MAGNIFICATION_NAMES
        times = sheet.require(names, _name_it("magnification_column"))
        sizes = sizes.fillna(scale.calibrated_pixel_sizes(sheet, times, given.calibration))
    elif given.magnification_column:
        raise InputError(
            '--data.magnification_column needs --data.calibration, such as "0.097 um at 2000x".'
        )
    return column, sizes


def _specimens(
    sheet: Sheet, column: str | None, group_by: str | None, classes: pd.Series, given: TableOptions
) -> pd.Series:
    """Return what is held out: each row's group if there are any, or else its specimen."""
    specimens = pd.Series("", sheet.cells.index)
    if column:
        names = read_specimens(sheet, column, given.na_values).tolist()
        # With groups, either reading gives the same split.
        rule = "shared" if group_by and given.specimen_names == "auto" else given.specimen_names
        source, otherwise = f"{column!r} of {sheet.path}", "--data.specimen_column none"
        specimens[:] = distinguish_specimens(names, classes.tolist(), rule, source, otherwise)
    if not group_by:
        return specimens
    texts = sheet.filled(group_by)
    groups = pd.Series(merge_spellings(texts, f"values of {group_by!r}"), texts.index)
    spanning = (specimens != "") & (groups.groupby(specimens).transform("nunique") > 1)
    if spanning.any():
        specimen = specimens[spanning].iloc[0]
        raise sheet.row_error(
            f"specimen {specimen!r} under several values of {group_by!r}",
            groups[specimens == specimen].drop_duplicates(),
            "It would be trained and tested on. Correct the table, or set --data.specimen_column "
            "none if each group numbers its own specimens.",
        )
    return groups


def _manifest(
    sheet: Sheet, rows: pd.DataFrame, root: Path, path_column: str, used: set[str | None]
) -> pd.DataFrame:
    rows = rows.drop_duplicates()
    if (repeated := rows.index[rows["file"].duplicated(keep=False)]).size:
        cells = sheet.cells.loc[repeated, path_column]
        raise sheet.row_error("a file more than once with different values", cells, "Keep one row.")
    details = {name: _detail(sheet, name) for name in sheet.cells if name not in used}
    return make_manifest(
        rows["file"].tolist(),
        root,
        rows["target"],
        specimen=rows["specimen"],
        pixel_size=rows["pixel_size"],
        details=pd.DataFrame(details, index=rows.index),
    )


def _detail(sheet: Sheet, column: str) -> pd.Series:
    """Return a further column as numbers if that loses nothing, and as text otherwise."""
    texts = sheet.cells[column]
    try:
        numbers = sheet.numbers(texts)
    except InputError:  # a column that nothing depends on is no reason to stop
        return texts
    distinct = texts[texts != ""].nunique()
    return numbers if 0 < distinct == numbers.nunique() and not holds_codes(texts) else texts
