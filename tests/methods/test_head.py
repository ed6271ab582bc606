import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

from tests.tables import specimens_by_class, tile_table
from texture_lightning.data.task import Task
from texture_lightning.methods import network
from texture_lightning.methods.head import Head
from texture_lightning.methods.network import head_rows

CLASSES = Task(("c0", "c1", "c2"))


def outputs(head, features):
    return head(torch.from_numpy(features)).detach().numpy()


def specimen_features(tiles, signal, rng):
    """Each specimen has a look of its own that is as strong as its target's."""
    looks = pd.factorize(tiles["specimen"])[0]
    own = rng.normal(size=(looks.max() + 1, 30))[looks]
    return (signal + own + 0.3 * rng.normal(size=own.shape)).astype(np.float32)


def test_confidence_matches_accuracy_on_new_specimens():
    rng, gaps = np.random.default_rng(0), []
    train, test = specimens_by_class([5] * 3), specimens_by_class([60] * 3, micrographs=1)
    for _ in range(10):
        centres, head = 0.35 * rng.normal(size=(3, 30)), Head(30, CLASSES)
        known, new = (
            specimen_features(t, centres[CLASSES.encode(t["target"])], rng) for t in (train, test)
        )
        assert head.solve(known, train, "specimen", "balanced") == "specimen"
        belief = softmax(outputs(head, new), axis=1)
        gaps.append(
            belief.max(axis=1).mean() - (belief.argmax(1) == CLASSES.encode(test["target"])).mean()
        )
    assert abs(np.mean(gaps)) < 0.1


def test_prediction_intervals_cover_new_specimens():
    rng, covered = np.random.default_rng(0), []
    for _ in range(10):
        slope, head = rng.normal(size=30), Head(30, Task())
        train, test = (
            tile_table([(value, str(value)) for value in rng.normal(size=n) for _ in range(3)])
            for n in (10, 50)
        )
        known, new = (
            specimen_features(t, np.outer(t["target"], slope), rng) for t in (train, test)
        )
        head.solve(known, train, "specimen", "none")
        covered.append(
            (np.abs(outputs(head, new)[:, 0] - test["target"]) <= head.margin.item()).mean()
        )
    assert np.mean(covered) >= 0.85


def test_too_many_tiles_are_averaged_within_their_micrographs(monkeypatch):
    monkeypatch.setattr(network, "_MAX_ROWS", 6)
    rows = head_rows(tile_table([("x", "")] * 3, tiles=4), "micrograph")
    assert list(rows) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
