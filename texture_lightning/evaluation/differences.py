"""Whether measurements of the micrographs differ with the target, counting specimens."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.reader import to_grey
from texture_lightning.data.splitting.groups import (
    can_hold_out_specimens,
    groups_at,
    interleave,
    usable_at,
)
from texture_lightning.data.task import Task
from texture_lightning.evaluation.morphology import Morphology, measure

MEASUREMENTS = ["size", "spacing", "elongation", "bright_fraction"]
LENGTHS = ["size", "spacing"]
_MAX_FIELDS, _MAX_SIDE = 240, 640
_PERMUTATIONS = 4999


@dataclass(frozen=True)
class Measured:
    """Measurements of a sample of the fields of view.

    Attributes:
        fields: Their manifest rows, with their `Morphology`. `pixel_size` is that of the prepared
            image, and `unit` numbers the independent specimens, or the fields without enough.
        in_micrometres: Whether lengths are. If most fields have no scale, they are in pixels.
        by_specimen: Whether `unit` counts specimens.
    """

    fields: pd.DataFrame
    in_micrometres: bool
    by_specimen: bool

    @property
    def medians(self) -> pd.DataFrame:
        """One row for each unit and target."""
        return self.fields.groupby(["unit", "target"])[MEASUREMENTS].median().reset_index()


def measure_fields(images: ImageSet) -> Measured:
    """Measure the middle of up to 240 fields of view, taken from each specimen in turn."""
    by_specimen = bool(can_hold_out_specimens(images.manifest))
    rows = images.manifest.assign(
        unit=groups_at(images.manifest, "specimen" if by_specimen else "micrograph")
    )
    rows = usable_at(rows, "specimen") if by_specimen else rows
    rows = rows.sample(frac=1, random_state=0).drop_duplicates(["field", "target"])
    for keys in (["target", "unit"], ["target"]):
        rows = interleave(rows, keys)
    rows = rows[:_MAX_FIELDS].filter(["path", "target", "unit", "pixel_size"])
    rows[list(Morphology._fields)] = [measure(*measured_part(images, own)) for own in rows.index]
    if images.preparation.resample_to:
        rows["pixel_size"] = images.preparation.resample_to
    if in_micrometres := bool(rows["pixel_size"].notna().mean() >= 0.5):
        rows[LENGTHS] = rows[LENGTHS].mul(rows["pixel_size"], axis=0)
    return Measured(rows, in_micrometres, by_specimen)


def p_values(medians: pd.DataFrame, task: Task) -> pd.Series:
    """Return how often shuffled targets go as closely with any measurement as with each one.

    The statistic is the share of a measurement's ranks that the target explains: Kruskal and
    Wallis's for classes, Spearman's for a number or an order. Taking the greatest over the
    measurements allows for having tried several (Westfall and Young).
    """
    if task.numeric:  # a specimen counts once, even if each of its fields has a value of its own
        medians = medians.groupby("unit", as_index=False).median()
    values = medians[MEASUREMENTS]
    values = values.loc[:, values.nunique() > 1]
    # A specimen without some measurement takes the middle rank, and so speaks for no side.
    ranks = values.rank().pipe(lambda own: own - own.mean()).fillna(0).to_numpy()
    ranks = ranks / np.linalg.norm(ranks, axis=0)
    if task.numeric or task.ordered:
        design = rankdata(task.encode(medians["target"]))[:, None] - (len(medians) + 1) / 2
    else:
        design = pd.get_dummies(medians["target"]).to_numpy(float)
    design = design / np.linalg.norm(design, axis=0).clip(1e-9)
    shuffled = design.T @ ranks[_shuffles(medians["unit"])]
    greatest = np.square(shuffled).sum(axis=1).max(axis=1, initial=0)
    as_close = greatest[:, None] >= np.square(design.T @ ranks).sum(axis=0) - 1e-9
    found = pd.Series((as_close.sum(axis=0) + 1) / (_PERMUTATIONS + 1), values.columns)
    return found.reindex(MEASUREMENTS)


def middle(shape: tuple[int, ...], side: int) -> tuple[slice, ...]:
    """Return the central square of an image, or as much of it as there is."""
    return tuple(slice(start := max(length - side, 0) // 2, start + side) for length in shape[:2])


def _shuffles(units: pd.Series) -> np.ndarray:
    """Return orders of the rows in which a specimen's rows, one for each class, stay together."""
    rng, orders = np.random.default_rng(0), np.empty((_PERMUTATIONS, len(units)), int)
    blocks = list(units.groupby(units).indices.values())
    for size in sorted(set(map(len, blocks))):
        alike = np.array([rows for rows in blocks if len(rows) == size])
        swaps = rng.random((_PERMUTATIONS, len(alike))).argsort(axis=1)
        orders[:, alike] = rng.permuted(alike[swaps], axis=2)
    return orders


def measured_part(images: ImageSet, micrograph: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the grey pixels that are measured of a micrograph, and which of them are valid."""
    image = images.image(micrograph)
    part = middle(image.shape, _MAX_SIDE)
    return to_grey(image[part]), np.ascontiguousarray(images.valid(micrograph)[part])
