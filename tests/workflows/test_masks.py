"""Masks through fit, test, compare and predict."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import texture_lightning as tl
from tests.commands import EXACT, SMALL, SMALL_MODEL, refusal, run, score, table, weights
from tests.generated import write_masked
from tests.test_distributed import assert_same_tables, two_nodes
from texture_lightning.methods.pixels import network

FRACTIONS = ["fraction_smooth", "fraction_rough"]
SMALL_DATA = "--data.tile_size", 48, "--data.find_overlaps", "false", "--data.pixel_size", 0.5
ALONE = "--baselines.methods", "[]"


@pytest.fixture(scope="module", autouse=True)
def short_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "STEPS", 40)
        patch.setattr(network, "VIEWS", 6)
        yield


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_masked(tmp_path_factory.mktemp("masked"))


def fit_options(root, runs):
    data = "--data.root", root / "images", "--data.masks", root / "masks", *SMALL_DATA
    return (
        "fit",
        "--config",
        "masks",
        *data,
        *SMALL_MODEL,
        *EXACT,
        "--trainer.default_root_dir",
        runs,
    )


@pytest.fixture(scope="module")
def fitted(root, tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    assert run(*fit_options(root, runs), "--baselines.trees", 5) == 0
    return next(runs.iterdir())


def leading(folder, metric="mean_iou"):
    rows = table(folder, "results").query("unit == 'micrograph' and metric == @metric")
    return rows[rows["class"].isna()].set_index("method")


def truth(root, path):
    return np.array(Image.open(root / "masks" / path.rpartition("/")[2]))


def test_fit_scores_the_model_beside_its_baselines_and_draws_maps(fitted):
    iou = leading(fitted)["value"]
    assert min(iou["network"], iou["filters"]) > 0.75 > 0.4 > iou["majority"]
    assert leading(fitted, "fraction_error")["value"]["network"] < 0.05
    images = EventAccumulator(str(fitted)).Reload().Tags()["images"]
    assert set(images) == {"train/tiles", "val/maps"}


def test_the_scores_of_test_are_those_of_the_maps_that_predict_writes(fitted, root, tmp_path):
    tested = score(fitted / "best.ckpt", tmp_path / "test", *ALONE)
    rows = table(tested, "predictions")
    assert set(rows["held_out"]) == {"specimen"}
    files = [root / "images" / path for path in rows["path"]]
    tl.predict(fitted / "best.ckpt", files, tmp_path / "out")
    ious = []
    for row in rows.itertuples():
        image = Image.open(next((tmp_path / "out" / "maps").rglob(row.path.rpartition("/")[2])))
        mapped, true = np.array(image), truth(root, row.path)
        assert image.mode == "P"
        assert row.fraction_rough == pytest.approx((mapped == 2).mean())
        assert row.error_rough == pytest.approx((mapped == 2).mean() - (true == 2).mean())
        both, either = ((mapped == k) & (true == k) for k in (1, 2)), (mapped != true).sum()
        ious += [own.sum() / (own.sum() + either) for own in both]
    assert leading(tested)["value"]["network"] == pytest.approx(np.mean(ious))


def test_predict_reports_specimens_sizes_and_only_the_valid_area(fitted, root, tmp_path):
    shutil.copytree(root / "images", images := tmp_path / "images")
    (images / "s0" / "broken.png").write_text("no image")
    (tmp_path / "skip").mkdir()
    Image.fromarray(np.tile(np.arange(80) < 20, (64, 1))).save(tmp_path / "skip" / "s1_0.png")
    options = {"specimen_folders": True, "exclude": tmp_path / "skip", "pixel_size": 0.5}
    rows = tl.predict(fitted / "best.ckpt", images, out := tmp_path / "out", **options)
    rows, specimens = rows.set_index("path"), table(out, "specimens").set_index("specimen")
    assert rows.loc["s0/broken.png", FRACTIONS].isna().all()
    mapped = np.array(Image.open(out / "maps" / "s1" / "s1_0.png"))
    assert (mapped == 0).sum() == (mapped[:, :20] == 0).sum() == 64 * 20
    assert rows["fraction_rough"]["s1/s1_0.png"] == pytest.approx((mapped[:, 20:] == 2).mean())
    assert Image.open(out / "overlays" / "s1" / "s1_0.png").size == (80, 64)
    own = rows.loc[["s2/s2_0.png", "s2/s2_1.png"]]
    assert specimens["fraction_rough"]["s2"] == pytest.approx(own["fraction_rough"].mean())
    assert (own["low_rough"] < own["fraction_rough"]).all()
    assert (specimens["high_rough"] > specimens["fraction_rough"]).all()
    assert specimens["more_fields_smooth"].notna().all()
    assert list(specimens["n_errors"]) == [1, 0, 0, 0, 0]
    predictor = tl.Predictor(fitted / "best.ckpt")
    np.testing.assert_allclose(predictor.predict(images / "s2")[FRACTIONS], own[FRACTIONS])
    in_pixels = tl.predict(fitted / "best.ckpt", images / "s2", tmp_path / "pixels")
    assert [*own["unit"], *in_pixels["unit"]] == ["um", "um", "px", "px"]
    np.testing.assert_allclose(2 * own["mean_intercept_rough"], in_pixels["mean_intercept_rough"])
    assert "rough" in (out / "report.html").read_text()


def test_new_images_are_tested_against_their_own_masks_and_values(fitted, tmp_path, capsys):
    new = write_masked(tmp_path / "new", specimens=2, seed=1)
    (new / "masks" / "classes.csv").write_text("value,name\n0,Rough\n5,smooth\n")
    for path in (new / "masks").glob("*.png"):
        Image.fromarray(5 * (2 - np.array(Image.open(path)))).save(path)
    data = "--data.root", new / "images", *ALONE
    assert "own images" in refusal(capsys, "test", "--ckpt_path", fitted / "best.ckpt", *data)
    tested = score(fitted / "best.ckpt", tmp_path / "out", *data, "--data.masks", new / "masks")
    assert leading(tested)["value"]["network"] > 0.75


def test_compare_learns_from_strokes_and_claims_no_error_of_fractions(tmp_path):
    root = write_masked(tmp_path, specimens=3, images=1)
    whole = {path.name: np.array(Image.open(path)) for path in (root / "masks").glob("*.png")}
    for name, mask in whole.items():
        Image.fromarray(mask * (np.arange(80) % 9 == 0)).save(root / "masks" / name)
    data = {"root": root / "images", "masks": root / "masks", "tile_size": 48}
    methods = {"filters": {"descriptor": "filters", "trees": 5}, "small": {"model": SMALL}}
    done = tl.compare(data, tmp_path / "out", methods, final="small", robustness=1)
    assert leading(done.folder, "fraction_error")["value"].isna().all()
    found = leading(done.folder)
    assert ((found["low"] < found["value"]) & (found["value"] > 0.7)).all()
    assert done.comparison.robustness["value"].notna().all()
    assert (done.folder / "report.html").read_text().count("<img") == 3
    rows = tl.Predictor(done.checkpoint).predict(root / "images")
    expected = [(whole[name] == 2).mean() for name in sorted(whole)]
    np.testing.assert_allclose(rows["fraction_rough"], expected, atol=0.08)
    assert rows["low_rough"].isna().all()


def test_freezing_less_fine_tunes_on_two_nodes(fitted, root, tmp_path):
    options = "--model.freeze", "partial", "--model.degraded_views", "false", *ALONE
    options += "--trainer.max_epochs", 1, "--trainer.logger", "false"
    two_nodes(*fit_options(root, tmp_path / "runs"), *options, caches=[tmp_path / c for c in "ab"])
    (folder,) = (tmp_path / "runs").iterdir()
    frozen, tuned = (weights(own / "best.ckpt") for own in (fitted, folder))
    moved = pd.Series({k: not frozen[k].equal(tuned[k]) for k in frozen if "backbone" in k})
    assert 0 < moved.mean() < 1
    assert leading(folder)["value"]["network"] > 0.75
    assert_same_tables(folder, score(folder / "best.ckpt", tmp_path / "val", command="validate"))


def test_options_of_whole_images_are_refused(fitted, root, tmp_path, capsys):
    fit = fit_options(root, tmp_path)
    assert "With masks, use filters" in refusal(capsys, *fit, "--model.descriptor", "lbp")
    assert "split_by" in refusal(capsys, *fit, "--data.split_by", "tile")
    predict = "predict", "--ckpt_path", fitted / "best.ckpt", "--images", root, "--out", tmp_path
    assert "Drop --accept" in refusal(capsys, *predict, "--accept", "rough")
    assert "between 0 and 1" in refusal(capsys, *predict, "--relative_accuracy", 10)
