from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.preparation import Preparation
from texture_lightning.data.sources import list_images
from texture_lightning.descriptors.network import CELLS, encoder_extractor
from texture_lightning.methods.cells import Cells, micrograph_cells
from texture_lightning.methods.novelty import Novelty, joint_limits, known_sample
from texture_lightning.networks.catalogue import build_backbone
from texture_lightning.networks.encoder import Encoder
from texture_lightning.networks.inference import encode

WIDTH = 12


def micrograph(random, look, side=8):
    vectors = (3 + look + random.normal(0, 0.3, (side * side, WIDTH))).astype(np.float32)
    places = np.indices((side, side)).reshape(2, -1).T + 0.5
    return Cells(vectors, vectors.mean(axis=0, keepdims=True), places, np.array([side, side]))


def specimens(random, count, each):
    looks = random.normal(0, 0.3, (count, WIDTH))
    return [micrograph(random, look) for look in looks.repeat(each, axis=0)]


@pytest.fixture(scope="module")
def novelty():
    fitted = Novelty()
    fitted.fit(specimens(np.random.default_rng(0), 50, 3), np.arange(50).repeat(3), 0.1)
    return fitted


@pytest.mark.parametrize("correlation", [0, 0.9])
@pytest.mark.parametrize("count", [9, 200])
def test_new_rows_pass_the_limits_as_often_as_is_said(count, correlation):
    random, said, seen = np.random.default_rng(0), [], []
    for _ in range(200):
        rows = np.exp(random.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 500))
        limits, share = joint_limits(rows[:count], 0.05)
        said.append(share)
        seen.append((rows[count:] > limits).any(axis=1).mean())
    assert np.mean(seen) == pytest.approx(np.mean(said), rel=0.12)
    assert (max(said) <= 0.05) == (count == 200)


def test_the_limit_holds_for_new_specimens(novelty):
    found = novelty.find(specimens(np.random.default_rng(1), 200, 1))
    assert 0.03 < np.mean([own.novelty > 1 for own in found]) < 0.17


def test_a_small_foreign_place_is_found_and_located(novelty):
    random = np.random.default_rng(2)
    cells = micrograph(random, 0)
    assert novelty.find([cells])[0].novelty < 1
    patch = (np.abs(cells.places - (2, 6)) < 1).all(axis=1)
    cells.vectors[patch] += random.normal(0, 1.5, WIDTH).astype(np.float32)
    (found,) = novelty.find([cells])
    assert found.novelty > 1
    peak = np.unravel_index(found.map.argmax(), found.map.shape)
    np.testing.assert_allclose(8 * np.divide(peak, found.map.shape), (2, 6), atol=1)


def test_one_feature_is_enough_without_angles():
    def of(value):
        row = np.full((1, 1), value, np.float32)
        return Cells(row, row, np.full((1, 2), 0.5), np.ones(2))

    novelty = Novelty()
    novelty.fit([of(value) for value in np.linspace(120, 130, 20)], np.arange(20), by_angle=False)
    assert [own.novelty > 1 for own in novelty.find([of(125), of(140)])] == [False, True]


def test_a_large_set_is_sampled_from_every_specimen():
    specimen = np.r_[np.zeros(9000, int), np.arange(1, 101).repeat(10)].astype(str)
    rows = pd.DataFrame({"specimen": specimen, "target": "", "field": range(10_000)})
    tiles = rows.assign(micrograph=rows.index).loc[rows.index.repeat(9)].reset_index(drop=True)
    ids, groups, level = known_sample(tiles, "specimen")
    assert (len(ids), len(set(groups)), level) == (9 * len(groups), 101, "specimen")
    assert len(ids) <= 3000


def test_cells_off_the_specimen_are_dropped():
    image, mask = np.random.default_rng(0).integers(0, 255, (48, 64), np.uint8), np.zeros((48, 64))
    mask[:16, :16] = 1
    listing = list_images([image], exclude=[mask])
    images = ImageSet.read(listing, replace(Preparation(), tile_size=64, marks=False))
    (cells,) = micrograph_cells(np.ones((1, 4, 4, 2)), images, images.ids)
    assert len(cells.vectors) == 3 * 4 - 1


@pytest.mark.parametrize(
    ("backbone", "pooling"),
    [("test_resnet", "multi-depth"), ("test_resnet", "last"), ("test_vit", "radam")],
)
def test_cells_come_with_unchanged_features(backbone, pooling):
    torch.manual_seed(0)
    encoder = Encoder(build_backbone(backbone, "random", (128, 128)), pooling)
    tiles = list(np.random.default_rng(0).integers(0, 255, (2, 128, 128, 1), np.uint8))
    extractor = encoder_extractor(encoder, "32-true", cells=True)
    np.testing.assert_array_equal(extractor.compute(tiles)[0], encode(encoder, tiles, "32-true")[0])
    assert extractor.by_product(CELLS).compute(tiles)[0].shape[:3] == (2, 4, 4)
