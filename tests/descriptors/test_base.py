import os
import subprocess
import sys

import numba
import numpy as np
import pytest
import torch

from texture_lightning import descriptors
from texture_lightning.descriptors import GLCM, LBP, Gabor, GreyLevel, by_name
from texture_lightning.descriptors.compiling import kernel
from texture_lightning.errors import InputError
from texture_lightning.parallel import parallel_map, spans, thread_count


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match=r"'sift'.*glcm, lbp"):
        by_name("sift")


def test_compiled_descriptors_do_not_import_torch():
    code = (
        "import sys; from texture_lightning.descriptors import GLCM; exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("tiles", "message"),
    [
        (np.zeros((8, 8)), r"as \[image\]"),
        (np.zeros((2, 8, 8, 3)), r"\(2, 8, 8, 3\)"),
        ([np.zeros((8, 8)), np.zeros((8, 8, 3))], "tile 1"),
        (None, "NoneType"),
        (["image.png"], "tile 0"),
        (np.full((1, 8, 8), np.nan), "finite"),
        (np.full((1, 8, 8), np.inf), "finite"),
        (np.zeros((1, 8, 8), complex), "real"),
    ],
)
def test_bad_tiles_are_refused(tiles, message):
    with pytest.raises(InputError, match=message):
        GreyLevel().transform(tiles)


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("glcm", "levels", 65536),
        ("glcm", "distances", 1),
        ("glcm", "distances", []),
        ("glcm", "angles", [30]),
        ("glcm", "statistics", "energy"),
        ("lbp", "radius", float("nan")),
        ("lbp", "neighbours", 8.5),
        ("textons", "textons", 1),
        ("textons", "random_state", None),
        ("gabor", "lowest", 0.45),
        ("gabor", "lowest", 0.001),
        ("gabor", "device", "abacus"),
        ("wavelet", "wavelet", "morl"),
        ("tourist", "memories", [1, 1]),
        ("tourist", "rules", [["min"]]),
        ("signature", "windows", [9]),
        ("topology", "thresholds", [0.5]),
    ],
)
def test_a_bad_setting_is_named(name, setting, value):
    with pytest.raises(InputError, match=setting):
        by_name(name).set_params(**{setting: value}).fit_transform(np.zeros((1, 64, 64)))


def test_the_cache_key_follows_what_changes_the_result():
    keys = [GLCM(), GLCM(levels=8), GLCM(distances=[2]), LBP(), LBP(radius=2), GreyLevel()]
    assert len({descriptor.cache_key() for descriptor in keys}) == len(keys)
    assert Gabor(device="cuda").cache_key() == Gabor().cache_key()


def test_a_new_descriptor_needs_two_methods():
    class Brightest(descriptors.Descriptor):
        def _feature_names(self):
            return ["brightest"]

        def _describe(self, stack):
            return stack.max(axis=(1, 2))[:, None].astype(float)

    table = Brightest().set_output(transform="pandas").fit_transform([np.eye(2), np.zeros((3, 3))])
    assert table["brightest"].tolist() == [255, 0]


def test_grey_level_is_the_mean_and_deviation(texture):
    tile = np.tile(texture(100, 100), (21, 21))  # large enough to be cut up
    np.testing.assert_allclose(GreyLevel().transform([tile])[0], [tile.mean(), tile.std()])


def test_torch_keeps_its_thread_count(texture):
    before = torch.get_num_threads()
    Gabor().transform(texture(2, 16, 16))
    assert torch.get_num_threads() == before


@pytest.mark.parametrize(("setting", "expected"), [("3", 3), ("0", None), ("many", None)])
def test_the_thread_count_comes_from_the_environment(monkeypatch, setting, expected):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = thread_count()
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert thread_count() == (expected or cores)


def test_nested_jobs_keep_their_order(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    rows = parallel_map(lambda i: list(parallel_map(lambda j: 4 * i + j, range(4))), range(5))
    assert np.ravel(list(rows)).tolist() == list(range(20))


def test_spans_cover_the_range_evenly():
    assert spans(10, 4) == [slice(0, 3), slice(3, 6), slice(6, 10)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_can_describe_tiles(texture, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    tiles = texture(2, 600, 600)
    expected = LBP().transform(tiles)
    loader = torch.utils.data.DataLoader(
        tiles,
        2,
        num_workers=1,
        collate_fn=LBP().transform,
        multiprocessing_context="fork",
        timeout=60,
    )
    np.testing.assert_array_equal(next(iter(loader)), expected)


def test_a_kernel_runs_where_nothing_can_be_cached(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert kernel(lambda x: x + 1)(1) == 2
