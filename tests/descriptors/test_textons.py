import numpy as np
import pytest
from scipy.signal import convolve2d
from sklearn.exceptions import NotFittedError

from benchmarks import descriptor_peers as peers
from texture_lightning.descriptors import Textons
from texture_lightning.descriptors.textons import schmid_filters
from texture_lightning.errors import InputError


@pytest.fixture(scope="module")
def fitted(texture):
    return Textons().fit(texture(3, 100, 120))


def test_the_filters_follow_schmids_formula():
    filters = schmid_filters()
    assert filters.shape == (13, 49, 49)
    np.testing.assert_allclose(filters.sum(axis=(1, 2)), 0, atol=1e-12)
    np.testing.assert_allclose(np.abs(filters).sum(axis=(1, 2)), 1)
    r = np.arange(25)
    profile = np.cos(np.pi * 2 * r / 6) * np.exp(-(r**2) / 72)
    assert np.corrcoef(filters[4, 24, 24:], profile)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("shape", [(49, 49), (81, 103), (340, 330)])
def test_it_matches_scipy_and_scikit_learn(fitted, texture, shape):
    tile = texture(*shape, seed=1)
    expected = peers.textons(tile, peers.kmeans_at(fitted.textons_), peers.schmid_scipy)
    np.testing.assert_allclose(fitted.transform([tile])[0], expected, atol=1e-4)


def test_the_textons_are_the_centres_of_the_training_pixels(fitted, texture):
    shares = fitted.transform(texture(3, 100, 120)).mean(axis=0)
    assert 0.02 < shares.min() < shares.max() < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_invariance_to_brightness_contrast_and_quarter_turns(fitted, texture, seed):
    tile = texture(90, 110, seed=seed) // 4
    first, *others = fitted.transform([tile, 3 * tile + 20, np.rot90(tile)])
    np.testing.assert_allclose(others, [first, first], atol=1e-3)


def test_the_dictionary_follows_seed_and_tiles_but_not_threads(fitted, texture, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    tiles = texture(3, 100, 120)
    np.testing.assert_array_equal(Textons().fit(tiles).textons_, fitted.textons_)
    assert not np.allclose(Textons(random_state=1).fit(tiles).textons_, fitted.textons_)
    assert Textons().fit(tiles[:2]).cache_key() != fitted.cache_key()


@pytest.mark.filterwarnings("error")
def test_flat_tiles_fall_in_one_bin():
    assert Textons().fit_transform(np.zeros((1, 50, 50), np.uint8)).max() == 1


def test_it_needs_tiles_to_learn_from(texture):
    with pytest.raises(NotFittedError):
        Textons().transform(texture(1, 50, 50))
    with pytest.raises(InputError, match="no tiles"):
        Textons().fit([])


def test_pooling_the_maps_gives_the_features():
    tiles = np.random.default_rng(1).integers(0, 256, (3, 70, 90), np.uint8)
    textons = Textons(textons=6).fit(tiles)
    assert textons.maps(tiles[0]).shape == (13, 22, 42)
    pooled = [textons.pool(textons.maps(tile)) for tile in tiles]
    np.testing.assert_array_equal(pooled, textons.transform(tiles))


def test_contrast_counts_only_without_standardising(texture):
    tile = texture(90, 110) // 4
    for standardize in (True, False):
        textons = Textons(standardize=standardize, scale_responses=False)
        dull, vivid = textons.fit_transform([tile, 3 * tile])
        assert (np.abs(dull - vivid).sum() < 0.01) == standardize


def test_unscaled_responses_are_the_convolutions(texture):
    tile = texture(60, 70)
    plain = Textons(standardize=False, scale_responses=False, frequency=2)
    expected = [convolve2d(tile, own, "valid") / 64 for own in schmid_filters(2)]
    np.testing.assert_allclose(plain.maps(tile), expected, atol=1e-5)
    assert not np.allclose(schmid_filters(2), schmid_filters())
