"""What is predicted: one of several classes, or a number."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from texture_lightning.data.manifest import class_names
from texture_lightning.errors import InputError

# Scores and their intervals take memory with the square of this.
MAX_CLASSES = 200


@dataclass(frozen=True)
class Task:
    """Classes, or a number.

    Args:
        class_names: None for a number.
        log_target: Whether the number is modelled by its logarithm.
        non_negative: Whether it is never below 0, like a time or a hardness.
        name: What the user calls the target.
        unit: The number's unit.
    """

    class_names: tuple[str, ...] = ()
    log_target: bool = False
    non_negative: bool = False
    name: str = ""
    unit: str = ""

    @classmethod
    def of(cls, manifest: pd.DataFrame, log_target: bool, source: str) -> "Task":
        """Read the task off a manifest, refusing one with nothing to tell apart."""
        targets = manifest["target"]
        name, unit = (manifest.attrs.get(key) or "" for key in ("target_name", "target_unit"))
        if targets.nunique() < 2:
            raise InputError(
                f"{source} holds only one class or value ({', '.join(map(str, targets.unique()))})."
                " Add micrographs of another, so that there is something to tell apart."
            )
        if not pd.api.types.is_float_dtype(targets):
            if log_target:
                raise InputError(f"{source} has classes, not numbers. Drop --data.log_target.")
            if targets.nunique() > MAX_CLASSES:
                raise InputError(
                    f"{source} has {targets.nunique()} classes, and the limit is {MAX_CLASSES}. "
                    "Merge some, or check that they aren't the names of specimens or files. For a "
                    "table of numbers, set --data.target_type number."
                )
            return cls(tuple(class_names(manifest)), name=name)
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
    def n_outputs(self) -> int:
        return len(self.class_names) or 1

    @property
    def probability_columns(self) -> list[str]:
        return [f"p_{name}" for name in self.class_names]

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
