from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from texture_lightning.data.cache import Cache, content_key
from texture_lightning.errors import InputError

ARRAY = np.arange(1000.0)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTURE_LIGHTNING_CACHE", str(tmp_path))


def test_a_second_run_skips_the_work():
    Cache().fetch("key", lambda: ARRAY)
    assert np.array_equal(Cache().fetch("key", pytest.fail), ARRAY)


def test_keys_follow_content_shape_and_type():
    variants = ARRAY, ARRAY + 1, ARRAY.reshape(10, 100), ARRAY.view(np.int64)
    assert len({content_key(variant) for variant in variants}) == 4


@pytest.mark.parametrize("seed", range(10))
def test_a_damaged_file_is_computed_again(seed):
    Cache().put("key", ARRAY)
    (file,) = Cache().folder.iterdir()
    content, place = bytearray(file.read_bytes()), np.random.default_rng(seed).integers(8000)
    content[place] ^= 1
    file.write_bytes(content if seed % 2 else content[:place])
    assert Cache().get("key") is None
    assert np.array_equal(Cache().fetch("key", lambda: ARRAY), ARRAY)


def test_a_pickle_in_the_cache_is_not_opened(monkeypatch):
    save = np.save
    monkeypatch.setattr(np, "save", lambda file, array, **_: save(file, array, allow_pickle=True))
    Cache().put("key", np.array([{}], object))
    assert Cache().get("key") is None


def test_the_oldest_files_make_way_at_the_limit(monkeypatch):
    monkeypatch.setenv("TEXTURE_LIGHTNING_CACHE_GB", "0.0002")
    cache = Cache()
    for number in range(100):
        cache.put(str(number), ARRAY)
    assert sum(file.stat().st_size for file in cache.folder.iterdir()) <= 205_000
    assert cache.get("0") is None
    assert cache.get("99") is not None


def test_writers_of_one_key_never_show_half_a_file():
    def write_and_read(_):
        Cache().put("key", ARRAY)
        return np.array_equal(Cache().get("key"), ARRAY)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, range(100)))


def test_an_unwritable_cache_names_the_remedy(tmp_path):
    (tmp_path / "arrays").write_text("a file in the folder's place")
    with pytest.raises(InputError, match="TEXTURE_LIGHTNING_CACHE"):
        Cache().put("key", ARRAY)


def test_a_mapped_file_that_windows_wont_replace_is_no_full_disk(monkeypatch):
    def refuse(source, target):
        raise PermissionError(13, "Access is denied")

    Cache().put("key", ARRAY)
    monkeypatch.setattr("pathlib.Path.replace", refuse)
    Cache().put("key", ARRAY)
    assert np.array_equal(Cache().get("key"), ARRAY)
    with pytest.raises(InputError, match="Access is denied"):
        Cache().put("other", ARRAY)
