import math

import numpy as np
import pytest
from skimage.feature import local_binary_pattern

from texture_lightning.descriptors import LBP


@pytest.mark.parametrize("shape", [(23, 40), (1100, 500)])
def test_the_default_is_exact_even_at_ties(shape):
    tile = np.random.default_rng(0).integers(100, 104, shape, np.uint8)

    def rise(down, right):
        return (np.roll(tile, (-down, -right), (0, 1)).astype(int) - tile)[1:-1, 1:-1]

    moves = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]
    # Each rise is a positive multiple of this whole-number combination, so a tie gives 0.
    bits = np.array([rise(y, x) + (2**0.5 - 1) * (rise(y, 0) + rise(0, x)) >= 0 for y, x in moves])
    is_uniform = (bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2
    codes = np.where(is_uniform, bits.sum(axis=0), 9).ravel()
    found = LBP(rotation_invariant=True).transform([tile])[0]
    np.testing.assert_array_equal(found, np.bincount(codes, minlength=10) / len(codes))


@pytest.mark.parametrize("invariant", [False, True])
@pytest.mark.parametrize(("radius", "neighbours"), [(1, 8), (1, 4), (1.5, 12), (2, 16), (3, 24)])
def test_it_matches_scikit_image(radius, neighbours, invariant):
    # No two pixels are equal, since scikit-image decides ties by rounding error.
    tile = np.random.default_rng(1).permutation(252).astype(np.uint8).reshape(14, 18)
    inner = slice(math.ceil(radius), -math.ceil(radius))
    method = "uniform" if invariant else "nri_uniform"
    codes = local_binary_pattern(tile, neighbours, radius, method)[inner, inner].astype(int).ravel()
    found = LBP(radius, neighbours, invariant).transform([tile])[0]
    np.testing.assert_allclose(found, np.bincount(codes, minlength=len(found)) / len(codes))


@pytest.mark.parametrize("radius", [1, 2.5])
def test_every_bit_is_set_in_a_flat_area(radius):
    lbp = LBP(radius)
    shares = lbp.transform(np.arange(256, dtype=np.uint8).repeat(49).reshape(-1, 7, 7))
    assert (shares[:, list(lbp.get_feature_names_out()).index("lbp_ones8")] == 1).all()


@pytest.mark.parametrize("seed", range(3))
def test_invariance_to_brightness_contrast_and_quarter_turns(texture, seed):
    tile = texture(30, 41, seed=seed) // 8
    np.testing.assert_array_equal(*LBP().transform([tile, 3 * tile + 50]))
    np.testing.assert_array_equal(*LBP(2, 16, True).transform([tile, np.rot90(tile)]))
