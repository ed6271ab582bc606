"""What is predicted: one of several classes, or a number."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from texture_lightning.data.manifest import class_names
from texture_lightning.data.names import normalize_name, some_of
from texture_lightning.errors import InputError

# Scores and their intervals take memory with the square of this.
MAX_CLASSES = 200
_MIN_LOG_RATIO, _MIN_LOG_SKEW = 5, 0.5

Order = str | list[str | int]


@dataclass(frozen=True)
class Task:
    """Classes, or a number.

    Args:
        class_names: None for a number.
        log_target: Whether the number is modelled by its logarithm.
        non_negative: Whether it is never below 0, like a time or a hardness.
        name: What the user calls the target.
        unit: The number's unit.
        ordered: Whether the classes are steps along a scale, in the order of `class_names`.
        legend: If every pixel has a class: each value in the masks, with its class's name.
    """

    class_names: tuple[str, ...] = ()
    log_target: bool = False
    non_negative: bool = False
    name: str = ""
    unit: str = ""
    ordered: bool = False
    legend: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(
        cls,
        manifest: pd.DataFrame,
        log_target: bool | Literal["auto"],
        source: str,
        order: Order | None = None,
    ) -> "Task":
        """Read the task off a manifest, where no labels count as one class without a name."""
        targets = manifest["target"]
        name, unit = (manifest.attrs.get(key) or "" for key in ("target_name", "target_unit"))
        if targets.nunique() < 2 and pd.api.types.is_float_dtype(targets):
            raise InputError(
                f"{source} holds only one value ({targets.iloc[0]:g}). Add micrographs of another, "
                "or set --data.target none for a reference model."
            )
        if not pd.api.types.is_float_dtype(targets):
            if log_target is True:
                raise InputError(f"{source} has classes, not numbers. Drop --data.log_target.")
            if targets.nunique() > MAX_CLASSES:
                raise InputError(
                    f"{source} has {targets.nunique()} classes, and the limit is {MAX_CLASSES}. "
                    "Merge some, or check that they aren't the names of specimens or files. For a "
                    "table of numbers, set --data.target_type number."
                )
            classes = class_names(manifest) or [""]
            order = manifest.attrs.get("ordered") if order is None else order
            classes = _in_order(classes, order, source) if order else classes
            return cls(tuple(classes), name=name, ordered=bool(order))
        if order:
            raise InputError(f"{source} has numbers, not classes. Drop --data.ordered.")
        if log_target == "auto":
            log_target = wants_logarithm(targets.to_numpy())
        if log_target and (targets <= 0).any():
            path = manifest["path"][targets <= 0].iloc[0]
            raise InputError(
                f"{source}: the target of {path} isn't positive, so it has no logarithm. "
                "Drop --data.log_target."
            )
        return cls((), log_target, bool((targets >= 0).all()), name, unit)

    @property
    def numeric(self) -> bool:
        return not self.class_names

    @property
    def per_pixel(self) -> bool:
        return bool(self.legend)

    @property
    def reference(self) -> bool:
        """Whether there is only one class, so that the question is what differs from it."""
        return len(self.class_names) == 1

    @property
    def may_mix(self) -> bool:
        """Whether one image's area may hold several classes. Ordered ones are stages of a whole."""
        return self.n_outputs > 1 and not (self.ordered or self.per_pixel)

    @property
    def n_outputs(self) -> int:
        return len(self.class_names) or 1

    @property
    def probability_columns(self) -> list[str]:
        return self.columns("p")

    def columns(self, prefix: str) -> list[str]:
        """Name a table's column for each class."""
        return [f"{prefix}_{name}" for name in self.class_names]

    def encode(self, targets: pd.Series) -> np.ndarray:
        """Return class indices, or numbers on the scale that is modelled."""
        if not self.numeric:
            return pd.Index(self.class_names).get_indexer(targets).astype(np.int64)
        values = targets.to_numpy(float)
        return np.log(values) if self.log_target else values

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Undo `encode`."""
        if not self.numeric:
            return np.array(self.class_names, dtype=object)[encoded]
        if self.log_target:
            return np.exp(encoded)
        return encoded.clip(0) if self.non_negative else encoded


def wants_logarithm(targets: np.ndarray) -> bool:
    """Tell whether numbers are positive, span a wide ratio, and have a skew that logs lessen.

    Each value counts once, however many micrographs have it.
    """
    values = np.unique(targets)
    if values[0] <= 0 or values[-1] < _MIN_LOG_RATIO * values[0]:
        return False
    from scipy.stats import skew  # it takes most of a second, which predict can save

    return bool(skew(values) > max(_MIN_LOG_SKEW, abs(skew(np.log(values)))))


def _in_order(classes: list[str], order: Order, source: str) -> list[str]:
    listed = order.split(",") if isinstance(order, str) else order
    known = {normalize_name(name): name for name in classes}
    ordered = [known.get(normalize_name(str(name)), "") for name in listed]
    if sorted(ordered) != sorted(classes):
        raise InputError(
            f"--data.ordered lists {some_of(listed)}, but {source} has the classes "
            f"{some_of(classes)}. List each of them once, from first to last."
        )
    return ordered
