import numpy as np
import pytest
from scipy import ndimage
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """The references' small products crawl when BLAS threads wait for a busy core."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(scope="session")
def texture():
    """Make seeded, slightly blurred noise that spans the grey range."""

    def make(*shape, seed=0, blur=1.0):
        noise = np.random.default_rng(seed).standard_normal(shape)
        smooth = ndimage.gaussian_filter(noise, blur, axes=(-2, -1))
        return (128 + 50 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)

    return make
