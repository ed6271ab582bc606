"""Checking options in Python as the command line does, and making a datamodule from them."""

import re
from dataclasses import MISSING, fields
from os import PathLike
from pathlib import Path
from typing import Any

from jsonargparse import Namespace
from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger

from texture_lightning.data.sources import is_table
from texture_lightning.data.tables.options import TableOptions
from texture_lightning.datamodules import Folder, MicrographDataModule
from texture_lightning.workflows.parser import Parser

Options = dict[str, Any]
Data = str | PathLike[str] | MicrographDataModule | Options
DEFAULT_DATA = f"{Folder.__module__}.{Folder.__name__}"


def checked_options(cls: type, options: Options | None) -> tuple[Options, Options]:
    """Return all of a class's arguments twice: in plain values, and ready to pass to it."""
    parser = Parser()
    parser.add_class_arguments(cls, fail_untyped=False)
    given = _without_paths(options or {})
    # The parser deep-copies a list, which fails on an object that holds a lock or an open file.
    lists = {key: own for key, own in given.items() if isinstance(own, list)}
    specs = {key: [item for item in own if not _is_made(item)] for key, own in lists.items()}
    parsed = parser.parse_object(given | specs)
    both = plain(parsed), parser.instantiate(parsed).as_dict()
    for key, items in lists.items():
        for place, item in enumerate(items):
            if _is_made(item):
                both[0][key].insert(place, plain(item))
                both[1][key].insert(place, item)
    return both


def data_component(data: Data | None, stored: Options | None = None) -> Options:
    """Return the class_path and init_args that `data` stands for, on top of any `stored` ones.

    Args:
        data: A folder, a table, a datamodule, its options, or a class_path with init_args.
        stored: What a checkpoint was trained with.
    """
    stored = stored or {"class_path": DEFAULT_DATA, "init_args": {}}
    if isinstance(data, MicrographDataModule):
        whole = data.as_component()
        chosen = [f.name for f in fields(data) if f.default not in (MISSING, getattr(data, f.name))]
        return whole | {"init_args": {key: whole["init_args"][key] for key in chosen}}
    if isinstance(data, str | PathLike):
        data = {"table" if is_table(Path(data)) else "root": data}
    data = dict(data or {})
    name = data.pop("class_path", stored["class_path"])
    is_same = re.sub(r".*\.", "", name) == re.sub(r".*\.", "", stored["class_path"])
    kept = stored["init_args"] if is_same else {}
    given = _without_paths(data.pop("init_args", {}) | data)
    return {"class_path": name, "init_args": _on_top(kept, given)}


def make_datamodule(data: Data | None, stored: Options | None = None) -> MicrographDataModule:
    """Return the datamodule that `data_component` describes."""
    if isinstance(data, MicrographDataModule):
        return data
    parser = Parser()
    parser.add_subclass_arguments(MicrographDataModule, "data")
    return parser.instantiate(parser.parse_object({"data": data_component(data, stored)})).data


def plain(value: Any) -> Any:
    """Return parsed options as a config holds them. An object leaves only its class_path."""
    if isinstance(value, Namespace | dict):
        items = vars(value) if isinstance(value, Namespace) else value
        return {key: plain(item) for key, item in items.items() if not str(key).startswith("__")}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    for kind in (bool, int, float, str):
        if isinstance(value, kind):
            return kind(value)
    if value is None or isinstance(value, PathLike):
        return value and str(value)
    return {"class_path": f"{type(value).__module__}.{type(value).__qualname__}"}


def _on_top(stored: Options, given: Options) -> Options:
    """Override a run's data options. The command line gives the stored ones again."""
    options = stored | given
    for key in ("specimen_column", "pixel_size_column"):
        # A format-1 run's config.yaml has null for the columns that its migration lists.
        if options.get(key) is None and isinstance(stored.get(key), list):
            options[key] = stored[key]
    if stored and bool(options.get("table")) != bool(stored.get("table")):
        # How a table was read says nothing about folders, nor the other way round.
        for key in {"layout", *vars(TableOptions())} - {"specimen_names"}:
            if key in stored and options[key] == stored[key]:
                del options[key]
    return options


def _is_made(item: object) -> bool:
    return isinstance(item, Callback | Logger)


def _without_paths(options: Options) -> Options:
    return {key: str(v) if isinstance(v, PathLike) else v for key, v in options.items()}
