import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pandas as pd
import pytest

from tests.data.scenes import as_jpeg, lettered_bar, noisy, texture, voronoi
from texture_lightning.data.cache import FOLDER_VARIABLE, Cache, content_key
from texture_lightning.data.io.reader import read_micrograph
from texture_lightning.data.overlap.search import find_overlaps


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))


def group(images):
    return find_overlaps([content_key(image) for image in images], images.__getitem__, Cache())


def together(labels):
    return np.triu(np.equal.outer(np.asarray(labels), np.asarray(labels)), 1)


def resized(image, zoom):
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


def turned(image, degrees):
    return cv2.warpAffine(image, cv2.getRotationMatrix2D((160, 120), degrees, 1), (320, 240))


COPIES = {
    "same": np.copy,
    "re-saved": lambda image: as_jpeg(image, 40),
    "halved": lambda image: resized(image, 0.5),
    "enlarged": lambda image: resized(image, 3),
    "cropped": lambda image: image[100:200, 150:270],
    "quarter turn": np.rot90,
    "turned": lambda image: turned(image, 33),
    "mirrored": np.fliplr,
    "negative": lambda image: noisy(255 - image, 0, 8),
    "dim and noisy": lambda image: noisy(90 * (image / 255) ** 2, 0, 6),
}


@pytest.mark.parametrize("change", COPIES)
def test_a_copy_joins_its_original_only(change):
    labels = group([texture(0), texture(1), texture(2), COPIES[change](texture(1))])
    assert np.argwhere(together(labels)).tolist() == [[1, 3]]


def test_views_of_a_field_are_joined_through_a_chain():
    field = texture(0, 720, 960)
    zoomed, left, right = field[:240, :320], field[480:, 300:620], field[480:, 520:840]
    labels = group(
        [resized(field[:480, :640], 0.5), zoomed, left, right, field[480:, :320][:, :280]]
    )
    assert np.argwhere(together(labels)).tolist() == [[0, 1], [2, 3]]
    assert set(group([resized(field, 1 / 3), zoomed, left, right])) == {0}


def test_near_copies_do_not_hide_another_magnification():
    field = texture(0, 480, 640)
    views = resized(field, 0.5), field[100:340, 200:520]
    assert set(group([noisy(view, seed, 3) for view in views for seed in range(6)])) == {0}


def stamped(image):
    image = image.copy()
    image[-40:, -200:] = lettered_bar(200, 40, 255, framed=True)
    image[8:58, 8:58] = texture(99, 50, 50) // 128 * 255  # a logo
    return image


def lattice(seed):
    y, x = np.mgrid[:240, :320] + np.random.default_rng(seed).uniform(0, 24, (2, 1, 1))
    return np.sin(x * np.pi / 12), np.sin(y * np.pi / 12)


def discs(seed):
    image = np.full((240, 320), 60, np.uint8)
    for centre in np.random.default_rng(seed).integers(0, (320, 240), (30, 2)).tolist():
        cv2.circle(image, centre, 7, 200, -1)
    return image


UNRELATED = {
    "noise": lambda seed: noisy(np.full((240, 320), 128), seed, 40),
    "stripes": lambda seed: noisy(128 + 80 * lattice(seed)[0], seed, 10),
    "dots": lambda seed: noisy(128 + 80 * np.prod(lattice(seed), axis=0), seed, 10),
    "checks": lambda seed: noisy(128 + 80 * np.sign(np.prod(lattice(seed), axis=0)), seed, 2),
    "discs": discs,
    "voronoi": voronoi,
    "stamped": lambda seed: stamped(texture(seed)),
    "stamped blank": lambda seed: stamped(np.full((240, 320), 100 + seed, np.uint8)),
    "bar left on": lambda seed: np.vstack([texture(seed), lettered_bar(320, 60, framed=True)]),
    "flat": lambda seed: np.full((240, 320), seed, np.uint8),
    "tiny": lambda seed: noisy(np.full((1 + 3 * seed, 20), 128), seed, 40),
}


@pytest.mark.parametrize("kind", UNRELATED)
def test_unrelated_images_stay_apart(kind):
    assert sorted(group([UNRELATED[kind](seed) for seed in range(10)])) == list(range(10))


def test_a_logo_does_not_hide_a_real_overlap():
    field = texture(0, 240, 480)
    images = [field[:, :320], field[:, 160:], texture(1), texture(2)]
    labels = group([stamped(image) for image in images])
    assert np.argwhere(together(labels)).tolist() == [[0, 1]]


def test_no_images_and_one_image():
    assert group([]).tolist() == []
    assert group([texture(0)]).tolist() == [0]


def test_labels_depend_on_neither_order_nor_threads(tmp_path, monkeypatch):
    images = [change(texture(seed)) for seed in range(4) for change in (np.copy, np.rot90)]
    labels = group(images)
    assert together(labels).sum() == 4
    for threads in (1, 5):
        monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / str(threads)))
        monkeypatch.setattr(
            "texture_lightning.data.overlap.search.core_count", lambda threads=threads: threads
        )
        order = np.random.default_rng(threads).permutation(len(images))
        np.testing.assert_array_equal(group([images[i] for i in order]), labels[order])


def test_each_image_is_loaded_once_across_runs():
    loaded = []

    def load(index):
        loaded.append(index)
        return texture(index)

    for digests in ("abc", "abc", "abcd"):
        find_overlaps(list(digests), load, Cache())
    assert sorted(loaded) == [0, 1, 2, 3]


def test_annealing_fields_are_found_and_specimens_stay_apart(real_data):
    fields = pd.read_csv(real_data / "annealing_fields.csv")
    address = f"file:{real_data}/uhcsdb/microstructures.sqlite?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as database:
        specimens = dict(database.execute("select path, sample_key from micrograph"))
    folder = real_data / "uhcsdb" / "micrographs"
    joined = together(group([read_micrograph(folder / name).pixels for name in fields.path]))
    assert joined[together(fields.field)].mean() >= 0.95
    assert together(fields.path.map(specimens))[joined].all()
