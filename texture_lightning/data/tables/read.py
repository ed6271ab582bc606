"""Reading a CSV, TSV or xlsx table as people save it, into cells of text."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import openpyxl
import pandas as pd

from texture_lightning.console import log
from texture_lightning.data.names import normalize_name, some_of, tidy
from texture_lightning.data.tables.numerals import AmbiguousNumberError, parse_numbers
from texture_lightning.data.tables.text import decode_table
from texture_lightning.errors import InputError

_SEPARATORS = ",;\t|"
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers")
_FORMULA_ERROR = r"#(?:N/A|NV|[A-Z/0]+[!?])"
_NA_VALUES = ("n/a", "n.a.", "nan", "null", "?")
_SAVE_AS = "Save it as CSV, TSV or xlsx."

Rows = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    """A table's cells as text, indexed by the row numbers that a spreadsheet shows.

    Attributes:
        path: The file, for messages.
        cells: The rows below the header that aren't empty.
        decimal_mark: The mark that usually goes with the file's format.
        row_numbers: The spreadsheet's row for each index, where rows were repeated.
    """

    path: Path
    cells: pd.DataFrame
    decimal_mark: str = "."
    row_numbers: Mapping[Any, int] = field(default_factory=dict)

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

    def blank(
        self, column: str, na_values: Sequence[str] | None = None, also: Sequence[str] = ()
    ) -> pd.Series:
        """Mark the cells that are empty, a formula's error, or one of `na_values`.

        Without `na_values`, those are `n/a` and its like, and `also`.
        """
        words = ["", *([*_NA_VALUES, *also] if na_values is None else na_values)]
        texts = self.cells[column]
        empty = texts.map(normalize_name).isin([normalize_name(word) for word in words])
        return empty | texts.str.fullmatch(_FORMULA_ERROR)

    def filled(self, column: str) -> pd.Series:
        """Return a column, or raise `InputError` if a cell is empty or a formula's error."""
        texts = self.cells[column]
        if (empty := self.blank(column, [])).any():
            raise self.row_error(f"no {column!r}", texts[empty], "Fill it in, or remove the row.")
        return texts

    def only(self, index: pd.Index) -> Self:
        """Return the sheet with just these rows."""
        return replace(self, cells=self.cells.loc[index])

    def without(self, marked: pd.Series, cause: str) -> Self:
        """Leave out the marked rows with a notice, or raise `InputError` if that is all of them."""
        if marked.all():
            raise self.error(f"{cause} in any row", "Fill it in.")
        if marked.any():
            rows = self._rows(pd.Series("", marked.index[marked]))
            log.warning(f"{self.path} has {cause} in {rows}. Left out.")
        return self.only(marked.index[~marked])

    def numbers(self, texts: pd.Series) -> pd.Series:
        """Read a column as numbers, with NaN for every cell that holds none."""
        try:
            return parse_numbers(texts, self.decimal_mark)
        except AmbiguousNumberError as error:
            raise self.row_error(
                f"a mark that could set off either decimals or thousands in {texts.name!r}",
                texts[error.rows],
                "Save the table as xlsx, or without thousands separators and with four decimals.",
            ) from None

    def row_error(self, cause: str, cells: pd.Series, remedy: str) -> InputError:
        """Return an error that names the rows of `cells` and quotes them."""
        return self.error(f"{cause}, in {self._rows(cells)}", remedy)

    def error(self, cause: str, remedy: str) -> InputError:
        """Return an error about the table as a whole."""
        return InputError(f"{self.path} has {cause}. {remedy}")

    def _rows(self, cells: pd.Series) -> str:
        texts = {self.row_numbers.get(index, index): text for index, text in cells.items()}
        rows = some_of(f"{row} ('{text}')" if text else row for row, text in texts.items())
        return f"rows {rows}" if len(texts) > 1 else f"row {rows}"


def header_key(name: str) -> str:
    """Return what `Pixel size` and `pixel_size` have in common."""
    return re.sub(r"[\s_\-.:#()\[\]]", "", normalize_name(name))


def header_words(name: str) -> list[str]:
    """Return the words of `Grain size`, `grain_size` or `GrainSize`, in lower case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())


def read_sheet(
    path: Path,
    key_names: Sequence[str],
    remedy: str,
    encoding: str | None = None,
    otherwise: Callable[[str], bool] | None = None,
) -> Sheet:
    """Read the table whose header is the first row with one of `key_names` in it.

    Args:
        path: A CSV, TSV or xlsx file.
        key_names: The names that one column may go by. They tell the header from titles above
            it, and so also which separator or worksheet is the right one.
        remedy: What the user should do if there is no such column.
        encoding: Of a text file that isn't Unicode.
        otherwise: Recognises a cell of the header in a table without any of `key_names`.
    """
    keys = {header_key(name) for name in key_names}
    widest: list[str] = []
    second_best = None
    for rows, decimal_mark in _readings(path, encoding):
        header = _find_header(rows, lambda cell: header_key(cell) in keys)
        other = _find_header(rows, otherwise) if otherwise else None
        if header is not None and not _is_note(rows, header, other):
            return Sheet(path, _cells_below(path, rows, header), decimal_mark)
        if other is not None and second_best is None:
            second_best = rows, other, decimal_mark
        widest = max([widest, *([cell for cell in row if cell] for row in rows)], key=len)
    if second_best:
        rows, other, decimal_mark = second_best
        return Sheet(path, _cells_below(path, rows, other), decimal_mark)
    if not widest:
        raise InputError(f"{path} is empty. Give it a header and a row for each micrograph.")
    raise _no_column(path, key_names, widest, remedy)


def _find_header(rows: Rows, is_key: Callable[[str], bool]) -> int | None:
    # A note above the table, such as "File: batch 3", is narrower than its header.
    headers = (number for number, row in enumerate(rows) if any(map(is_key, row)))
    return max(headers, key=lambda number: _count_words(rows[number]), default=None)


def _is_note(rows: Rows, row: int, header: int | None) -> bool:
    if header is None or header <= row:
        return False
    return _count_words(rows[header]) > _count_words(rows[row])


def _count_words(row: list[str]) -> int:
    """Count the cells that could name a column: neither empty, a number nor a file name."""
    return sum(any(map(str.isalpha, cell)) and not re.search(r"\.\w{3,4}$", cell) for cell in row)


def _readings(path: Path, encoding: str | None) -> Iterator[tuple[Rows, str]]:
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
    text = decode_table(path, content, encoding)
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
