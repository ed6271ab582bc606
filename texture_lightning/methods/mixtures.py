"""Where each class lies in a micrograph, learned from the labels of whole images.

A classifier's own head reads means over whole tiles, and says little that is right of one place.
So a second, linear one is fitted to cells, each under its micrograph's label.
"""

from collections.abc import Callable

import cv2
import numpy as np
import pandas as pd

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.names import some_of
from texture_lightning.data.splitting.folds import ALWAYS_TRAINING, assign_folds
from texture_lightning.data.splitting.groups import groups_at, interleave
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.methods.arrays import Arrays

OUTSIDE = -1
MIN_SHARE = 0.1  # of a second class, in a micrograph that is called mixed
_FALSE_ALARMS = 0.1  # the share of held-out micrographs of one class that may be called mixed
_MIN_ODDS = 9  # by which a whole tile must prefer a second class to its micrograph's
_MIN_RIGHT = 2 / 3  # of held-out micrographs; below it, cells don't show the class
_MIN_RIGHT_IN_CLASS = 1 / 2  # lower, as a class has few
_SHRINKAGE = 10  # strong, since many a cell shows something else than its image's label
_MAX_TILES, _FOLDS = 1200, 3
_MAP_PIXELS_PER_TILE, _SMOOTHING = 24, 3


class CellHead(Arrays):
    """Linear discriminants of cells, and how much of other classes each class's images hold."""

    def fit(self, data: LabelledImages, cells_of: Callable[[np.ndarray], np.ndarray]) -> None:
        """Learn from training tiles. `cells_of` turns ids into (tiles, n, n, width) cells.

        It stays empty if the cells of held-out micrographs too often point to another class.
        """
        tiles, n_classes = _sample(data), data.task.n_outputs
        cells, labels = cells_of(tiles.index.to_numpy()), data.targets[tiles.index]
        level = "micrograph" if data.split.test_level == "tile" else data.split.test_level
        folds = assign_folds(tiles, level, _FOLDS, np.random.default_rng(data.seed))
        scores = np.zeros((*cells.shape[:3], n_classes), np.float32)
        for fold in np.unique(folds):
            held = folds == fold
            known = ~held | (fold == ALWAYS_TRAINING)
            self.values = _discriminants(cells[known], labels[known], n_classes)
            scores[held] = self.scores(cells[held])
        shares = tile_shares(data.images, tiles, scores)
        first = ~tiles["micrograph"].duplicated()
        owners, unseen = labels[first], folds[first] != ALWAYS_TRAINING
        usual = np.ones((n_classes, n_classes))
        # An image that is taken for another class says nothing of how pure its own class is.
        right = shares.argmax(axis=1) == owners
        tested = unseen | ~unseen.any()  # with none held out, the training images must do
        if unseen.any() and right[unseen].mean() < _MIN_RIGHT:
            self.values = {}
            return
        # Each other class is a chance of a false alarm. One that cells don't show raises none.
        quantile = 1 - _FALSE_ALARMS / (n_classes - 1)
        rates = pd.Series(right[tested]).groupby(owners[tested]).mean()
        for own in (shown := rates.index[rates >= _MIN_RIGHT_IN_CLASS]):
            pure = shares[right & (owners == own)]
            usual[own, shown] = np.quantile(pure[:, shown], quantile, axis=0)
        self.values = _discriminants(cells, labels, n_classes) | {"usual": usual}

    def scores(self, cells: np.ndarray) -> np.ndarray:
        """Turn (..., width) cells into (..., classes) scores."""
        return cells.astype(np.float32) @ self.values["weight"] + self.values["bias"]


def is_mixed(shares: np.ndarray, usual: np.ndarray | None = None) -> np.ndarray:
    """Mark the rows of (micrographs, classes) shares that hold an unusual amount of a second class.

    `usual` has a row of limits for each largest class.
    """
    largest = shares.argmax(axis=1)
    over = shares > (MIN_SHARE if usual is None else usual[largest].clip(MIN_SHARE))
    over[np.arange(len(shares)), largest] = False
    return np.asarray(over.any(axis=1))


def mixed_by_tiles(outputs: Outputs, images: ImageSet) -> np.ndarray:
    """Mark the micrographs in which enough whole tiles are clearly of a second class."""
    values, owners = outputs.values, images.table["micrograph"].to_numpy()
    log_odds = values if outputs.logits else np.log(values + 1e-9)
    main = outputs.by_micrograph(images.table).values.argmax(axis=1)[owners]
    one_hot = np.eye(values.shape[1])
    chosen = (log_odds + np.log(_MIN_ODDS) * one_hot[main]).argmax(axis=1)
    return is_mixed(tile_shares(images, images.table, one_hot[chosen][:, None, None]))


def mixed_note(table: pd.DataFrame) -> list[str]:
    """Name the rows of `predictions.csv` that are mixed."""
    paths = table["path"][table["mixed"].fillna(False)] if "mixed" in table else []
    note = f"Mixed, so one class doesn't describe all of the image: {some_of(paths)}."
    return [note] if len(paths) else []


def tile_shares(images: ImageSet, tiles: pd.DataFrame, scores: np.ndarray) -> np.ndarray:
    """Return each micrograph's area by class, from its `tiles`' (tiles, n, n, classes) scores."""
    corners, side = tiles[["top", "left"]].to_numpy(), images.preparation.tile_size or 0
    maps = (
        class_map(scores[own], corners[own], side, images.valid(micrograph))
        for micrograph, own in tiles.groupby("micrograph").indices.items()
    )
    return np.array([area_shares(own, scores.shape[3]) for own in maps])


def class_map(scores: np.ndarray, corners: np.ndarray, side: int, valid: np.ndarray) -> np.ndarray:
    """Lay tiles' (tiles, rows, columns, classes) scores on their image, smooth them, and decide.

    Returns:
        A small map of the image, with class indices, and `OUTSIDE` off the tiles and the specimen.
    """
    n, factor = _MAP_PIXELS_PER_TILE, _MAP_PIXELS_PER_TILE / side
    rows, columns = (max(1, round(length * factor)) for length in valid.shape)
    total = np.zeros((rows + n, columns + n, scores.shape[3]), np.float32)
    count = np.zeros(total.shape[:2], np.float32)
    down, across = ((2 * np.arange(n) + 1) * size // (2 * n) for size in scores.shape[1:3])
    for own, (top, left) in zip(scores, (corners * factor).round().astype(int), strict=True):
        total[top : top + n, left : left + n] += own[down][:, across]
        count[top : top + n, left : left + n] += 1
    total, count = total[:rows, :columns], count[:rows, :columns]
    centres = (
        (2 * np.arange(size) + 1) * length // (2 * size)
        for size, length in zip((rows, columns), valid.shape, strict=True)
    )
    shown = (count > 0) & valid[np.ix_(*centres)]
    shown = shown if shown.any() else count > 0
    mean = total * (shown / count.clip(1))[..., None]
    smooth = [cv2.GaussianBlur(own, (0, 0), _SMOOTHING) for own in np.moveaxis(mean, 2, 0)]
    return np.where(shown, np.argmax(smooth, axis=0), OUTSIDE)


def area_shares(classes: np.ndarray, n_classes: int) -> np.ndarray:
    """Return each class's share of a `class_map`."""
    counts = np.bincount(classes[classes != OUTSIDE], minlength=n_classes)
    return counts / counts.sum()


def _sample(data: LabelledImages) -> pd.DataFrame:
    """Choose training micrographs of each class, from its specimens in turn; return their tiles."""
    tiles = data.images.table.iloc[data.split.ids("train")]
    rows = tiles.drop_duplicates("micrograph").sample(frac=1, random_state=0)
    rows = interleave(rows, [rows["target"], groups_at(rows, "specimen")])
    sizes = rows["micrograph"].map(tiles["micrograph"].value_counts())
    room = _MAX_TILES // data.task.n_outputs
    chosen = rows["micrograph"][sizes.groupby(rows["target"]).cumsum() - sizes < room]
    tiles = tiles[tiles["micrograph"].isin(chosen)]
    return tiles.groupby("micrograph").head(_MAX_TILES)


def _discriminants(cells: np.ndarray, labels: np.ndarray, n_classes: int) -> dict[str, np.ndarray]:
    """Return the weights of shrunken linear discriminants, in which all classes are as likely."""
    tiles = cells.astype(np.float32)
    means = np.array([tiles[labels == own].mean(axis=(0, 1, 2)) for own in range(n_classes)])
    centre, rows = means.mean(axis=0), tiles.reshape(-1, tiles.shape[3])
    rows -= rows.mean(axis=0)
    covariance = (rows.T @ rows / len(rows)).astype(float)
    penalty = np.diag(_SHRINKAGE * covariance.diagonal() + 1e-8)
    weight = np.linalg.solve(covariance + penalty, (means - centre).T)
    bias = -(weight * (means + centre).T).sum(axis=0) / 2
    return {"weight": weight.astype(np.float32), "bias": bias.astype(np.float32)}
