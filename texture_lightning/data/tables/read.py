"""Reading a CSV, TSV or xlsx table as people save it, into cells of text."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
from bs4 import UnicodeDammit

from texture_lightning.data.names import normalize_name, some_of, tidy
from texture_lightning.data.tables.numerals import AmbiguousNumberError, parse_numbers
from texture_lightning.errors import InputError

_SEPARATORS = ",;\t|"
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers")
_FORMULA_ERROR = r"#(?:N/A|NV|[A-Z/0]+[!?])"
_SAVE_AS = "Save it as CSV, TSV or xlsx."

Rows = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    """A table's cells as text, indexed by the row numbers that a spreadsheet shows.

    Attributes:
        path: The file, for messages.
        cells: The rows below the header that aren't empty.
        decimal_mark: The mark that usually goes with the file's format.
    """

    path: Path
    cells: pd.DataFrame
    decimal_mark: str = "."

    def find(self, names: Sequence[str]) -> str | None:
        """Return the column that the first matching name stands for, in any case and spacing."""
        for name in names:
            matches = [column for column in self.cells if header_key(column) == header_key(name)]
            if len(matches) > 1 and name not in matches:
                raise InputError(
                    f"{self.path} has several columns like {name!r}: {some_of(matches)}. "
                    "Rename all but one."
                )
            if matches:
                return name if name in matches else matches[0]
        return None

    def require(self, names: Sequence[str], remedy: str) -> str:
        """Return what `find` does, or raise an `InputError` that ends with `remedy`."""
        column = self.find(names)
        if column is None:
            raise _no_column(self.path, names, self.cells.columns, remedy)
        return column

    def filled(self, column: str) -> pd.Series:
        """Return a column, or raise `InputError` if a cell is empty or a formula's error."""
        texts = self.cells[column]
        if (empty := (texts.map(tidy) == "") | texts.str.fullmatch(_FORMULA_ERROR)).any():
            raise self.error(f"no {column!r}", texts[empty], "Fill it in, or remove the row.")
        return texts

    def numbers(self, texts: pd.Series) -> pd.Series:
        """Read a column as numbers, with NaN for every cell that holds none."""
        try:
            return parse_numbers(texts, self.decimal_mark)
        except AmbiguousNumberError as error:
            raise self.error(
                f"a mark that could set off either decimals or thousands in {texts.name!r}",
                texts[error.rows],
                "Save the table as xlsx, or without thousands separators and with four decimals.",
            ) from None

    def error(self, cause: str, cells: pd.Series, remedy: str) -> InputError:
        """Return an error that names the rows of `cells` and quotes them."""
        rows = some_of(f"{row} ('{text}')" if text else row for row, text in cells.items())
        plural = "s" if len(cells) > 1 else ""
        return InputError(f"{self.path} has {cause}, in row{plural} {rows}. {remedy}")


def header_key(name: str) -> str:
    """Return what `Pixel size` and `pixel_size` have in common."""
    return re.sub(r"[\s_\-.:#()\[\]]", "", normalize_name(name))


def read_sheet(path: Path, key_names: Sequence[str], remedy: str) -> Sheet:
    """Read the table whose header is the first row with one of `key_names` in it.

    Args:
        path: A CSV, TSV or xlsx file.
        key_names: The names that one column may go by. They tell the header from titles above
            it, and so also which separator or worksheet is the right one.
        remedy: What the user should do if there is no such column.
    """
    keys = {header_key(name) for name in key_names}
    widest: list[str] = []
    for rows, decimal_mark in _readings(path):
        headers = [n for n, row in enumerate(rows) if any(header_key(c) in keys for c in row)]
        if headers:
            # A note above the table, such as "File: batch 3", is narrower than its header.
            header = max(headers, key=lambda n: _count_words(rows[n]))
            return Sheet(path, _cells_below(path, rows, header), decimal_mark)
        widest = max([widest, *([cell for cell in row if cell] for row in rows)], key=len)
    if not widest:
        raise InputError(f"{path} is empty. Give it a header and a row for each micrograph.")
    raise _no_column(path, key_names, widest, remedy)


def _count_words(row: list[str]) -> int:
    """Count the cells that could name a column: neither empty, a number nor a file name."""
    return sum(any(map(str.isalpha, cell)) and not re.search(r"\.\w{3,4}$", cell) for cell in row)


def _readings(path: Path) -> Iterator[tuple[Rows, str]]:
    """Yield each grid that the file might mean, with the decimal mark that goes with it."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"Can't read {path}: {path.suffix} is not supported. {_SAVE_AS}")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the table's path.") from error
    if content.startswith(b"PK\3\4"):
        for rows in _worksheets(path, content):
            yield rows, "."
        return
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"Can't read {path}: it is not text in a known encoding. {_SAVE_AS}")
    for separator in sorted(_SEPARATORS, key=text.count, reverse=True):
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        try:
            rows = [[cell.strip() for cell in row] for row in reader]
        except csv.Error as error:
            raise InputError(
                f"Can't read {path} at line {reader.line_num}: {error}. "
                "Look for an unclosed quotation mark above it."
            ) from error
        _refuse_swallowed_rows(path, rows, separator)
        yield rows, "," if separator == ";" else "."


def _refuse_swallowed_rows(path: Path, rows: Rows, separator: str) -> None:
    """An unclosed quotation mark would turn the rows after it into one cell."""
    width = max(map(len, rows), default=0)
    for number, row in enumerate(rows, start=1):
        lines = [line for cell in row for line in cell.splitlines()[1:]]
        if width > 1 and lines and all(line.count(separator) >= width - 1 for line in lines):
            raise InputError(
                f"{path} has a quotation mark in row {number} that takes in the rows below it. "
                "Close it or remove it."
            )


def _worksheets(path: Path, content: bytes) -> Iterator[Rows]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles that openpyxl leaves out
            workbook = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    except Exception as error:  # zipfile, the XML parser and openpyxl each have their own
        raise InputError(f"Can't read {path} as a workbook: {error}. {_SAVE_AS}") from error
    for sheet in sorted(workbook.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        rows = [[cell_text(value) for value in row] for row in sheet.values]
        # A cell merged downwards gives its value to each of its rows.
        for merged in sheet.merged_cells.ranges:
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        yield rows


def cell_text(value: object) -> str:
    """Write a typed cell as a spreadsheet shows it: 7 rather than 7.0, a date without 00:00."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()


def _cells_below(path: Path, rows: Rows, header: int) -> pd.DataFrame:
    names = [tidy(name) for name in rows[header]]
    body = {
        number: row
        for number, row in enumerate(rows[header + 1 :], start=header + 2)
        if any(row) and row != rows[header]
    }
    if not body:
        raise InputError(f"{path} has no rows below its header. Add one for each micrograph.")
    if overlong := [number for number, row in body.items() if any(row[len(names) :])]:
        raise InputError(
            f"{path} has more cells than its header in rows {some_of(overlong)}. Name every "
            "column, and put cells that contain the separator in quotation marks."
        )
    places = [place for place, name in enumerate(names) if name]
    cells = pd.DataFrame(
        [[row[place] if place < len(row) else "" for place in places] for row in body.values()],
        index=list(body),
        columns=[names[place] for place in places],
    )
    for name in cells.columns[cells.columns.duplicated()]:
        if (cells[name].nunique(axis=1) > 1).any():
            raise InputError(f"{path} has several columns called {name!r}. Rename all but one.")
    return cells.loc[:, ~cells.columns.duplicated()]


def _no_column(path: Path, names: Sequence[str], found: Iterable[str], remedy: str) -> InputError:
    wanted = " or ".join(map(repr, names))
    listed = ", ".join(repr(name[:40]) for name in found)
    return InputError(f"{path} has no column called {wanted}; it has {listed}. {remedy}")
