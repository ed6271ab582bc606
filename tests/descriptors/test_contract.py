"""What every classical descriptor promises."""

import doctest
import sys

import numpy as np
import pytest
import yaml
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from texture_lightning import descriptors
from texture_lightning.descriptors import SHORT_NAMES, by_name
from texture_lightning.errors import InputError

# The number of features and the shortest side of a tile.
EXPECTED = {
    "glcm": (4, 2),
    "lbp": (59, 3),
    "textons": (20, 49),
    "gabor": (48, 1),
    "wavelet": (18, 8),
    "tourist": (48, 2),
    "signature": (180, 8),
    "topology": (49, 1),
    "grey": (2, 1),
}


@pytest.fixture(scope="module")
def tiles(texture):
    stack = texture(4, 56, 67)
    stack.flags.writeable = False
    return stack


@pytest.fixture(scope="module", params=[name for name in SHORT_NAMES if name != "network"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def descriptor(name, tiles):
    return by_name(name).fit(tiles) if by_name(name).learns else by_name(name)


def test_columns_have_distinct_names(name, descriptor, tiles):
    width, names = EXPECTED[name][0], descriptor.get_feature_names_out()
    features = descriptor.transform(tiles)
    assert (features.shape, features.dtype) == ((len(tiles), width), np.float64)
    assert len(set(names)) == len(names) == width
    assert all(column.startswith(f"{name}_") for column in names)
    assert descriptor.transform([]).shape == descriptor.transform(tiles[:0]).shape == (0, width)


def test_a_tile_does_not_depend_on_its_neighbours(descriptor, tiles):
    mixed = [
        np.full_like(tiles[0], 9),
        *tiles,
        tiles[0].T,
        tiles[1] * np.uint16(257),
        tiles[2, ::-1],
    ]
    alone = np.concatenate([descriptor.transform([tile]) for tile in mixed])
    np.testing.assert_allclose(descriptor.transform(mixed), alone, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("shape", [(24, 64, 64), (1, 330, 420)])
def test_thread_count_changes_nothing(descriptor, texture, monkeypatch, shape):
    results = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(descriptor.transform(texture(*shape)))
    np.testing.assert_allclose(*results, rtol=1e-12)


def test_every_depth_of_a_scene_gives_the_same_features(descriptor, tiles):
    scene = tiles[0]
    wide = scene.astype(np.uint16)
    copies = [wide, wide * 257, wide << 8, wide << 4, np.rint(scene / 255 * 4095).astype(np.uint16)]
    copies += [scene / 255, (scene / 255).astype(np.float32), scene.astype(float), scene.tolist()]
    for copy in copies:
        np.testing.assert_array_equal(descriptor.transform([copy]), descriptor.transform([scene]))


def test_degenerate_tiles_give_finite_features(name, descriptor, tiles):
    side = EXPECTED[name][1]
    flat = [np.full((50, 50), level, np.uint8) for level in (0, 77, 255)]
    speck = np.pad(np.uint8([[255]]), 25)
    others = [speck, tiles[0] > 128, tiles[0, :side, :side], tiles[0, :side], tiles[0, :, :side]]
    assert np.isfinite(descriptor.transform(flat + others)).all()


def test_a_small_tile_is_refused_with_the_minimum_size(name, descriptor, tiles):
    side = EXPECTED[name][1]
    with pytest.raises(InputError, match=f"at least {side}x{side}"):
        descriptor.transform(tiles[:, : side - 1])


def test_settings_survive_yaml_and_clone(name, descriptor, tiles):
    settings = yaml.safe_load(yaml.safe_dump(descriptor.get_params()))
    rebuilt = clone(getattr(descriptors, SHORT_NAMES[name])(**settings)).fit(tiles)
    assert rebuilt.cache_key() == descriptor.cache_key()
    np.testing.assert_array_equal(rebuilt.transform(tiles), descriptor.transform(tiles))


def test_it_works_in_a_grid_search(name, texture):
    tiles = np.concatenate([texture(4, 64, 64, blur=0.5), texture(4, 64, 64, blur=3) // 2])
    pipeline = make_pipeline(by_name(name), StandardScaler(), KNeighborsClassifier())
    search = GridSearchCV(pipeline, {"kneighborsclassifier__n_neighbors": [1]}, cv=2, refit=False)
    assert search.fit(tiles, [0] * 4 + [1] * 4).best_score_ == 1


def test_a_pipeline_needs_no_fit_unless_it_learns(descriptor, tiles):
    assert make_pipeline(descriptor).transform(tiles).shape[0] == len(tiles)
    assert descriptor.learns == isinstance(descriptor, descriptors.Textons)


def test_the_docstring_example_holds(descriptor):
    outcome = doctest.testmod(sys.modules[type(descriptor).__module__])
    assert outcome.attempted and not outcome.failed
