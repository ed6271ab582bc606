"""The rows of a comparison, as a config names them."""

from itertools import product
from typing import Any, TypedDict

from texture_lightning.components import Component
from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.splitting.plan import Protocol
from texture_lightning.descriptors import SHORT_NAMES
from texture_lightning.errors import InputError
from texture_lightning.methods.catalogue import baseline_settings
from texture_lightning.methods.classifiers import Classifier
from texture_lightning.methods.names import RECOMMENDED, model_name
from texture_lightning.methods.settings import FILTERS

Section = dict[str, bool | int | float | str | list | dict | None]
_DESCRIPTOR_KEYS = ("descriptor", "classifier", "trees")
_MIN_OUT_OF_BAG = 30


class Row(TypedDict, total=False):
    """A descriptor with a classifier, or else a setting of the module: see docs/compare.md."""

    descriptor: str | Component
    classifier: Classifier
    trees: int
    model: Section
    trainer: Section
    grid: dict[str, list]
    protocol: Protocol
    repeats: int
    levels: list[Level]


def default_rows(masks: bool = False) -> dict[str, Row]:
    """Return the trivial baselines, the classical descriptors and the default model."""
    classical = ["grey", *(name for name in SHORT_NAMES if name not in ("grey", "network"))]
    classical = [FILTERS] if masks else classical
    forests: dict[str, Row] = {name: {"descriptor": name} for name in classical}
    return {"majority": {"classifier": "majority"}, **forests, RECOMMENDED: {}}


def choose_rows(
    listed: dict[str, Row], model: Section, baselines: dict[str, Any], only: list[str]
) -> dict[str, Row]:
    """Add the rows that a `fit` config implies, keep those named in `only`, and check each."""
    rows = dict(listed)
    extra: dict[str, Any] = {
        name: options
        for name, options in baseline_settings(baselines.get("methods", [])).items()
        if options and not (name in rows and name in options.values())
    }
    if model:
        extra[model_name(model)] = {"model": model}
    for name, row in extra.items():
        rows[f"{name} (fit config)" if name in rows else name] = row
    if unknown := [name for name in only if name not in rows]:
        raise InputError(f"--only names {unknown[0]!r}. Choose from {', '.join(rows)}.")
    chosen = {name: row for name, row in rows.items() if not only or name in only}
    for name, row in chosen.items():
        if "trees" in baselines and "descriptor" in row:
            chosen[name] = {"trees": baselines["trees"], **row}
        if fault := _fault(chosen[name]):
            raise InputError(f"Correct methods.{name}: {fault}.")
    return chosen


def candidates(row: Row) -> dict[str, dict[str, Any]]:
    """Return a row's model options for each point of its grid, named by that point."""
    options = row.get("model", {}) | {k: v for k, v in row.items() if k in _DESCRIPTOR_KEYS}
    grid = row.get("grid", {})
    points = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    return {", ".join(f"{k} {v}" for k, v in point.items()): options | point for point in points}


def _fault(row: Row) -> str:
    if unknown := row.keys() - Row.__annotations__.keys():
        return f"it has no key {min(unknown)!r}"
    classifier = row.get("classifier", "forest" if "descriptor" in row else None)
    protocol = row.get("protocol", "folds")
    needs = {"out_of_bag": "forest", "leave_one_out": "lda"}.get(protocol, classifier)
    if classifier != needs:
        return f"protocol {protocol} needs a descriptor with classifier {needs}"
    if classifier and row.keys() & {"model", "trainer", "grid"}:
        return "model, trainer and grid don't go with a descriptor or a classifier"
    if classifier not in (None, "majority") and "descriptor" not in row:
        return f"classifier {classifier} needs a descriptor"
    if min(row.get("repeats", 1), row.get("trees", 1)) < 1:
        return "repeats and trees must be 1 or more"
    if protocol == "folds" and "repeats" in row:
        return "its repeats need a protocol; all methods share the folds of --repeats"
    if protocol == "out_of_bag" and row.get("trees", _MIN_OUT_OF_BAG) < _MIN_OUT_OF_BAG:
        return f"out_of_bag needs {_MIN_OUT_OF_BAG} trees or more, so that every tile gets a vote"
    if not all(row.get("grid", {}).values()):
        return "each key of grid needs a list of values"
    return ""
