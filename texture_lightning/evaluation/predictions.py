"""The prediction table, which every method writes and every score is read from."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import softmax

from texture_lightning.data.averaging import average_tiles
from texture_lightning.data.splitting.groups import Level, groups_at
from texture_lightning.data.task import Task
from texture_lightning.evaluation.map_scores import compare_with_masks

RUN_COLUMNS = ["method", "held_out", "split"]


@dataclass(frozen=True)
class Outputs:
    """What a method says of some tiles.

    Args:
        values: (tiles, outputs) probabilities or logits, the fractions of a map, or numbers on the
            modelled scale.
        logits: Whether `values` are logits. A micrograph's are the mean of its tiles' either way.
        margin: Half the width of a number's 95% prediction interval, on the modelled scale; one
            for all tiles, or one for each. For fractions, one for each tile and class.
        confusions: For maps of images with masks, (tiles, 1 + classes, classes) counts of pixels
            by label and by mapped class. The first label is for unlabelled pixels.
    """

    values: np.ndarray
    logits: bool = False
    margin: float | np.ndarray = np.nan
    confusions: np.ndarray = field(default_factory=lambda: np.empty(0))

    def by_micrograph(self, tiles: pd.DataFrame) -> "Outputs":
        """Return a row for each micrograph, given the table of the tiles that these are of."""
        margins = np.broadcast_to(self.margin, (len(tiles), *np.shape(self.margin)[1:]))
        margins = margins[~tiles["micrograph"].duplicated()]
        return Outputs(average_tiles(self.values, tiles), self.logits, margins)


def to_predictions(outputs: Outputs, task: Task) -> pd.DataFrame:
    """Return `prediction` with `p_<class>`, or with `low` and `high`, for each row of outputs.

    A map's prediction is its largest class, and each class has `fraction_`, `low_` and `high_`.
    """
    values = outputs.values.astype(float)
    if task.numeric:
        offsets = {"prediction": 0, "low": -outputs.margin, "high": outputs.margin}
        return pd.DataFrame({name: task.decode(values[:, 0] + by) for name, by in offsets.items()})
    if task.per_pixel:
        margin = outputs.margin if np.ndim(outputs.margin) == 2 else np.nan
        parts = {"fraction": values, "low": values - margin, "high": values + margin}
        tables = (pd.DataFrame(own.clip(0, 1), columns=task.columns(k)) for k, own in parts.items())
        largest = pd.Series(task.decode(values.argmax(axis=1)), name="prediction")
        return pd.concat([largest, *tables], axis=1)
    if task.reference:
        return pd.DataFrame({"novelty": values[:, 0], "unfamiliar": values[:, 0] > 1})
    probabilities = softmax(values, axis=1) if outputs.logits else values
    table = pd.DataFrame(probabilities, columns=task.probability_columns)
    table.insert(0, "prediction", task.decode(probabilities.argmax(axis=1)))
    return table


def prediction_table(
    tiles: pd.DataFrame,
    ids: np.ndarray,
    outputs: Outputs,
    task: Task,
    method: str,
    held_out: Level,
    split: str = "test",
    repeat: int = 0,
    fold: int = 0,
) -> pd.DataFrame:
    """Tabulate a method's outputs for the tiles `ids` of a tile table, and for their micrographs.

    Beyond the columns that are saved, `group` numbers the independent groups that intervals
    count, and `id` is the tile's id, or that of the micrograph's first tile.
    """
    # Tiles of one field aren't independent, even when they are held out one by one.
    groups = groups_at(tiles, "specimen" if held_out == "specimen" else "micrograph")
    rows = tiles.iloc[ids].assign(group=groups[ids], id=ids).astype({"tile": "Int64"})
    predicted = to_predictions(outputs, task)
    if task.per_pixel:  # a micrograph is its one tile
        found = compare_with_masks(outputs.confusions, task)
        predicted = predicted[["prediction", *task.columns("fraction")]].join(found)
        largest = task.decode(found[task.columns("true")].to_numpy().argmax(axis=1))
        rows = rows.assign(target=largest, tile=pd.NA).astype({"tile": "Int64"})
    elif held_out != "tile":
        # The margin is measured on whole micrographs, and would be too narrow for a tile.
        predicted = predicted.assign(low=np.nan, high=np.nan) if task.numeric else predicted
        means = to_predictions(outputs.by_micrograph(rows), task)
        whole = rows.drop_duplicates("micrograph").assign(tile=pd.NA).astype({"tile": "Int64"})
        rows, predicted = pd.concat([whole, rows]), pd.concat([means, predicted], ignore_index=True)
    rows = rows.reset_index(drop=True)
    run = {"method": method, "held_out": held_out, "split": split, "repeat": repeat, "fold": fold}
    labels = rows[["path", "tile", "specimen", "target"]]
    return pd.concat(
        [pd.DataFrame(run, rows.index), labels, predicted, rows[["group", "id"]]], axis=1
    )


def headline_unit(held_out: str) -> Level:
    """Return what the leading score counts."""
    return "tile" if held_out == "tile" else "micrograph"


def headline_rows(
    predictions: pd.DataFrame, task: Task, level: Level | None = None
) -> pd.DataFrame:
    """Return the rows behind one method's leading score, by default at its strictest level."""
    level = level or predictions["held_out"].iloc[0]
    return rows_of(predictions[predictions["held_out"] == level], headline_unit(level), task)


def first_repeat(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep one prediction of each micrograph or tile, so that counts are whole."""
    return rows[rows["repeat"] == rows["repeat"].min()]


def rows_of(predictions: pd.DataFrame, unit: Level, task: Task) -> pd.DataFrame:
    """Return one row for each tile, micrograph or single-target specimen, in each repeat."""
    if unit == "tile":
        return predictions[predictions["tile"].notna()]
    micrographs = predictions[predictions["tile"].isna()]
    if unit == "micrograph":
        return micrographs
    keys = ["repeat", "specimen"]
    if task.per_pixel:
        return micrographs.groupby(keys, sort=False).mean(numeric_only=True).reset_index()
    pure = micrographs[micrographs.groupby(keys)["target"].transform("nunique") == 1]
    first = pure.drop_duplicates(keys)[[*keys, "target", "group"]].reset_index(drop=True)
    return pd.concat([first, average_micrographs(pure, keys, task).reset_index(drop=True)], axis=1)


def average_micrographs(rows: pd.DataFrame, keys: list[str], task: Task) -> pd.DataFrame:
    """Return a prediction for each group of `keys`, from mean probabilities or modelled values."""
    if task.numeric:
        values = pd.DataFrame(task.encode(rows["prediction"]), index=rows.index)
    else:
        values = rows[task.probability_columns]
    means = values.groupby([rows[key] for key in keys], sort=False).mean()
    return to_predictions(Outputs(means.to_numpy()), task).set_index(means.index)
