import numpy as np
import pytest
from scipy import signal
from skimage.filters import gabor_kernel

from benchmarks.descriptor_peers import gabor_opencv
from texture_lightning.descriptors import Gabor
from texture_lightning.descriptors.gabor import gabor_filters, gaussian_widths


def test_the_widths_match_the_check_values():
    assert gaussian_widths(0.4, 2, 6) == pytest.approx((1.405430, 1.854435), abs=1e-6)


def test_a_filter_matches_scikit_images():
    found = gabor_filters(4, 6, 0.05, 0.4)[1].filters[1]
    # scikit-image's angles run clockwise, and its kernel has unit area and a mean.
    wide = gabor_kernel(0.2, -np.pi / 6, sigma_x=2.810860, sigma_y=3.708870, n_stds=6)
    row, column = np.array(wide.shape) // 2
    expected = 2 * wide[row - 12 : row + 13, column - 12 : column + 13]
    np.testing.assert_allclose(found, expected - expected.mean(), atol=1e-7)


@pytest.mark.parametrize("shape", [(80, 80), (8, 56), (17, 95), (330, 245)])
def test_it_matches_opencv(texture, shape):
    tile = texture(*shape)
    np.testing.assert_allclose(Gabor().transform([tile])[0], gabor_opencv(tile), rtol=1e-4)


@pytest.mark.parametrize("shape", [(20, 25), (24, 32)])
def test_other_settings_match_direct_convolution(texture, shape):
    tile, expected = texture(*shape), []
    for bank in gabor_filters(2, 3, 0.15, 0.3):
        for weights in bank.filters:
            magnitude = np.abs(signal.convolve2d(tile, weights, "same", "symm"))
            expected += [magnitude.mean(), magnitude.std()]
    np.testing.assert_allclose(Gabor(2, 3, 0.15, 0.3).transform([tile])[0], expected, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_quarter_turn_shifts_the_angles_and_brightness_does_nothing(texture, seed):
    tile = texture(40, 52, seed=seed) // 2
    plain, brighter, turned = (
        Gabor().transform([tile, tile + 70, np.rot90(tile)]).reshape(3, 4, 6, 2)
    )
    np.testing.assert_allclose(brighter, plain, rtol=1e-5)
    np.testing.assert_allclose(turned, np.roll(plain, 3, axis=1), rtol=1e-4)


def test_a_flat_tile_has_no_response():
    assert not Gabor().transform(np.full((1, 30, 30), 200, np.uint8)).any()


def test_the_maps_are_what_the_features_sum_up():
    tile = np.random.default_rng(1).integers(0, 256, (50, 70), np.uint8)
    maps = Gabor().maps(tile)
    moments = np.c_[maps.mean(axis=(1, 2)), maps.std(axis=(1, 2))].ravel()
    np.testing.assert_allclose(Gabor().transform([tile])[0], moments, rtol=1e-3)
