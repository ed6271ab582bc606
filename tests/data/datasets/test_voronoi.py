from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from texture_lightning.data.cache import cache_folder
from texture_lightning.data.datasets.voronoi import list_voronoi, render, sample_points
from texture_lightning.errors import InputError


def contents(manifest):
    return {row.path: Path(row.file).read_bytes() for row in manifest.itertuples()}


@pytest.mark.parametrize("case", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_brightness_is_the_distance_to_the_cell_boundary(case, seed):
    size = 64
    points = sample_points(case, "B", 0, 0.05, seed)
    sites = points * size - 0.5
    pixels = np.stack(np.meshgrid(range(size), range(size)), axis=-1).reshape(-1, 1, 2)
    squared = ((pixels - sites) ** 2).sum(axis=-1)
    spacing = np.linalg.norm(sites[squared.argmin(axis=1), None] - sites, axis=-1)
    # A cell is convex, so its boundary is as near as the nearest bisector.
    with np.errstate(invalid="ignore"):
        distance = np.nanmin((squared - squared.min(axis=1)[:, None]) / (2 * spacing), axis=1)
    np.testing.assert_allclose(render(points, size).ravel(), 255 * distance.clip(0, 1), atol=0.51)


def test_point_processes():
    assert [len(sample_points(1, name, 0, 0.05, 0)) for name in "AB"] == [100, 105]
    for name, x_variance in (("A", 1), ("B", 1 + 1.5**2)):
        points = np.vstack([sample_points(2, name, index, 1.5, 0) for index in range(100)]) * 6 - 3
        np.testing.assert_allclose(points.mean(axis=0), 0, atol=0.05)
        np.testing.assert_allclose(points.var(axis=0), [x_variance, 1], rtol=0.05)


def test_an_image_depends_on_seed_class_and_index_only(tmp_path):
    few, more = (contents(list_voronoi(tmp_path, 1, count, size=32)) for count in (2, 3))
    other_seed = contents(list_voronoi(tmp_path, 1, 2, size=32, seed=1))
    assert few.items() <= more.items()
    assert len({*more.values(), *other_seed.values()}) == 10


def test_only_missing_images_are_drawn_again():
    manifest = list_voronoi(None, 2, 2, size=32)
    assert manifest["target"].tolist() == ["A", "A", "B", "B"]
    kept, lost = map(Path, manifest["file"][:2])
    assert kept.is_relative_to(cache_folder() / "voronoi")
    with Image.open(kept) as image:
        assert (image.format, image.size) == ("JPEG", (32, 32))
    before, inode = contents(manifest), kept.stat().st_ino
    lost.unlink()
    assert contents(list_voronoi(None, 2, 2, size=32)) == before
    assert kept.stat().st_ino == inode


def test_two_runs_may_draw_at_once(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: contents(list_voronoi(tmp_path, 1, 10, size=32)), "12")
    assert first == second
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == 20


@pytest.mark.parametrize("bad", [{"case": 3}, {"images_per_class": 0}, {"shift": float("nan")}])
def test_bad_parameters_name_their_flag(tmp_path, bad):
    with pytest.raises(InputError, match=f"--data.{next(iter(bad))}"):
        list_voronoi(tmp_path, **({"case": 2} | bad))
