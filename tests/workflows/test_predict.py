import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image

import texture_lightning as tl
from tests.commands import fit, refusal, run, score, table
from tests.generated import write_folder
from texture_lightning import InputError, Predictor, read_micrograph

CLASSES = ["p_class0", "p_class1"]


@pytest.fixture(scope="module")
def exact(folder, tmp_path_factory):
    options = "--data.root", folder, "--trainer.precision", "32-true"
    return fit(tmp_path_factory.mktemp("exact"), *options) / "best.ckpt"


def test_test_predict_python_and_onnx_agree(exact, folder, tmp_path):
    tested = table(score(exact, tmp_path / "test"), "predictions")
    tested = tested.query("method == 'network' and tile.isna()").set_index("path")[CLASSES]
    assert run("predict", "--ckpt_path", exact, "--images", folder, "--out", tmp_path) == 0
    predicted = table(tmp_path, "predictions")
    flags = "novelty", "unfamiliar", "error", "mixed", "share_class0", "share_class1"
    assert list(predicted) == ["path", "prediction", *CLASSES, *flags]
    np.testing.assert_allclose(
        predicted.set_index("path").loc[tested.index, CLASSES], tested, atol=1e-4
    )

    pixels = read_micrograph(folder / tested.index[0]).pixels
    alone = Predictor(exact).predict(pixels)[CLASSES]
    np.testing.assert_allclose(alone, tested[:1], atol=1e-4)

    assert run("export", "--ckpt_path", exact, "--out", tmp_path / "model.onnx") == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    tiles = np.stack(np.hsplit(pixels, 2))[..., None]
    np.testing.assert_allclose(session.run(["micrograph"], {"tiles": tiles}), tested[:1], atol=3e-4)
    assert session.run(["per_tile"], {"tiles": tiles[:1]})[0].shape == (1, 2)
    names = session.get_modelmeta().custom_metadata_map["class_names"]
    assert b".py" not in (tmp_path / "model.onnx").read_bytes()
    assert json.loads(names) == ["class0", "class1"]


def test_an_unreadable_file_gets_a_row_and_the_rest_are_predicted(exact, folder, tmp_path, capsys):
    good = shutil.copy(next(folder.rglob("*.png")), tmp_path / "=good.png")
    (tmp_path / "bad.tif").write_text("not an image")
    options = "--ckpt_path", exact, "--images", tmp_path, "--out", tmp_path / "out"
    assert "1 of 2" in refusal(capsys, "predict", *options)
    rows = table(tmp_path / "out", "predictions").set_index("path")
    assert rows["prediction"].notna().to_dict() == {f"'{good.name}": True, "bad.tif": False}
    assert "bad.tif" in rows["error"]["bad.tif"]


def test_a_table_gives_a_verdict_for_each_specimen(exact, folder, tmp_path):
    files = sorted(folder.rglob("*.png"))
    sheet = pd.DataFrame({"path": files, "specimen": [file.parent.name for file in files]})
    sheet.to_excel(tmp_path / "batch.xlsx", index=False)
    for _ in range(2):
        options = "--ckpt_path", exact, "--images", tmp_path / "batch.xlsx", "--out", tmp_path
        assert run("predict", *options) == 0
    specimens = table(tmp_path, "specimens")
    assert list(specimens["prediction"]) == ["class0"] * 3 + ["class1"] * 3
    assert list(specimens["n_micrographs"]) == [3] * 6
    assert specimens["spread"].between(0, 0.5).all()
    assert (tmp_path / "earlier_1" / "specimens.csv").exists()


def test_folders_of_one_name_are_separate_specimens_and_own_pictures_are_no_input(
    exact, folder, tmp_path
):
    for lot, source in (("a", "class0/specimen0"), ("b", "class1/specimen3")):
        (tmp_path / lot / "500x").mkdir(parents=True)
        shutil.copy(folder / source / "image0.png", tmp_path / lot / "500x")
    options = "--images", tmp_path, "--specimen_folders", "true", "--out", tmp_path / "out"
    for pictures in ("true", "false", "false"):
        assert run("predict", "--ckpt_path", exact, *options, "--pictures", pictures) == 0
    assert list(table(tmp_path / "out", "specimens")["specimen"]) == ["a", "b"]


def test_pictures_are_drawn_on_request(exact, folder, tmp_path):
    files = sorted((folder / "class0" / "specimen0").iterdir())[:2]
    options = "--ckpt_path", exact, "--images", *files, "--pictures", "true", "--out", tmp_path
    assert run("predict", *options) == 0
    drawn = sorted((tmp_path / "pictures").rglob("*.png"))
    assert [file.suffixes[1] for file in drawn] == [".evidence", ".map"] * 2
    assert all(np.ptp(np.array(Image.open(file))[..., :3], axis=2).any() for file in drawn)


def test_images_unlike_the_training_data_are_flagged(exact, folder):
    stripes = np.tile(np.uint8([0, 0, 0, 255, 255, 255, 255, 0]), (64, 16))
    predictor = Predictor(exact)
    assert predictor.predict(stripes)["unfamiliar"].all()
    assert predictor.predict(folder)["unfamiliar"].mean() < 0.25


def test_a_resampling_model_needs_the_scale_and_flags_a_new_one(folder, tmp_path):
    options = "--data.root", folder, "--data.pixel_size", 0.1, "--data.resample_to", 0.1
    run_folder = fit(tmp_path, *options)
    predictor = Predictor(run_folder / "best.ckpt")
    pixels = read_micrograph(
        folder / table(run_folder, "split").query("split == 'train'")["path"].iloc[0]
    ).pixels
    assert "--pixel_size" in predictor.predict(pixels)["error"][0]
    with pytest.raises(tl.InputError, match="above 0"):
        predictor.predict(pixels, pixel_size=0)
    usual = predictor.predict(pixels, pixel_size=0.1)
    magnified = predictor.predict(pixels.repeat(2, axis=0).repeat(2, axis=1), pixel_size=0.05)
    pd.testing.assert_frame_equal(magnified[CLASSES], usual[CLASSES])
    assert (usual["unfamiliar"][0], magnified["unfamiliar"][0]) == (False, True)


def test_a_column_without_a_table_is_refused(trained, folder, tmp_path, capsys):
    options = "--images", folder, "--out", tmp_path, "--specimen_column", "bar"
    message = refusal(capsys, "predict", "--ckpt_path", trained / "best.ckpt", *options)
    assert "--specimen_column is about a table" in message


def test_an_image_that_is_neither_path_nor_array_is_refused(trained):
    with pytest.raises(InputError, match="path or a NumPy array"):
        Predictor(trained / "best.ckpt").predict(Image.new("L", (64, 64)))


def test_embed_gives_what_the_head_reads(exact, folder):
    predictor = Predictor(exact)
    features = torch.from_numpy(predictor.embed(folder))
    expected = predictor.method.head(features).softmax(dim=1)
    np.testing.assert_allclose(predictor.predict(folder)[CLASSES], expected, atol=1e-5)


def test_excluded_pixels_change_no_prediction(exact, folder):
    pixels, mask = read_micrograph(next(folder.rglob("*.png"))).pixels, np.zeros((64, 128), bool)
    mask[:20, 90:] = True
    images = [pixels, np.where(mask, 255 - pixels, pixels)]
    masked = Predictor(exact).predict(images, exclude=[mask, mask])
    assert masked["p_class0"].nunique() == 1
    assert masked["p_class0"][0] != Predictor(exact).predict(pixels)["p_class0"][0]


@pytest.fixture(scope="module")
def scaled(folder, tmp_path_factory):
    """A model of hours, from a table whose specimens are in a column with a name of its own."""
    place, files = tmp_path_factory.mktemp("scaled"), sorted(folder.rglob("*.png"))
    sheet = pd.DataFrame({"path": files, "bar": [file.parent.name for file in files]})
    sheet["hours"] = [0.5 + 20.0 * int(name[-1]) for name in sheet["bar"]]
    sheet.to_csv(place / "bars.csv", index=False)
    options = "--data.target", "hours", "--data.specimen_column", "bar", "--data.pixel_size", 0.1
    return fit(place / "runs", "--data.table", place / "bars.csv", *options) / "best.ckpt"


def test_the_specimen_column_is_remembered_and_hours_stay_positive(scaled, tmp_path):
    rows = tl.predict(scaled, scaled.parents[2] / "bars.csv", tmp_path)
    assert len(table(tmp_path, "specimens")) == 6
    assert rows["low"].min() >= 0


def test_a_scale_that_differs_or_is_unknown_is_mentioned(scaled, folder, tmp_path, caplog):
    tl.predict(scaled, folder, tmp_path)
    assert "couldn't be checked for 18 micrographs" in caplog.text
    new = write_folder(tmp_path / "new", classes=1, seed=3)
    pd.DataFrame({"path": sorted(new.rglob("*.png")), "bar": "x", "hours": 2.5}).to_csv(
        new / "t.csv"
    )
    caplog.set_level("INFO", "texture_lightning")
    tl.test(scaled, {"table": new / "t.csv", "pixel_size": 0.3})
    assert "The scale differs for 6 micrographs" in caplog.text


@pytest.fixture(scope="module")
def final(folder, tmp_path_factory):
    data = {"root": folder, "tile_size": 64, "split_by": "specimen", "find_overlaps": False}
    methods = {"lbp": {"descriptor": "lbp", "trees": 10}}
    return tl.compare(data, tmp_path_factory.mktemp("final"), methods, robustness=0).checkpoint


def page_of(out):
    return html.unescape((out / "report.html").read_text(encoding="utf-8"))


def test_each_specimen_gets_a_decision_and_a_place_on_the_page(final, folder, tmp_path):
    batch, out = tmp_path / "batch", tmp_path / "out"
    for name, source in {"<i>好": "class0/specimen0", "bad": "class1/specimen3"}.items():
        shutil.copytree(folder / source, batch / name)
    for name in ("broken", "mixed", "odd"):
        (batch / name).mkdir()
    (batch / "broken" / "a.tif").write_text("not an image")
    for number, source in enumerate(["class0/specimen1", "class1/specimen4"]):
        shutil.copy(folder / source / "image0.png", batch / "mixed" / f"{number}.png")
    shutil.copy(folder / "class0/specimen2/image0.png", batch / "odd")
    for period in (5, 7, 9):
        stripes = np.tile(np.arange(128) % period * 28, (64, 1)).astype(np.uint8)
        Image.fromarray(stripes).save(batch / "odd" / f"{period}.png")
    options = "--images", batch, "--specimen_folders", "true", "--out", out, "--accept", "class0"
    assert run("predict", "--ckpt_path", final, *options) == 1
    specimens = table(out, "specimens").set_index("specimen")
    undecided = dict.fromkeys(["broken", "mixed", "odd"], "undecided")
    assert specimens["decision"].to_dict() == {"<i>好": "accept", "bad": "reject"} | undecided
    assert "unfamiliar" in specimens["reason"]["odd"]
    assert list(table(out, "predictions")["decision"][:3]) == ["accept"] * 3
    page = page_of(out)
    assert "1 accepted, 1 rejected, 3 undecided" in page
    assert "accepted 0 of 3 held-out specimens" in page and "up to 71%" in page
    assert page.count('<img src="data:image/jpeg') == 12
    assert "<i>" not in (out / "report.html").read_text(encoding="utf-8")


def test_without_a_criterion_there_is_a_page_and_no_decision(exact, folder, tmp_path):
    assert "decision" not in tl.predict(exact, folder, tmp_path)
    page = page_of(tmp_path)
    assert "18 micrographs: 9 called" in page and "Model: test_resnet" in page


def test_limits_decide_on_a_number(folder, tmp_path):
    files = sorted(folder.rglob("*.png"))
    sheet = pd.DataFrame({"path": files, "specimen": [file.parent.name for file in files]})
    sheet["time (h)"] = [10.5 + 10 * int(file.parts[-3][-1]) for file in files]
    sheet.to_csv(tmp_path / "t.csv", index=False)
    data = {"table": tmp_path / "t.csv", "target": "time (h)", "target_type": "number"}
    methods = {"lbp": {"descriptor": "lbp", "classifier": "lda"}}
    done = tl.compare(data | {"split_by": "specimen"}, tmp_path / "model", methods, robustness=0)
    options = "--ckpt_path", done.checkpoint, "--images", tmp_path / "t.csv", "--out", tmp_path
    assert run("predict", *options, "--limits", ",15") == 0
    assert list(table(tmp_path, "specimens")["decision"]) == ["accept"] * 3 + ["reject"] * 3
    assert re.search(
        r"must be at most 15 h.*0 of 3 held-out.*off by [\d.]+ h", page_of(tmp_path), re.S
    )


def test_a_fit_says_what_its_validation_held_out(exact, folder, tmp_path):
    tl.predict(exact, folder, tmp_path, accept="class0")
    card = Predictor(exact).card
    validated = table(exact.parent, "predictions").query("method == 'network' and tile.isna()")
    assert card.held_out_rows["p_class0"] == pytest.approx(list(validated["p_class0"]))
    assert f"held-out {validated['held_out'].iloc[0]}" in page_of(tmp_path)


def test_a_predictor_in_a_loop_gives_its_score_once(final, folder, caplog):
    predictor = Predictor(final)
    for file in sorted(folder.rglob("*.png"))[:2]:
        predictor.predict(file)
    assert caplog.text.count("it never saw") == 1


def test_an_untested_checkpoint_of_format_1_decides_nothing(folder, tmp_path):
    old = Path(__file__).parents[1] / "fixtures" / "format_1.ckpt"
    rows = tl.predict(old, folder, tmp_path, accept=Predictor(old).card.task.class_names[0])
    assert set(rows["decision"]) == {"undecided"}
    assert "error rate is unknown" in page_of(tmp_path)
