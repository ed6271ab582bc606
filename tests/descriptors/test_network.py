import numpy as np
import pytest
import timm
import torch
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.generated import texture
from texture_lightning.descriptors import NetworkFeatures
from texture_lightning.errors import InputError

LABELS = np.arange(12) % 2
TILES = np.stack(
    [texture(kind, (48, 64), np.random.default_rng(n)) for n, kind in enumerate(LABELS)]
)


def features(**options):
    return NetworkFeatures("test_resnet", **{"weights": "random", "precision": "32-true"} | options)


@pytest.mark.parametrize("pooling", ["last", "multi-depth", "bilinear", "radam"])
def test_rows_are_named_and_independent_of_batch_and_bit_depth(pooling):
    descriptor = features(pooling=pooling)
    rows = descriptor.transform(TILES)
    assert rows.shape == (12, len(descriptor.get_feature_names_out()))
    deep = TILES[3].astype(np.uint16) * 257
    np.testing.assert_allclose(descriptor.transform([deep]), rows[3:4], atol=1e-4)


def test_it_works_in_a_grid_search():
    pipeline = make_pipeline(features(), StandardScaler(), RidgeClassifier())
    grid = {"networkfeatures__pooling": ["last", "multi-depth"]}
    assert GridSearchCV(pipeline, grid, cv=2).fit(TILES, LABELS).best_score_ == 1


def test_the_cache_key_follows_the_content_of_a_weights_file(tmp_path):
    keys = set()
    for _ in range(2):
        torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "weights.pt")
        keys.add(features(weights=str(tmp_path / "weights.pt")).cache_key())
    assert len(keys) == 2


def test_a_learned_pooling_is_refused():
    with pytest.raises(InputError, match="encoding"):
        features(pooling="encoding").transform(TILES)
