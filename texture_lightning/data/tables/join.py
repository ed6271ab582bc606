"""Joining a sheet with a row for each specimen to the images of those specimens."""

import re
from dataclasses import replace
from pathlib import Path
from typing import get_args

from texture_lightning.console import log
from texture_lightning.data.datasets.folder import IMAGE_SUFFIXES, find_images
from texture_lightning.data.names import counted, normalize_name, some_of
from texture_lightning.data.tables.options import JoinBy
from texture_lightning.data.tables.read import Sheet
from texture_lightning.errors import InputError

PATH_COLUMN = "path"
# The point of 1.5 ends no name.
_SEPARATOR = re.compile(r"(?!(?<=\d)\.\d)[\W_]|$")
_IF_FILES = "If the table has a row for each file, name their column with --data.path_column."


def join_images(sheet: Sheet, column: str, root: Path, join_by: JoinBy) -> Sheet:
    """Repeat each specimen's row for its images below `root`, which go in the column `path`.

    Raises:
        InputError: If a specimen has rows that differ, or an image fits several specimens.
    """
    if join_by not in get_args(JoinBy):
        raise InputError(f"--data.join_by is {join_by!r}. Use auto, folder or name.")
    for name, texts in sheet.cells.items():
        if join_by == "auto" and texts.str.lower().str.endswith(tuple(IMAGE_SUFFIXES)).mean() > 0.5:
            raise sheet.error(
                f"file names in {name!r}",
                f"Set --data.path_column {name!r} to read just those files, or --data.join_by "
                "folder or name to read all images of each specimen.",
            )
    sheet = sheet.without(sheet.blank(column, []), f"no {column!r}")
    names = sheet.cells.drop_duplicates()[column]
    keys = names.map(_key)
    if (repeated := keys.duplicated(keep=False)).any():
        cause = "no column of files, and a specimen in rows that differ"
        raise sheet.row_error(cause, names[repeated], f"Keep one row for each. {_IF_FILES}")
    rows = dict(zip(keys, names.index, strict=True))

    joined, others = {}, []
    for file in find_images(root):
        path = file.relative_to(root)
        fits = _rows_of(path, rows, join_by)
        if len(fits) > 1:
            raise sheet.row_error(
                f"several specimens that {path} may belong to",
                names[sorted(fits)],
                "Set --data.join_by folder or --data.join_by name; if it is both's, rename it.",
            )
        if fits:
            joined[path.as_posix()] = fits.pop()
        else:
            others.append(path.as_posix())
    if not joined:
        raise sheet.error(
            f"no column of files, and its specimens ({some_of(names)}) start no folder or file "
            f"name in {root} ({some_of(others)})",
            "Check --data.root. For files named by a bare number, set --data.join_by name. "
            + _IF_FILES,
        )
    if others:
        count = counted(len(others), "image")
        log.warning(f"Left out {count} of no specimen in {sheet.path}: {some_of(others)}.")
    if len(unseen := names.drop(list(set(joined.values())))):
        log.warning(f"{root} has no images of these specimens of {sheet.path}: {some_of(unseen)}.")
    cells = sheet.cells.loc[list(joined.values())].reset_index(drop=True)
    cells[PATH_COLUMN] = list(joined)
    return replace(sheet, cells=cells, row_numbers=dict(enumerate(joined.values())))


def _rows_of(path: Path, rows: dict[str, int], join_by: JoinBy) -> set[int]:
    """Return the rows of the specimens that an image's folders or name may stand for."""
    fits = set()
    if join_by != "name":
        fits = {found[-1] for folder in path.parts[:-1] if (found := _starting(folder, rows))}
    # S7/001.tif is the first picture of its folder rather than one of specimen 1.
    is_counter = path.stem.isdigit() and len(path.parts) > 1
    if join_by == "name" or (join_by == "auto" and not is_counter):
        found = _starting(path.stem, rows)
        # S1_2.tif may be specimen S1_2, or the second picture of S1.
        whole = _key(path.stem) in rows
        if fits.isdisjoint(found):
            fits.update(found[-2:] if whole else found[-1:])
    return fits


def _starting(name: str, rows: dict[str, int]) -> list[int]:
    """Return the rows of the specimens that `name` starts with, the longest last."""
    starts = (_key(name[: separator.start()]) for separator in _SEPARATOR.finditer(name))
    return list(dict.fromkeys(rows[start] for start in starts if start in rows))


def _key(name: str) -> str:
    """File names have underscores for spaces, and spreadsheets drop leading zeros."""
    return re.sub(r"(?<![\d.])0+(?=\d)", "", normalize_name(re.sub("[_-]", " ", name)))
