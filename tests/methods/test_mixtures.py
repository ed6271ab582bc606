import numpy as np
import pytest
from PIL import Image

import texture_lightning as tl
from tests.commands import SMALL
from tests.generated import texture, write_folder
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.manifest import array_manifest
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.methods.mixtures import (
    OUTSIDE,
    area_shares,
    class_map,
    is_mixed,
    mixed_by_tiles,
)
from texture_lightning.networks.encoder import Encoder
from texture_lightning.workflows.pictures import sliding_map

SIZE = 128, 320


@pytest.fixture(scope="module")
def predictor(trained):
    return tl.Predictor(trained / "best.ckpt")


def composite(share, seed=0):
    random = np.random.default_rng(seed)
    first, second = (texture(kind, SIZE, random) for kind in (0, 1))
    return np.where(np.arange(SIZE[1]) < share * SIZE[1], second, first)


@pytest.mark.parametrize("share", [0.15, 0.3, 0.5])
def test_the_sliding_map_measures_a_composite(predictor, share):
    images = ImageSet.read(array_manifest([composite(share)]), predictor.preparation)
    classes = sliding_map(predictor.method, images, 0)
    assert area_shares(classes, 2)[1] == pytest.approx(share, abs=0.05)


def test_predict_says_what_is_mixed_in_one_pass(predictor, monkeypatch, caplog, tmp_path):
    seen, prefix = [], Encoder.prefix
    monkeypatch.setattr(Encoder, "prefix", lambda *own: seen.append(len(own[1])) or prefix(*own))
    Image.fromarray(composite(0.3, seed=1)).save(tmp_path / "both.png")
    images = [
        composite(0, seed=1),
        tmp_path / "both.png",
        composite(1, seed=1),
        tmp_path / "no.png",
    ]
    table = predictor.predict(images)
    assert list(table["mixed"][:3]) == [False, True, False]
    assert table["mixed"].isna()[3]
    np.testing.assert_allclose(table["share_class1"][:3], [0, 0.3, 1], atol=0.05)
    assert "both.png" in next(line for line in caplog.messages if line.startswith("Mixed"))
    assert sum(seen) == 3 * len(predictor.preparation.corners(*SIZE))


def test_shares_that_contradict_the_prediction_are_withheld(predictor):
    images = ImageSet.read(array_manifest([composite(0)]), predictor.preparation)
    other_class = Outputs(np.tile([0.0, 1.0], (len(images.ids), 1)))
    assert np.isnan(predictor.method.find_mixtures(other_class, images)["share_class0"]).all()


def test_ordered_classes_are_never_called_mixed(folder, tmp_path):
    data = {"root": folder, "tile_size": 64, "find_overlaps": False, "ordered": "class0,class1"}
    run = tl.fit(data, SMALL, {"default_root_dir": tmp_path, "logger": False}, {"methods": []})
    assert tl.Predictor(run.checkpoint).predict(composite(0.5)).columns[-1] == "error"


def test_classes_that_cells_do_not_show_get_no_shares_and_no_flag(tmp_path):
    root = write_folder(tmp_path / "data", classes=1, specimens=16)
    for number, specimen in enumerate(sorted(root.glob("*/*"))):
        (root / f"lot{number % 4}").mkdir(exist_ok=True)
        specimen.rename(root / f"lot{number % 4}" / specimen.name)
    (root / "class0").rmdir()
    data = {"root": root, "tile_size": 64, "find_overlaps": False}
    run = tl.fit(data, SMALL, {"default_root_dir": tmp_path, "logger": False}, {"methods": []})
    assert tl.Predictor(run.checkpoint).predict(composite(0)).columns[-1] == "error"


def test_whole_tiles_make_a_mixture_only_if_they_are_sure(predictor):
    images = ImageSet.read(array_manifest([composite(0)]), predictor.preparation)
    second = images.table["left"].to_numpy() < 100
    for sure, expected in ((0.7, False), (0.95, True)):
        chances = np.where(second[:, None], [1 - sure, sure], [0.9, 0.1])
        for outputs in (Outputs(chances), Outputs(np.log(chances), logits=True)):
            assert list(mixed_by_tiles(outputs, images)) == [expected]


def test_a_map_counts_only_the_specimen_under_the_tiles():
    scores = np.eye(2)[[0, 1]][:, None, None]
    valid = np.tile(np.arange(300) >= 50, (100, 1))
    classes = class_map(scores, np.array([[0, 0], [0, 100]]), 100, valid)
    assert (classes == OUTSIDE).mean() == pytest.approx(0.5)
    np.testing.assert_allclose(area_shares(classes, 2), [1 / 3, 2 / 3])


def test_what_a_class_usually_holds_of_another_is_no_mixture():
    shares, usual = np.array([[0.95, 0.05], [0.8, 0.2], [0.2, 0.8]]), np.array([[1, 0.3], [0, 1]])
    assert list(is_mixed(shares)) == [False, True, True]
    assert list(is_mixed(shares, usual)) == [False, False, True]
