import numpy as np
import pytest

from tests.data.scenes import outside_circle
from texture_lightning.data.tiling import fitting_tile_size, place_tiles, valid_shares


def covered(shape, corners, size):
    seen = np.zeros(shape, bool)
    for top, left in corners:
        assert seen[top : top + size, left : left + size].shape == tuple(np.minimum(shape, size))
        seen[top : top + size, left : left + size] = True
    return seen


@pytest.mark.parametrize("seed", range(20))
def test_a_cover_reaches_all_but_a_sliver_with_the_fewest_tiles(seed):
    shape = tuple(np.random.default_rng(seed).integers(1, 400, 2))
    corners = place_tiles(shape, 64, "cover")
    assert covered(shape, corners, 64)[1:-1, 1:-1].all()
    assert len(corners) <= np.ceil(np.divide(shape, 64)).prod()


@pytest.mark.parametrize("seed", range(20))
def test_any_valid_area_gets_tiles_that_show_some_of_it(seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(8, 200, 2))
    valid = ~outside_circle(shape, random.integers(2, 150)) & (random.random(shape) > seed % 2 / 20)
    for tiling in ("cover", "grid", "centre"):
        corners = place_tiles(shape, 32, tiling, valid)
        assert covered(shape, corners, 32).any()
        assert valid_shares(valid, corners, 32).min() > 0


def test_tiles_go_around_what_is_left_out():
    boxed = np.ones((484, 645), bool)
    boxed[-60:, -150:] = False
    for valid, least in ((boxed, 0.99), (~outside_circle(boxed.shape, 240), 0.8)):
        corners = place_tiles(valid.shape, 168, "cover", valid)
        assert valid_shares(valid, corners, 168).min() == 1
        assert covered(valid.shape, corners, 168)[valid].mean() >= least
        assert len(corners) <= 13


def test_a_grid_keeps_its_places_and_drops_tiles_that_are_mostly_left_out():
    valid = np.ones((64, 100), bool)
    valid[:, :20] = valid[:2] = False
    assert place_tiles(valid.shape, 32, "grid", valid) == [(0, 32), (0, 64), (32, 32), (32, 64)]


@pytest.mark.parametrize(
    ("shape", "side"), [((224, 224), 224), ((200, 200), 196), ((484, 645), 168), ((64, 96), 64)]
)
def test_a_cover_gets_the_size_that_tiles_the_fewest_pixels(shape, side):
    assert fitting_tile_size(np.array([shape]), "cover") == side
