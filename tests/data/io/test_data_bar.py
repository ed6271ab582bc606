import cv2
import numpy as np
import pytest

from tests.data.io.reading import micrograph_from_array
from tests.data.scenes import as_jpeg, lettered_bar, noisy, texture, voronoi


def bar_rows(*parts):
    return micrograph_from_array(np.vstack(parts)).bar_rows


@pytest.mark.parametrize("quality", [None, 90, 70])
@pytest.mark.parametrize("framed", [False, True])
@pytest.mark.parametrize("background", [0, 60, 128, 200, 255])
def test_bars_of_any_shade_are_cut_exactly(background, framed, quality):
    random = np.random.default_rng(background)
    for seed in range(6):
        height, width, rows = random.integers((240, 320, 24), (400, 640, 70)).tolist()
        bar = lettered_bar(width, rows, background, framed)
        image = np.vstack([texture(seed, height, width), bar])
        assert bar_rows(as_jpeg(image, quality) if quality else image) == rows


def test_a_bar_with_only_a_scale_line_is_cut():
    bar = np.zeros((30, 320), np.uint8)
    bar[14:17, 220:290] = 255
    assert bar_rows(texture(0), bar) == 30


def test_a_sliver_of_picture_under_the_bar_goes_with_it():
    bar = lettered_bar(320, background=255, framed=True)
    assert bar_rows(texture(0), bar, texture(1)[:2]) == 38


@pytest.mark.parametrize(
    "picture",
    [texture(0) // 16, np.where(texture(0) > 150, texture(0), 0), voronoi(0, side=320)],
    ids=["dim", "mostly black", "drawing"],
)
def test_a_black_bar_is_found_under_a_difficult_picture(picture):
    assert bar_rows(picture, lettered_bar(320)) == 36


@pytest.mark.parametrize("level", [0, 255])
def test_a_bar_is_found_under_a_blank_edge_of_its_own_shade(level):
    picture = texture(0)
    edge = np.linspace(205, 235, 320)
    picture[np.arange(240)[:, None] > edge] = level
    assert 36 <= bar_rows(picture, lettered_bar(320, background=level)) <= 42


def test_a_framed_bar_is_found_under_a_blank_picture():
    assert bar_rows(np.zeros((240, 320), np.uint8), lettered_bar(320, framed=True)) == 36


@pytest.mark.parametrize("level", [0, 12, 255])
@pytest.mark.parametrize("noise", [0, 4])
@pytest.mark.parametrize("waviness", [0, 8])
def test_a_specimens_edge_is_kept(level, noise, waviness):
    for seed in range(5):
        mount = np.full((240, 320), level, np.uint8)
        for x, y in np.random.default_rng(seed).integers((0, 200), (320, 240), (4, 2)).tolist():
            cv2.circle(mount, (x, y), 2, 140, -1)  # dust
        edge = 200 + waviness * np.sin(np.arange(320) / 30 + seed)
        image = np.where(np.arange(240)[:, None] < edge, texture(seed), noisy(mount, seed, noise))
        assert bar_rows(image) == 0


@pytest.mark.parametrize("normal", [False, True])
@pytest.mark.parametrize("points", [10, 100, 400])
def test_voronoi_drawings_lose_nothing(points, normal):
    for seed in range(40):
        drawing = voronoi(seed, points, normal=normal)
        assert bar_rows(drawing) == bar_rows(as_jpeg(drawing, 75)) == 0


@pytest.mark.parametrize("period", [3, 8, 20, 50])
def test_periodic_patterns_lose_nothing(period):
    y, x = np.mgrid[:240, :320]
    stripes, checks = y // period % 2, (y // period + x // period) % 2
    bricks = (y % period > 0) & ((x + y // period * period) % (2 * period) > 0)
    dots = np.hypot(y % period - period / 2, x % period - period / 2) < period / 4
    squares = (y % period < period / 2) & (x % period < period / 2)
    for pattern in (stripes, checks, bricks, dots, squares):
        assert bar_rows(255 * pattern.astype(np.uint8)) == 0


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (24, 24), (200, 200)])
def test_tiny_and_flat_images_lose_nothing(shape):
    assert bar_rows(np.zeros(shape, np.uint8)) == 0
    assert bar_rows(noisy(np.full(shape, 128), 0, 40)) == 0


@pytest.mark.parametrize("height", range(118, 124))
def test_a_bar_may_take_a_third_of_the_height_and_no_more(height):
    for rows in range(36, 45):
        found = bar_rows(texture(0)[: height - rows], lettered_bar(320, rows))
        assert found == rows if rows <= height // 3 else found <= height / 3 + 1
