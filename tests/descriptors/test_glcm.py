import numpy as np
import pytest

from benchmarks.descriptor_peers import glcm_skimage
from texture_lightning.descriptors import GLCM
from texture_lightning.descriptors.glcm import STATISTICS


def by_definition(tile, down, right):
    rows, columns = np.indices(tile.shape)
    fits = (rows + down >= 0) & (columns + right >= 0) & (columns + right < tile.shape[1])
    i, j = tile[fits].astype(int), np.roll(tile, (-down, -right), (0, 1))[fits].astype(int)
    p = np.bincount(256 * i + j) / len(i)
    p = p[p > 0]
    gap = abs(i - j)
    entropy = -(p * np.log2(p)).sum()
    return [(p**2).sum(), (gap**2).mean(), np.corrcoef(i, j)[0, 1], (1 / (1 + gap)).mean(), entropy]


def test_it_matches_scikit_image(texture):
    tiles = texture(2, 31, 45)
    np.testing.assert_allclose(GLCM().transform(tiles), [glcm_skimage(tile) for tile in tiles])


@pytest.mark.parametrize(("shape", "levels"), [((20, 33), 256), ((150, 90), 5), ((600, 900), 64)])
def test_each_offset_matches_the_definition(texture, shape, levels):
    tile = texture(*shape) // 2 + 40
    offsets = [(d * down, d * right) for d in (1, 2) for down, right in [(0, 1), (-1, 1), (-1, -1)]]
    expected = [by_definition(tile.astype(int) * levels // 256, *offset) for offset in offsets]
    glcm = GLCM(STATISTICS, [1, 2], [0, 45, 135], levels, average=False)
    np.testing.assert_allclose(glcm.transform([tile])[0], np.transpose(expected).ravel())


def test_a_huge_tile_loses_no_pair_at_the_seams(texture):
    tile = np.tile(texture(100, 100), (21, 21))
    found = GLCM(["contrast"], [2], [90]).transform([tile])
    np.testing.assert_allclose(found, np.mean((tile[2:].astype(np.int32) - tile[:-2]) ** 2))


def test_the_second_papers_form_has_16_named_features():
    names = GLCM(["energy", "entropy"], [1, 2], average=False).get_feature_names_out()
    assert (len(names), names[1], names[-1]) == (16, "glcm_energy_d1_a45", "glcm_entropy_d2_a135")


@pytest.mark.parametrize("side", [7, 800])
def test_a_flat_tile_has_correlation_one(side):
    found = GLCM(STATISTICS).transform([np.full((side, side), 201, np.uint8)])
    np.testing.assert_allclose(found[0], [1, 0, 1, 1, 0], atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_the_average_ignores_quarter_turns_and_brightness(texture, seed):
    tile = texture(30, 41, seed=seed) // 2
    first, *others = GLCM(STATISTICS).transform([tile, np.rot90(tile), tile + 99])
    np.testing.assert_allclose(others, [first, first])
