"""The Ultrahigh Carbon Steel Micrograph DataBase (DeCost and others, 2017)."""

import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath
from typing import Literal, get_args

import numpy as np
import pandas as pd

from texture_lightning.data.datasets.download import (
    DOWNLOAD_ERRORS,
    download_archive,
    download_file,
)
from texture_lightning.data.manifest import MissingFiles, absolute, make_manifest
from texture_lightning.data.names import normalize_name, some_of
from texture_lightning.data.specimens import record_source
from texture_lightning.data.tables.numerals import MICROMETRES
from texture_lightning.data.tables.read import Sheet, cell_text, read_sheet
from texture_lightning.errors import InputError

TaskName = Literal["annealing", "annealing_time", "heat_treatment", "microconstituent"]

PUBLISHER_URL = "https://materialsdata.nist.gov/dspace/xmlui/bitstream/handle/11256/940/"
MIRROR_URL = "https://doi.org/10.5281/zenodo.23050463"
DATABASE = "microstructures.sqlite"
METADATA = "metadata.csv"
IMAGES = "micrographs"

_TEXT_COLUMNS = (
    "primary_microconstituent",
    "micron_bar_units",
    "magnification",
    "detector",
    "anneal_time_unit",
    "cool_method",
)
_NUMBER_COLUMNS = ("sample_key", "micron_bar", "micron_bar_px", "anneal_time", "anneal_temperature")
_QUERY = f"""
    SELECT micrograph_id, path, {", ".join(_TEXT_COLUMNS + _NUMBER_COLUMNS)}
    FROM micrograph LEFT JOIN sample ON sample_key = sample_id
"""
_CONSTITUENTS = (
    "martensite",
    "network",
    "pearlite",
    "pearlite+spheroidite",
    "pearlite+widmanstatten",
    "spheroidite",
    "spheroidite+widmanstatten",
)
_NULLS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n")
_ANNEALING_CELSIUS = 970
_ANNEALING_CLASSES = {1.5: "90 min", 3.0: "3 h", 8.0: "8 h", 24.0: "24 h"}
_QUENCHES = ("q", "wq", "wc", "wq-2c")
_ZERO_CELSIUS = 273.15
_HOLLOMON_JAFFE_CONSTANT = 20
_TARGET_NAMES_AND_UNITS = {
    "annealing": ("annealing time", ""),
    "annealing_time": ("annealing time", "h"),
    "heat_treatment": ("Hollomon-Jaffe parameter", "K"),
    "microconstituent": ("primary microconstituent", ""),
}
_UNITS_PER_HOUR = {"m": 60, "h": 1}
# This sample's label is the microscope's default file name, so it is no one piece of steel.
_UNNAMED_SAMPLE = 47
_FETCH_AGAIN = "Remove it and fetch it again with --data.download true."


def list_uhcsdb(root: Path, task: TaskName) -> pd.DataFrame:
    """List the micrographs of one task.

    Args:
        root: The folder with `micrographs/` and either the database or `metadata.csv`.
        task: `annealing` has four times at 970 C as classes, and `annealing_time` the same
            times in hours. `heat_treatment` has the Hollomon-Jaffe parameter of all annealed
            spheroidite. `microconstituent` has every micrograph, by its main constituent.

    Raises:
        InputError: If the data is missing, incomplete or damaged.
    """
    if task not in get_args(TaskName):
        raise InputError(
            f"UHCSDB has no task {task!r}. Set --data.task to {some_of(get_args(TaskName))}."
        )
    root = absolute(root)
    if not (_has_metadata(root) and _has_images(root)):
        raise InputError(
            f"UHCSDB is not in {root}, which needs {IMAGES}/ and either {DATABASE} or {METADATA}. "
            f"Fetch it with --data.download true, or get it from {PUBLISHER_URL} or {MIRROR_URL} "
            "and set --data.root to its folder."
        )
    records = _read_records(root)
    target = _targets(records, task)
    if target.empty:
        raise InputError(f"The metadata in {root} lists nothing for {task}. {_FETCH_AGAIN}")
    records = records.loc[target.index]

    files = [root / IMAGES / PureWindowsPath(path).name for path in records["path"]]
    known = records["sample_key"].where(records["sample_key"] != _UNNAMED_SAMPLE)
    bar = records["micron_bar"] * records["micron_bar_units"].map(normalize_name).map(MICROMETRES)
    times = records["magnification"].str.replace(r"\.0$|[\s,xX]", "", regex=True)
    manifest = make_manifest(
        files,
        root,
        target,
        specimen=["" if pd.isna(key) else cell_text(key) for key in known],
        pixel_size=(bar / records["micron_bar_px"]).where(
            (bar > 0) & (records["micron_bar_px"] > 0)
        ),
        details=pd.DataFrame(
            {
                "detector": records["detector"].str.upper(),
                "magnification": pd.to_numeric(times, errors="coerce").astype(float),
            }
        ),
    )
    name, unit = _TARGET_NAMES_AND_UNITS[task]
    manifest.attrs.update(target_name=name, target_unit=unit)
    if task == "annealing":
        manifest.attrs["ordered"] = [c for c in _ANNEALING_CLASSES.values() if c in set(target)]
    record_source(manifest, "UHCSDB's sample_key", column="sample_key", specimen_names="shared")
    if missing := [file.name for file in files if not file.is_file()]:
        raise MissingFiles(f"{root / IMAGES} lacks {some_of(missing)}. {_FETCH_AGAIN}", manifest)
    return manifest


def download_uhcsdb(root: Path, url: str = PUBLISHER_URL) -> None:
    """Fetch into `root` whichever of the database and the micrographs it lacks.

    Raises:
        InputError: If the download fails.
    """
    root, url = absolute(root), url.rstrip("/")
    try:
        if not _has_metadata(root):
            download_file(f"{url}/{DATABASE}", root / DATABASE, b"SQLite format 3")
        if not _has_images(root):
            download_archive(f"{url}/{IMAGES}.zip", root / IMAGES)
    except DOWNLOAD_ERRORS as error:
        raise InputError(
            f"Can't download UHCSDB from {url} to {root}: {error}. Try again, or get "
            f"{IMAGES}/ and {METADATA} from {MIRROR_URL} and put them there."
        ) from error


def _targets(records: pd.DataFrame, task: TaskName) -> pd.Series:
    """Return the target of each record that belongs to the task."""
    constituent = records["primary_microconstituent"].map(normalize_name)
    if task == "microconstituent":
        return constituent[constituent != ""]
    units = records["anneal_time_unit"].map(normalize_name)
    hours = records["anneal_time"] / units.map(_UNITS_PER_HOUR)
    celsius = records["anneal_temperature"]
    if task == "heat_treatment":
        kept = constituent.str.startswith("spheroidite") & (hours > 0) & (celsius > 0)
        return (celsius[kept] + _ZERO_CELSIUS) * (_HOLLOMON_JAFFE_CONSTANT + np.log10(hours[kept]))
    hours = hours[
        (constituent == "spheroidite")
        & (celsius == _ANNEALING_CELSIUS)
        & records["cool_method"].map(normalize_name).isin(_QUENCHES)
        & hours.isin(list(_ANNEALING_CLASSES))
    ]
    return hours.map(_ANNEALING_CLASSES) if task == "annealing" else hours


def _has_metadata(root: Path) -> bool:
    return (root / DATABASE).is_file() or (root / METADATA).is_file()


def _has_images(root: Path) -> bool:
    return any((root / IMAGES).glob("[!.]*"))


def _read_records(root: Path) -> pd.DataFrame:
    """Return one row a micrograph under the database's column names, from either source."""
    if (root / DATABASE).is_file():
        sheet = _read_database(root / DATABASE)
    else:
        sheet = read_sheet(root / METADATA, ["path"], _FETCH_AGAIN)
    records = pd.DataFrame({"path": sheet.filled(sheet.require(["path"], _FETCH_AGAIN))})
    for name in _TEXT_COLUMNS + _NUMBER_COLUMNS:
        # A join of the two tables may keep either side's name for the key.
        names = [name, "sample_id"] if name == "sample_key" else [name]
        texts = sheet.cells[sheet.require(names, _FETCH_AGAIN)]
        records[name] = texts = texts.mask(texts.map(normalize_name).isin(_NULLS), "")
        if name in _NUMBER_COLUMNS:
            records[name] = sheet.numbers(texts)
            if (bad := records[name].isna() & (texts != "")).any():
                raise sheet.row_error(f"text in {name!r}", texts[bad], _FETCH_AGAIN)
    # A misspelling in these would silently take a micrograph out of its task.
    for name, known in (
        ("primary_microconstituent", _CONSTITUENTS),
        ("anneal_time_unit", _UNITS_PER_HOUR),
    ):
        if (unknown := ~records[name].map(normalize_name).isin(["", *known])).any():
            raise sheet.row_error(f"an unknown {name!r}", records[name][unknown], _FETCH_AGAIN)
    records = records.drop_duplicates()
    if (repeated := records["path"].duplicated(keep=False)).any():
        raise sheet.row_error("conflicting records", records["path"][repeated], _FETCH_AGAIN)
    return records


def _read_database(path: Path) -> Sheet:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            rows = {key: list(map(cell_text, row)) for key, *row in database.execute(_QUERY)}
    except sqlite3.Error as error:
        raise InputError(f"Can't read {path}: {error}. {_FETCH_AGAIN}") from error
    columns = ("path", *_TEXT_COLUMNS, *_NUMBER_COLUMNS)
    return Sheet(path, pd.DataFrame(list(rows.values()), list(rows), columns, dtype=str))
