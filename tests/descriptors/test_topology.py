import numpy as np
import pytest

from benchmarks.descriptor_peers import topology_scipy
from texture_lightning.data.datasets.voronoi import render, sample_points
from texture_lightning.descriptors import Topology


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (2, 2), (41, 57), (300, 260)])
@pytest.mark.parametrize("blur", [0, 2])
def test_it_matches_scipy_and_scikit_image(texture, shape, blur):
    tiles = texture(2, *shape, blur=blur)
    np.testing.assert_allclose(Topology().transform(tiles), [topology_scipy(t) for t in tiles])


def test_a_chequerboard_has_the_most_regions_possible():
    board = (np.indices((9, 9)).sum(axis=0) % 2 == 0) * np.uint8(255)
    np.testing.assert_allclose(
        81 * Topology([128]).transform([board])[0], [41, 144, 41, 41, 0, 1, 1]
    )


@pytest.mark.parametrize("seed", range(3))
def test_turns_and_mirrors_change_nothing(texture, seed):
    tile = texture(30, 44, seed=seed)
    first, *others = Topology().transform([tile, np.rot90(tile), tile[::-1]])
    np.testing.assert_array_equal(others, [first, first])


@pytest.mark.parametrize(("name", "grains"), [("A", 100), ("B", 105)])
def test_it_counts_voronoi_grains(name, grains):
    images = [render(sample_points(1, name, index, 0, 0), 224) for index in range(5)]
    counts = Topology([160]).transform(images)[:, 4] * 224**2
    np.testing.assert_allclose(counts, grains, atol=1.1)
