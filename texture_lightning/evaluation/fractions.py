"""A specimen's area fractions, with 95% intervals for its fields' scatter and the model's error."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from texture_lightning.data.names import counted
from texture_lightning.evaluation.intervals import student

_MAX_FIELDS = 10**9


@dataclass(frozen=True)
class AreaFraction:
    """One class's share of a specimen, from 0 to 1.

    The two margins are half-widths at 95%. They combine as a root sum of squares, which keeps the
    level for normal errors however few the fields and held-out specimens are (Banerjee, 1961).

    Attributes:
        value: The mean over fields.
        deviation: The standard deviation between fields. NaN for a single field.
        fields: How many fields of equal area they amount to.
        model_margin: From the errors on held-out specimens. None if those weren't measured, and
            then the interval covers only the variation between fields.
    """

    value: float
    deviation: float
    fields: float
    model_margin: float | None

    @property
    def field_margin(self) -> float:
        """The half-width that ASTM E562 reports: t s / sqrt(n)."""
        return self._field_margin(self.fields)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval. NaN for a single field, which says nothing of the variation."""
        sides, value, margins = np.array([-1, 1]), self.value, self.field_margin
        if 0 < value < 1:
            # A rare class comes in patches that a few fields tend to miss. The interval on the
            # logit scale reaches further on that side.
            skewed = expit(logit(value) + sides * margins / (value * (1 - value)))
            margins = np.maximum(margins, abs(skewed - value))
        low, high = (value + sides * np.hypot(margins, self.model_margin or 0)).clip(0, 1).tolist()
        return low, high

    def more_fields(self, relative_accuracy: float = 0.1) -> float:
        """Count the further fields that would bring the half-width to this share of the value.

        Returns:
            A whole number; infinity if the model's error alone exceeds that half-width; or NaN if
            a single field gives no deviation to go by.
        """
        room = (relative_accuracy * self.value) ** 2 - (self.model_margin or 0) ** 2
        if room < 0:
            return np.inf
        if np.isnan(self.deviation):
            return np.nan

        def is_enough(more: int) -> bool:
            return self._field_margin(self.fields + more) ** 2 <= room

        return bisect_left(range(_MAX_FIELDS), True, key=is_enough)

    def advice(self, relative_accuracy: float = 0.1) -> str:
        """Say in a sentence what `more_fields` found."""
        more, goal = (
            self.more_fields(relative_accuracy),
            f"{relative_accuracy:.0%} relative accuracy",
        )
        if np.isinf(more):
            return (
                f"No number of fields gives {goal}: the model's own error is "
                f"{100 * (self.model_margin or 0):.1f} points. Label more specimens."
            )
        if np.isnan(more):
            return "One field gives no interval. Image at least two."
        found = f"The fields give {goal}."
        if more:
            found = f"About {counted(int(more), 'more field')} would give {goal}."
        if self.model_margin is None:
            return f"{found} That leaves out the model's own error, which wasn't measured."
        return found

    def _field_margin(self, fields: float) -> float:
        return float(student(fields - 1) * self.deviation / np.sqrt(fields))


def specimen_fractions(counts: ArrayLike, errors: ArrayLike | None = None) -> list[AreaFraction]:
    """Return each class's fraction of one specimen.

    Args:
        counts: (fields, classes) areas, in any one unit. A field weighs as much as its area, and
            one without any is left out.
        errors: (specimens, classes), from `fraction_errors`.
    """
    table = np.asarray(counts, float)
    table = table[table.sum(1) > 0]
    if not len(table):
        return [AreaFraction(np.nan, np.nan, 0, None)] * table.shape[1]
    areas = table.sum(1)
    shares, weights = table / areas[:, None], areas / areas.sum()
    values, fields = weights @ shares, float(1 / (weights @ weights))
    correction = fields / (fields - 1) if len(table) > 1 else np.nan
    deviations = np.sqrt(correction * (weights @ (shares - values) ** 2))
    margins = [None] * len(values)
    if errors is not None and len(held_out := np.asarray(errors, float)):
        # About zero, not about their mean: a bias that all specimens share is an error too.
        margins = (student(len(held_out)) * np.sqrt((held_out**2).mean(0))).tolist()
    return [
        AreaFraction(value, deviation, fields, margin)
        for value, deviation, margin in zip(
            values.tolist(), deviations.tolist(), margins, strict=True
        )
    ]


def fraction_errors(confusions: ArrayLike, specimens: ArrayLike) -> np.ndarray:
    """Return the (specimens, classes) mapped fractions less the true ones.

    Args:
        confusions: (images, true class, mapped class) pixel counts, each from a model that saw
            nothing of that image's specimen. Only whole masks will do: strokes are drawn where the
            class is plain, and not in proportion to its area.
        specimens: Each image's specimen.
    """
    counts = np.asarray(confusions, float)
    names, owners = np.unique(np.asarray(specimens), return_inverse=True)
    totals = np.zeros((len(names), *counts.shape[1:]))
    np.add.at(totals, owners, counts)
    totals = totals[totals.any(axis=(1, 2))]
    return (totals.sum(1) - totals.sum(2)) / totals.sum(axis=(1, 2))[:, None]


def micrograph_margins(confusions: ArrayLike, specimens: ArrayLike) -> np.ndarray:
    """Return each class's 95% half-width for one image. The arguments are `fraction_errors`'s."""
    errors = fraction_errors(confusions, np.arange(len(np.asarray(specimens))))
    return student(len(np.unique(np.asarray(specimens)))) * np.sqrt((errors**2).mean(0))
