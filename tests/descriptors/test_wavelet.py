import numpy as np
import pytest

from benchmarks.descriptor_peers import wavelet_pywavelets
from texture_lightning.descriptors import Wavelet


@pytest.mark.parametrize("shape", [(80, 80), (97, 131), (1201, 901)])
@pytest.mark.parametrize("settings", [("db4", 3), ("haar", 2), ("bior2.2", 4)])
def test_it_matches_pywavelets(texture, shape, settings):
    tile = texture(*shape)
    expected = wavelet_pywavelets(tile, *settings)
    np.testing.assert_allclose(Wavelet(*settings).transform([tile])[0], expected, rtol=1e-10)


def test_rounding_error_has_no_entropy():
    stripes = np.tile(np.arange(64, dtype=np.uint8) ** 2, (64, 1))
    flat, striped = Wavelet().transform([np.full_like(stripes, 255), stripes]).reshape(2, 3, 3, 2)
    assert not flat.any()
    assert striped[:, 1].all() and not striped[:, [0, 2]].any()


@pytest.mark.parametrize("seed", range(3))
def test_contrast_scales_energy_and_leaves_entropy(texture, seed):
    tile = texture(60, 70, seed=seed) // 4
    plain, stronger = Wavelet().transform([tile, 3 * tile + 11]).reshape(2, 9, 2)
    np.testing.assert_allclose(stronger, plain * [9, 1])
