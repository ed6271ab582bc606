import importlib
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import texture_lightning as tl
from tests.commands import refusal, run
from texture_lightning import read_micrograph
from texture_lightning.descriptors import GLCM, LBP, SHORT_NAMES


def features(images, out, *options):
    assert run("features", "--images", images, "--out", out / "features.csv", *options) == 0
    return pd.read_csv(out / "features.csv")


def test_each_image_gets_a_row_of_named_columns(folder, tmp_path):
    names = [name for name in SHORT_NAMES if name != "network"]
    rows = features(folder / "class0", tmp_path, "--descriptors", ",".join(names))
    assert rows.shape == (9, 1 + 4 + 59 + 20 + 48 + 18 + 48 + 180 + 49 + 2)
    expected = LBP().transform([read_micrograph(folder / "class0" / rows["path"][4]).pixels])
    np.testing.assert_allclose(rows[LBP().get_feature_names_out()][4:5], expected)


def test_tiles_get_rows_on_request(folder, tmp_path):
    rows = features(folder, tmp_path, "--descriptors", "glcm", "--tile_size", 64)
    assert list(rows["tile"]) == [0, 1] * 18


def test_the_cache_skips_old_work_but_never_serves_a_changed_image(folder, tmp_path, monkeypatch):
    root = shutil.copytree(folder, tmp_path / "images")
    before = features(root, tmp_path, "--descriptors", "glcm")
    with monkeypatch.context() as patch:
        patch.setattr(GLCM, "transform", pytest.fail)
        pd.testing.assert_frame_equal(features(root, tmp_path, "--descriptors", "glcm"), before)
    file = root / before["path"][0]
    Image.open(file).point(lambda level: level // 2).save(file)
    after = features(root, tmp_path, "--descriptors", "glcm")
    assert list((after != before).any(axis=1)) == [True] + [False] * 17
    equalised = features(root, tmp_path, "--descriptors", "glcm", "--equalize", "true")
    assert (equalised != after).any(axis=1).all()


def test_an_image_too_small_is_named_with_the_minimum(tmp_path, capsys):
    Image.new("L", (20, 20)).save(tmp_path / "small.png")
    options = "--images", tmp_path, "--descriptors", "textons", "--out", tmp_path / "f.csv"
    message = refusal(capsys, "features", *options)
    assert "small.png" in message
    assert "49x49" in message


def test_texton_columns_share_a_name_only_if_they_share_a_dictionary(folder):
    one, again, other = (
        set(tl.features(folder / name, None, "textons")) for name in ("class0", "class0", "class1")
    )
    assert one == again
    assert one & other == {"path"}


def test_editing_a_descriptor_changes_its_cache_key(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    keys = set()
    for body in ("a = 1", "a = 22"):
        source = f"from texture_lightning.descriptors import LBP\nclass Own(LBP): {body}"
        (tmp_path / "edited.py").write_text(source)
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        keys.add(importlib.import_module("edited").Own().cache_key())
    assert len(keys) == 2
