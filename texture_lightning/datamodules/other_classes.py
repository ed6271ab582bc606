"""Material that a reference model should catch, beside the good material it knows."""

import numpy as np
import pandas as pd

from texture_lightning.checkpoint.card import ModelCard
from texture_lightning.data.names import normalize_name
from texture_lightning.data.splitting.record import recorded_micrographs


def with_good_named(manifest: pd.DataFrame, card: ModelCard) -> pd.DataFrame:
    """Give the reference's name to the good micrographs of a surveyed manifest.

    They are those without a class, and those of its class. If it had no labels, its class is
    whichever now holds its own images.
    """
    (name,), targets = card.task.class_names, manifest["target"].astype(str)
    own = manifest["digest"].isin(recorded_micrographs(card.split)["digest"])
    good = {"", *map(normalize_name, [name] if name else targets[own])}
    return manifest.assign(target=targets.mask(targets.map(normalize_name).isin(good), name))


def other_classes(manifest: pd.DataFrame, card: ModelCard) -> pd.DataFrame:
    """Return the micrographs that aren't good, as rows to add to a recorded split's test set."""
    others = manifest[manifest["target"] != card.task.class_names[0]]
    fields = np.max(card.split["micrographs"]["field"]) + 1 + pd.factorize(others["digest"])[0]
    # An image of an unknown specimen counts as a specimen of its own.
    specimens = others["specimen"].mask(others["specimen"] == "", others["path"])
    return others.assign(field=fields, specimen=specimens, parts=[["test"]] * len(others))
