"""The methods of a comparison, as a config names them."""

from typing import Any, Literal, TypedDict

from texture_lightning.components import Component
from texture_lightning.data.splitting.groups import Level
from texture_lightning.descriptors import SHORT_NAMES
from texture_lightning.errors import InputError
from texture_lightning.evaluation.baselines import named_entries
from texture_lightning.evaluation.classifiers import Classifier

Options = dict[str, bool | int | float | str | list | dict | None]
Protocol = Literal["folds", "holdout", "halves", "out_of_bag", "leave_one_out"]
RECOMMENDED = "recommended"
_MIN_OUT_OF_BAG = 30


class Method(TypedDict, total=False):
    """A descriptor with a classifier, or else a setting of the module: see docs/compare.md."""

    descriptor: str | Component
    classifier: Classifier
    trees: int
    model: Options
    trainer: Options
    grid: dict[str, list]
    protocol: Protocol
    repeats: int
    levels: list[Level]


def is_network(method: Method) -> bool:
    """Tell whether a method is a setting of the module."""
    return "descriptor" not in method and "classifier" not in method


def default_methods() -> dict[str, Method]:
    """Return the trivial baselines, the classical descriptors and the default model."""
    classical = ["grey", *(name for name in SHORT_NAMES if name not in ("grey", "network"))]
    forests: dict[str, Method] = {name: {"descriptor": name} for name in classical}
    return {"majority": {"classifier": "majority"}, **forests, RECOMMENDED: {}}


def choose_methods(
    listed: dict[str, Method] | None, model: Options, baselines: dict[str, Any], only: list[str]
) -> dict[str, Method]:
    """Add the rows that a `fit` config implies, keep those named in `only`, and check each."""
    methods = dict(listed or default_methods())
    extra: dict[str, Method] = {}
    for name, entry in named_entries(baselines.get("methods", [])).items():
        if entry not in ("frozen", *methods):
            extra[name] = (
                {"classifier": "majority"} if entry == "majority" else {"descriptor": entry}
            )
    if model:
        extra[str(model.get("backbone", "model"))] = {"model": model}
    for name, method in extra.items():
        methods[f"{name} (fit config)" if name in methods else name] = method
    if unknown := [name for name in only if name not in methods]:
        raise InputError(f"--only names {unknown[0]!r}. Choose from {', '.join(methods)}.")
    chosen = {name: method for name, method in methods.items() if not only or name in only}
    for name, method in chosen.items():
        if "trees" in baselines and "descriptor" in method:
            chosen[name] = {"trees": baselines["trees"], **method}
        if fault := _fault(chosen[name]):
            raise InputError(f"Correct methods.{name}: {fault}.")
    return chosen


def _fault(method: Method) -> str:
    classifier = None if is_network(method) else method.get("classifier", "forest")
    protocol = method.get("protocol", "folds")
    needs = {"out_of_bag": "forest", "leave_one_out": "lda"}.get(protocol, classifier)
    if classifier != needs:
        return f"protocol {protocol} needs a descriptor with classifier {needs}"
    if classifier and method.keys() & {"model", "trainer", "grid"}:
        return "model, trainer and grid don't go with a descriptor or a classifier"
    if classifier not in (None, "majority") and "descriptor" not in method:
        return f"classifier {classifier} needs a descriptor"
    if min(method.get("repeats", 1), method.get("trees", 1)) < 1:
        return "repeats and trees must be 1 or more"
    if protocol == "folds" and "repeats" in method:
        return "its repeats need a protocol; all methods share the folds of --repeats"
    if protocol == "out_of_bag" and method.get("trees", _MIN_OUT_OF_BAG) < _MIN_OUT_OF_BAG:
        return f"out_of_bag needs {_MIN_OUT_OF_BAG} trees or more, so that every tile gets a vote"
    if not all(method.get("grid", {}).values()):
        return "each key of grid needs a list of values"
    return ""
