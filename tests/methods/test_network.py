"""The default recipe, on a small backbone: views, pixel sizes and ordered classes."""

import cv2
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image

import texture_lightning as tl
from tests.commands import SMALL
from tests.generated import write_folder
from texture_lightning.datamodules import Folder
from texture_lightning.methods.settings import ModelSettings

RECIPE = SMALL | {"degraded_views": True}
QUICK = {"baselines": {"methods": []}, "model": RECIPE}


def grains(micrometres, pixel_size, seed):
    """Return a 128-pixel field of two phases whose features have this size."""
    field = np.random.default_rng(seed).standard_normal((128, 128))
    smooth = cv2.GaussianBlur(field, (0, 0), micrometres / pixel_size)
    return cv2.GaussianBlur(np.where(smooth > 0, np.uint8(190), np.uint8(60)), (0, 0), 0.7)


@pytest.fixture(scope="module")
def sized(tmp_path_factory):
    """A model of grain size, from specimens that were imaged at various magnifications."""
    root, rng, rows = tmp_path_factory.mktemp("sized"), np.random.default_rng(0), []
    for number in range(60):
        size, pixel_size = 0.2 * 1.07 ** (number // 4), 0.1 * 1.4 ** rng.uniform(-1, 1)
        Image.fromarray(grains(size, pixel_size, number)).save(root / f"{number}.png")
        rows.append((f"{number}.png", size, f"s{number // 4}", pixel_size))
    pd.DataFrame(rows, columns=["path", "label", "specimen", "pixel_size"]).to_csv(root / "t.csv")
    data = {"table": root / "t.csv", "tile_size": 64, "find_overlaps": False, "marks": False}
    trainer = {"default_root_dir": root / "runs", "precision": "32-true"}
    return tl.fit(data | {"log_target": True}, trainer=trainer, **QUICK).checkpoint


def test_a_zoomed_copy_with_its_true_pixel_size_gets_the_same_answer(sized):
    predictor, images = tl.Predictor(sized), [grains(0.3, 0.12, seed) for seed in range(100, 112)]
    copies = [
        cv2.resize(own, None, fx=1.4, fy=1.4, interpolation=cv2.INTER_CUBIC) for own in images
    ]

    def mean_log(images, pixel_size):
        return np.log(predictor.predict(images, pixel_size)["prediction"]).mean()

    usual = mean_log(images, 0.12)
    assert usual == pytest.approx(np.log(0.3), abs=0.1)
    # Given the original's pixel size, the copies really are of coarser grains.
    misread, told = (mean_log(copies, size) - usual for size in (0.12, 0.12 / 1.4))
    assert misread > 0.2
    assert abs(told) < misread / 2


def test_an_unknown_pixel_size_widens_the_interval_and_onnx_agrees_either_way(sized, tmp_path):
    image, predictor = grains(0.3, 0.1, 0)[:64, :64], tl.Predictor(sized)
    known, unknown = (predictor.predict(image, size).iloc[0] for size in (0.1, None))
    assert unknown["high"] / unknown["low"] > known["high"] / known["low"]
    session = onnxruntime.InferenceSession(tl.export(sized, tmp_path / "model.onnx"))
    tiles = {"tiles": image[None, ..., None]}
    for row, inputs in ((unknown, tiles), (known, tiles | {"pixel_size": np.float32([0.1])})):
        assert session.run(["micrograph"], inputs)[0] == pytest.approx(row["prediction"], rel=1e-3)


def test_compare_scores_changes_of_imaging_on_held_out_copies(folder, tmp_path):
    data = {"root": folder, "split_by": "specimen"}
    done = tl.compare(data, tmp_path, {"lbp": {"descriptor": "lbp", "classifier": "lda"}})
    table = done.comparison.robustness.set_index("change")
    assert table["value"]["As imaged"] == done.comparison.ranking["value"][0] == 1
    assert table["drop"].filter(like="blur").item() == 0.5  # fine blocks turn into coarse ones
    assert table["drop"].filter(like="JPEG").item() == 0


def test_ordered_classes_keep_the_given_order(tmp_path):
    root = write_folder(tmp_path, classes=3)
    task = Folder(root=root, ordered="Class2, class0,class1", find_overlaps=False).tiles()[1]
    assert (task.class_names, task.ordered) == (("class2", "class0", "class1"), True)
    with pytest.raises(tl.InputError, match="List each of them once"):
        Folder(root=root, ordered="class0,class1").tiles()


def test_only_the_default_model_is_cut_short_and_gets_views():
    changes = {}, {"freeze": 10}, {"pooling": "last"}, {"backbone": "resnet18"}
    found = [ModelSettings(**own) for own in changes]
    assert [(own.kept_blocks, own.uses_views) for own in found] == [(8, True), *[(None, False)] * 3]
