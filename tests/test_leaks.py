"""Nothing about held-out images reaches what is learned."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from tests.commands import SMALL, assert_same_weights, fit, table
from tests.generated import write_folder
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.plan import Plan
from texture_lightning.datamodules import Folder
from texture_lightning.evaluation.cross_validation import cross_validate
from texture_lightning.methods.catalogue import build_method
from texture_lightning.methods.settings import ModelSettings


@pytest.mark.parametrize("freeze", ["all", "none"])
def test_the_pixels_of_test_images_change_nothing_that_is_learned(folder, tmp_path, freeze):
    root = shutil.copytree(folder, tmp_path / "data")
    baselines = "--baselines.methods", "[textons,frozen]"
    options = "--data.root", root, "--model.freeze", freeze, *baselines
    before = fit(tmp_path / "before", *options)
    rng = np.random.default_rng(0)
    for path in table(before, "split").query("split == 'test'")["path"]:
        Image.fromarray(rng.integers(0, 256, (64, 128), np.uint8)).save(root / path)
    after = fit(tmp_path / "after", *options)
    assert_same_weights(before / "best.ckpt", after / "best.ckpt")
    pd.testing.assert_frame_equal(table(before, "predictions"), table(after, "predictions"))


def test_labels_shuffled_by_specimen_score_no_better_than_chance(tmp_path):
    # Each specimen has a texture of its own, so any leak between the sides would be learned.
    root = write_folder(tmp_path, classes=8, specimens=1, images=4, size=(56, 56))
    source = Folder(root=root, find_overlaps=False)
    images, task = source.tiles()
    task = replace(task, class_names=("a", "b"))
    options = {
        "network": SMALL,
        "forest": {"descriptor": "textons", "trees": 10},
        "lda": {"descriptor": "glcm", "classifier": "lda"},
        "svm": {"descriptor": "lbp", "classifier": "svm"},
    }
    torch.manual_seed(0)
    methods = {
        name: build_method(ModelSettings(**own), task, images.preparation)
        for name, own in options.items()
    }
    rng, right = np.random.default_rng(0), []
    for shuffle in range(16):
        labels = rng.permutation(list("aaaabbbb")).repeat(4)
        shuffled = ImageSet(images.manifest.assign(target=labels), images.preparation, images.cache)
        plan = Plan(shuffled.table, "auto", 5, 1, None, shuffle)
        for level in ("specimen", "micrograph"):
            data = LabelledImages(shuffled, task, plan.everything(), shuffle)
            folds = plan.folds_at([level])[shuffle % 2 :: 3]
            for name, method in methods.items():
                rows = cross_validate(name, method, data, folds).predictions
                right.append((level, name, np.mean(rows["prediction"] == rows["target"])))
    accuracy = pd.DataFrame(right).groupby([0, 1])[2].mean()
    assert accuracy["specimen"].max() <= 0.55
    assert accuracy["micrograph"].max() > 0.65  # so the test could see a leak
