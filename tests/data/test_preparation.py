import numpy as np
import pytest

from texture_lightning.data.preparation import Preparation
from texture_lightning.data.tiling import fitting_tile_size
from texture_lightning.errors import InputError


def test_the_papers_tilings():
    assert len(Preparation(tile_size=80, tiling="grid").corners(816, 1079)) == 130
    centre = Preparation(tile_size=224, tiling="centre").corners(484, 645)
    assert centre == [(18, 98), (18, 322), (242, 98), (242, 322)]


@pytest.mark.parametrize("seed", range(20))
def test_every_image_gives_whole_tiles_that_never_overlap(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(1, 256, rng.integers(1, 100, 2), np.uint8)
    preparation = Preparation(tile_size=32, tiling=("grid", "centre")[seed % 2])
    uses = np.zeros(image.shape)
    for top, left in preparation.corners(*image.shape):
        tile = preparation.tile(image, top, left)
        assert tile.shape == (32, 32, 1)
        assert tile.min() > 0
        uses[top : top + 32, left : left + 32] += 1
    assert uses.max() == 1


def test_resampling_brings_two_magnifications_to_one_picture():
    scene = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
    preparation = Preparation(resample_to=0.2)
    magnified = scene.repeat(4, axis=0).repeat(4, axis=1)
    assert np.array_equal(preparation.image(magnified, 0.05), preparation.image(scene, 0.2))


def test_a_scale_in_the_wrong_unit_is_refused_before_memory_is_spent():
    with pytest.raises(InputError, match="micrometres"):
        Preparation(resample_to=0.1).image(np.zeros((500, 500), np.uint8), 100)


def test_a_colour_model_takes_grey_images_and_the_reverse():
    grey, colour = np.zeros((32, 32), np.uint8), np.zeros((32, 32, 3), np.uint8)
    for keep, image in ((True, grey), (False, colour)):
        preparation = Preparation(colour=keep, tile_size=32, equalize=True)
        assert preparation.tile(preparation.image(image, 1), 0, 0).shape[2] == (3 if keep else 1)


@pytest.mark.parametrize(
    ("shape", "side"), [((224, 224), 224), ((200, 200), 196), ((768, 1024), 252), ((64, 96), 64)]
)
def test_the_automatic_tile_size(shape, side):
    assert fitting_tile_size(np.array([shape]), "grid") == side
