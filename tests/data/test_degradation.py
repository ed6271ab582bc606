import cv2
import numpy as np
import pytest

from texture_lightning.data.degradation import (
    IMAGING_CHANGES,
    MAX_ZOOM,
    change_imaging,
    training_view,
    zoomed,
)

SHAPES = [(48, 48), (48, 48, 1), (17, 40, 3), (1, 1, 1)]


def speckle(shape, seed=0):
    return np.random.default_rng(seed).integers(60, 200, shape, np.uint8)


def disc(radius, side=96):
    image = np.full((side, side), 40, np.uint8)
    return cv2.circle(image, (side // 2, side // 2), radius, 220, -1)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_view_keeps_the_shape_and_leaves_the_tile_alone(shape):
    tile = speckle(shape)
    for seed in range(20):
        view = training_view(tile, seed).pixels
        assert (view.shape, view.dtype) == (shape, np.uint8)
    assert np.array_equal(tile, speckle(shape))


def test_a_view_follows_from_the_pixels_and_the_seed():
    image = speckle((64, 64))
    tile = image[8:40, 8:40]
    assert np.array_equal(training_view(tile).pixels, training_view(tile.copy()).pixels)
    assert training_view(tile).zoom != training_view(tile, seed=1).zoom
    assert training_view(tile).zoom != training_view(image[:32, :32]).zoom


def test_a_view_is_magnified_by_the_zoom_that_it_states():
    views = [training_view(disc(20), seed) for seed in range(60)]
    for pixels, zoom in views:
        middle = (np.median(pixels[44:52, 44:52]) + np.median(pixels[:4])) / 2
        assert np.sqrt((pixels > middle).sum() / np.pi) == pytest.approx(20 * zoom, rel=0.08)
    zooms = [view.zoom for view in views]
    assert 1 / MAX_ZOOM <= min(zooms) < 0.75
    assert 1.35 < max(zooms) <= MAX_ZOOM


def test_zooming_out_fills_the_frame_with_texture():
    assert zoomed(speckle((48, 48)), 0.6).min() >= 60


@pytest.mark.parametrize("name", IMAGING_CHANGES)
def test_each_change_is_repeatable_and_keeps_the_scene(name):
    for shape in SHAPES:
        changed = change_imaging(speckle(shape), name)
        assert (changed.shape, changed.dtype) == (shape, np.uint8)
        assert np.array_equal(changed, change_imaging(speckle(shape), name))
    scene = disc(30) // 2 + speckle((96, 96)) // 4
    changed = change_imaging(scene, name)
    assert np.abs(changed - scene.astype(int)).mean() > 2
    assert np.corrcoef(changed.ravel(), scene.ravel())[0, 1] > 0.85
    assert changed.mean() == pytest.approx(scene.mean(), abs=2)


@pytest.mark.parametrize("name", IMAGING_CHANGES)
def test_a_grey_picture_stored_as_colour_stays_grey(name):
    changed = change_imaging(speckle((32, 32, 1)).repeat(3, axis=2), name)
    assert not np.ptp(changed, axis=2).any()
