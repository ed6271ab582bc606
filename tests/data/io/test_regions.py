import cv2
import numpy as np
import pytest

from tests.data.io.reading import micrograph_from_array
from tests.data.scenes import as_jpeg, noisy, outside_circle, texture, voronoi, with_scale_box
from texture_lightning import read_micrograph

SCENE = texture(0, 360, 480)


def valid_of(picture):
    return micrograph_from_array(picture, "none").valid


def lettered(picture, ink):
    return cv2.putText(picture.copy(), "SU3500 15.0kV X3.50k", (10, 345), 0, 0.7, ink, 2)


def with_bar(picture, ink):
    picture = cv2.rectangle(picture.copy(), (350, 45), (460, 49), ink, -1)
    return cv2.putText(picture, "5 um", (375, 35), 0, 0.7, ink, 2)


@pytest.mark.parametrize("quality", [None, 85])
@pytest.mark.parametrize(
    "marked",
    [
        *(with_scale_box(SCENE, corner, 255 * (corner % 2)) for corner in range(4)),
        *(draw(SCENE, ink) for draw in (lettered, with_bar) for ink in (0, 255)),
    ],
)
def test_marks_are_left_out_with_little_else(marked, quality):
    valid = valid_of(as_jpeg(marked, quality) if quality else marked)
    assert not valid[marked != SCENE].any()
    assert valid.mean() > 0.88


def test_a_coloured_mark_leaves_a_grey_picture_grey_and_a_tinted_one_tinted():
    for tint, dimensions in (((1, 1, 1), 2), ((1, 0.9, 0.7), 3)):
        picture = (SCENE[..., None] * tint).astype(np.uint8)
        marked = with_bar(picture, (255, 0, 0))
        micrograph = micrograph_from_array(as_jpeg(marked, 95))
        assert not micrograph.valid[(marked != picture).any(axis=2)].any()
        assert micrograph.pixels.ndim == dimensions


ROWS, COLUMNS = np.indices(SCENE.shape)
BLANKS = {
    "round field": outside_circle(SCENE.shape, 170),
    "cut corners": outside_circle(SCENE.shape, 230),
    "frame": np.pad(np.zeros((340, 460), bool), 10, constant_values=True),
    "side": COLUMNS > 300,
    "missing tile": (ROWS > 200) & (COLUMNS > 300),
}


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("kind", BLANKS)
def test_blank_surrounds_are_left_out(kind, level):
    blank = BLANKS[kind]
    valid = valid_of(np.where(blank, np.uint8(level), SCENE))
    assert valid[blank].mean() < 0.002
    assert valid[~blank].mean() > 0.9


def test_a_surround_may_be_noisy():
    blank = BLANKS["round field"]
    assert valid_of(noisy(np.where(blank, 12, SCENE), 0, 1.5))[blank].mean() < 0.002


@pytest.mark.parametrize("seed", range(6))
def test_pores_phases_and_drawings_keep_their_pixels(seed):
    random, porous = np.random.default_rng(seed), SCENE.copy()
    for x, y, radius in random.integers((0, 0, 5), (480, 360, 40), (20, 3)).tolist():
        cv2.circle(porous, (x, y), radius, 0, -1)
    phase = cv2.resize(texture(seed, 60, 80), (480, 360), interpolation=cv2.INTER_CUBIC) < 115
    drawing = voronoi(seed, normal=seed % 2)
    for picture in (porous, SCENE * ~phase, phase * np.uint8(255), drawing, 255 - drawing):
        assert valid_of(picture).all()


def test_regular_patterns_keep_their_pixels():
    lattice = np.where((ROWS % 30 // 10 == 1) & (COLUMNS % 30 // 10 == 1), np.uint8(255), SCENE)
    blocks = np.random.default_rng(0).integers(0, 256, (7, 7), np.uint8).repeat(32, 0).repeat(32, 1)
    for picture in (lattice, blocks, noisy(ROWS // 8 % 2 * 255, 0, 5)):
        assert valid_of(picture).all()


@pytest.mark.parametrize(
    ("name", "boxes"),
    [
        ("tvips_corner_box.tif", [(0, 966, 158, 1024)]),
        (
            "hitachi_lettering.jpg",
            [(12, 916, 730, 945), (895, 896, 1252, 908), (1115, 917, 1234, 948)],
        ),
        ("optical_red_bar.jpg", [(0, 0, 492, 105)]),
        ("thin_section_bar.jpg", [(812, 690, 988, 756)]),
    ],
)
def test_real_marks(real_data, name, boxes):
    valid = read_micrograph(real_data / "lab_files" / name).valid
    assert not any(valid[top:bottom, left:right].any() for left, top, right, bottom in boxes)
    assert valid.mean() > 0.9


def test_real_textures_keep_their_pixels(real_data):
    patterns = "uhcsdb/micrographs/*", "ti6al4v/*/*", "kth_tips/*/*"
    files = [file for pattern in patterns for file in sorted(real_data.glob(pattern))[::8]]
    assert np.mean([read_micrograph(file).valid.mean() < 0.99 for file in files]) <= 0.01
