"""How far a micrograph lies from known ones, and where.

There are two measures. `overall` is the mean distance from its cells, and from its tiles, to the
nearest known ones. `local` is the peak of a map that is high where cells are unlike both the known
ones and the rest of their own micrograph. Each has a limit, and novelty is the greater of the two
ratios to them.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from texture_lightning.data.splitting.folds import inner_folds
from texture_lightning.data.splitting.groups import Level, groups_at, interleave
from texture_lightning.evaluation.linear_head import feature_scale
from texture_lightning.evaluation.similarity import unit_vectors
from texture_lightning.methods.arrays import Arrays
from texture_lightning.methods.cells import Cells
from texture_lightning.parallel import spans

FALSE_ALARMS = 0.05
# These bound a checkpoint's growth, and the time and memory of fitting and of each micrograph.
_KNOWN_CELLS, _KNOWN_TILES, _OWN_CELLS, _CELLS_AT_ONCE = 2048, 1024, 256, 4096
_MAX_TILES, _MIN_MICROGRAPHS, _MAX_MICROGRAPHS = 3000, 60, 600
_ELSEWHERE = 2.5  # in cells


class Finding(NamedTuple):
    """A micrograph's novelty, and a coarse map of where it differs. In both, 1 is the limit."""

    novelty: float
    map: np.ndarray | None = None


class Novelty(Arrays):
    """A sample of known cells and tiles, and the limits that few held-out micrographs pass."""

    def fit(
        self,
        micrographs: Sequence[Cells],
        groups: np.ndarray,
        false_alarms: float = FALSE_ALARMS,
        by_angle: bool = True,
    ) -> None:
        """Keep a sample of these micrographs, and set the limits with each group left out of it.

        Args:
            micrographs: The known ones.
            groups: The specimen or field of each, as a number.
            false_alarms: The share of a new group's micrographs that may pass a limit.
            by_angle: Compare directions only, as suits a network's activations.
        """
        cells, cell_groups = _sample([own.vectors for own in micrographs], groups, _KNOWN_CELLS)
        tiles, tile_groups = _sample([m.tile_vectors for m in micrographs], groups, _KNOWN_TILES)
        centre = cells.mean(axis=0)
        self.values = {
            "centre": 0 * centre if by_angle else centre,
            "scale": feature_scale(cells),
            "by_angle": by_angle,
        }
        self.values["tiles"] = self._scaled(tiles).astype(np.float16)
        has_grid = any(len(own.vectors) != len(own.tile_vectors) for own in micrographs)
        self.values["cells"] = self._scaled(cells).astype(np.float16) if has_grid else None
        known = self._known()
        cell_groups = cell_groups if has_grid else tile_groups
        measures = [
            self._measure(own, known, (cell_groups == group, tile_groups == group))[0]
            for own, group in zip(micrographs, groups, strict=True)
            if (cell_groups != group).any() and (tile_groups != group).any()
        ]
        self.values["limits"], self.values["false_alarms"] = joint_limits(
            np.reshape(measures, (-1, 2)), false_alarms
        )

    def find(self, micrographs: Iterable[Cells]) -> list[Finding]:
        """Compare new micrographs with the known ones. None depends on the others."""
        known, limits, findings = self._known(), self.values["limits"], []
        for cells in micrographs:
            measures, local = self._measure(cells, known)
            findings.append(Finding(float((measures / limits).max()), local / limits[1]))
        return findings

    def find_as_format_1(self, means: np.ndarray) -> list[Finding]:
        """Apply a format-1 checkpoint's Mahalanobis distance to micrographs' mean features."""
        old = self.values
        offsets = (means - old["offset"]) / old["scale"] - old["centre"]
        distances = np.square(offsets).sum(axis=1) - np.square(offsets @ old["axes"].T).sum(axis=1)
        return [Finding(ratio) for ratio in distances / max(old["limit"], 1e-30)]

    def _known(self) -> tuple[np.ndarray, np.ndarray]:
        tiles, cells = self.values["tiles"].astype(np.float32), self.values["cells"]
        return tiles if cells is None else cells.astype(np.float32), tiles

    def _scaled(self, vectors: np.ndarray) -> np.ndarray:
        centre, scale = self.values["centre"], self.values["scale"]
        if self.values["by_angle"]:
            return unit_vectors(vectors, centre, scale)
        return (vectors - centre) / scale / np.float32(np.sqrt(vectors.shape[1]))

    def _measure(
        self, cells: Cells, known: Sequence[np.ndarray], hidden: Sequence = (None, None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the overall and the local measure, and the latter's map."""
        vectors = self._scaled(cells.vectors)
        from_known = _nearest(vectors, known[0], hidden[0])
        from_tiles = _nearest(self._scaled(cells.tile_vectors), known[1], hidden[1])
        others = np.random.default_rng(0).permutation(len(vectors))[:_OWN_CELLS]
        close = cdist(cells.places, cells.places[others]) <= _ELSEWHERE
        from_rest = _nearest(vectors, vectors[others], close)
        local, drawn = cells.smooth(from_known + np.where(close.all(axis=1), from_known, from_rest))
        # Half of the usual level is subtracted, since `overall` answers for it too.
        usual = np.median(local) / 2
        return np.array([from_known.mean() + from_tiles.mean(), local.max() - usual]), drawn - usual


def known_sample(tiles: pd.DataFrame, level: Level) -> tuple[np.ndarray, np.ndarray, Level]:
    """Choose the micrographs that novelty is learned from, taking each group's in turn.

    Args:
        tiles: The rows of a tile table that may be learned from.
        level: What the limits should hold for.

    Returns:
        Their ascending tile ids, each micrograph's group, and the level that the groups allow.
    """
    rows = tiles.drop_duplicates("micrograph").set_index("micrograph")
    _, level = inner_folds(rows.reset_index(), "micrograph" if level == "tile" else level)
    rows = rows.assign(group=groups_at(rows, level), tiles=tiles["micrograph"].value_counts())
    rows = interleave(rows.sample(frac=1, random_state=0), "group")
    count = np.clip(
        (rows["tiles"].cumsum() <= _MAX_TILES).sum(), _MIN_MICROGRAPHS, _MAX_MICROGRAPHS
    )
    rows = rows.iloc[:count].sort_index()
    ids = tiles.index[tiles["micrograph"].isin(rows.index)]
    return ids.to_numpy(), rows["group"].to_numpy(), level


def joint_limits(measures: np.ndarray, false_alarms: float) -> tuple[np.ndarray, float]:
    """Set a limit for each column of held-out `measures`, all at one rank.

    Returns:
        The limits, and the share of new rows that should pass any: at most `false_alarms`, unless
        the rows are too few to promise that. Without rows, the limits are infinite.
    """
    if not len(measures):
        return np.full(measures.shape[1], np.inf), 0.0
    ranks = measures.argsort(axis=0).argsort(axis=0).max(axis=1)
    # A new row is as likely as any of these to be at or above a rank.
    shares = np.bincount(ranks)[::-1].cumsum()[::-1] / (len(ranks) + 1)
    rank = min(int((shares > false_alarms).sum()), len(ranks) - 1)
    return np.sort(measures, axis=0)[rank].clip(1e-9), float(shares[rank])


def _sample(
    vectors: Sequence[np.ndarray], groups: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw `count` rows from micrographs' `vectors`, and give the group of each."""
    owners = groups.repeat([len(own) for own in vectors])
    chosen = np.random.default_rng(0).permutation(len(owners))[:count]
    return np.concatenate(vectors)[chosen], owners[chosen]


def _nearest(vectors: np.ndarray, known: np.ndarray, hidden: np.ndarray | None) -> np.ndarray:
    """Return each vector's squared distance to the nearest known one not `hidden` from it."""
    halves, closest = np.einsum("ij,ij->i", known, known) / 2, []
    for span in spans(len(vectors), _CELLS_AT_ONCE):
        closeness = vectors[span] @ known.T - halves
        if hidden is not None:
            closeness[np.broadcast_to(hidden, (len(vectors), len(known)))[span]] = -np.inf
        closest.append(closeness.max(axis=1))
    return (np.einsum("ij,ij->i", vectors, vectors) - 2 * np.concatenate(closest)).clip(0)
