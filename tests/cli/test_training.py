import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Callback
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import texture_lightning as tl
from tests.commands import (
    EXACT,
    QUICK,
    SMALL,
    assert_same_weights,
    finish,
    fit,
    refusal,
    run,
    score,
    start,
    table,
    weights,
)
from tests.generated import write_folder
from texture_lightning import TextureModule

RESULT_COLUMNS = "method held_out split unit metric class value low high n n_groups"
PREDICTION_COLUMNS = "method held_out split repeat fold path tile specimen target prediction"
NORMALISING = "[{class_path: albumentations.Normalize, init_args: {p: 0.5}}]"


def test_fit_writes_the_documented_files(trained):
    assert list(table(trained, "split")) == ["path", "tile", "specimen", "split"]
    assert list(table(trained, "results")) == RESULT_COLUMNS.split()
    predictions = table(trained, "predictions")
    assert list(predictions) == [*PREDICTION_COLUMNS.split(), "p_class0", "p_class1"]
    assert set(predictions["path"]) == set(table(trained, "split").query("split == 'val'")["path"])
    np.testing.assert_allclose(predictions.filter(like="p_class").sum(axis=1), 1)
    for name in ("best", "last"):
        checkpoint = torch.load(trained / f"{name}.ckpt", weights_only=True)
        assert (checkpoint["format_version"], checkpoint["class_names"]) == (
            2,
            ["class0", "class1"],
        )


def test_tensorboard_gets_curves_scores_and_figures(trained):
    tags = EventAccumulator(str(trained)).Reload().Tags()
    assert {"train/loss", "val/loss", "val/macro_f1", "val_accuracy/lbp"} <= set(tags["scalars"])
    assert set(tags["images"]) == {"train/tiles", "val/confusion_matrix", "val/roc", "val/tsne"}


def test_test_needs_only_the_checkpoint_and_overwrites_nothing(folder, tmp_path, capsys):
    run_folder = fit(tmp_path, "--data.root", folder, "--seed_everything", 7)
    for _ in range(2):
        assert run("test", "--ckpt_path", run_folder / "best.ckpt") == 0
    first, second = run_folder.glob("test_*")
    pd.testing.assert_frame_equal(table(first, "results"), table(second, "results"))
    held = table(run_folder, "split").query("split == 'test'")
    assert set(table(first, "predictions")["path"]) == set(held["path"])
    accuracy = table(first, "results").query("metric == 'accuracy' and unit == 'micrograph'")
    assert accuracy.set_index("method")["value"][["network", "lbp", "majority"]].tolist() == [
        1,
        1,
        0.5,
    ]
    assert set(accuracy["held_out"]) == {"specimen"}
    assert "specimens held out: 6 micrographs of 2 specimens" in capsys.readouterr().out


def test_validate_repeats_what_fit_reported(trained, tmp_path):
    again = score(trained / "best.ckpt", tmp_path, command="validate")
    pd.testing.assert_frame_equal(table(again, "predictions"), table(trained, "predictions"))


def test_a_runs_config_repeats_it(trained, tmp_path):
    assert (
        run("fit", "--config", trained / "config.yaml", "--trainer.default_root_dir", tmp_path) == 0
    )
    (again,) = tmp_path.iterdir()
    assert_same_weights(again / "best.ckpt", trained / "best.ckpt")
    assert (again / "results.csv").read_text() == (trained / "results.csv").read_text()


@pytest.mark.parametrize("solve_head", ["true", "false"])
def test_frozen_blocks_keep_their_weights_and_statistics(folder, trained, tmp_path, solve_head):
    options = "--model.freeze", 2, "--model.solve_head", solve_head
    after = weights(fit(tmp_path, "--data.root", folder, *options) / "last.ckpt")
    before = weights(trained / "best.ckpt")
    backbone = TextureModule.load_from_checkpoint(trained / "best.ckpt").method.encoder.backbone
    moved = {
        number
        for number, block in enumerate(backbone.blocks)
        for layer in backbone.layers([block])
        for key in before
        if f".model.{layer}." in key and not torch.equal(before[key], after[key])
    }
    assert moved == {2, 3, 4, 5, 6}


@pytest.mark.parametrize("pooling", ["last", "bilinear", "encoding", "radam"])
def test_each_pooling_trains_and_reloads(folder, tmp_path, pooling):
    run_folder = fit(tmp_path, "--data.root", folder, "--model.pooling", pooling, *EXACT)
    module = TextureModule.load_from_checkpoint(run_folder / "best.ckpt").eval()
    rows = table(run_folder, "predictions").query("method == 'network' and tile == 0")
    tiles = np.stack([np.array(Image.open(folder / path))[:, :64, None] for path in rows["path"]])
    with torch.no_grad():
        said = module(torch.from_numpy(tiles)).softmax(dim=1)
    np.testing.assert_allclose(said, rows.filter(like="p_class"), atol=1e-4)


def test_lightnings_own_training_options_take_effect(folder, tmp_path):
    options = {
        "check_val_every_n_epoch": 2,
        "accumulate_grad_batches": 2,
        "gradient_clip_val": 1e-3,
    }
    norms = []

    class Watch(Callback):
        def on_before_zero_grad(self, trainer, module, optimizer):
            gradients = [p.grad for p in module.parameters() if p.grad is not None]
            norms.extend([torch.nn.utils.get_total_norm(gradients).item()] if gradients else [])

    options |= {"max_epochs": 4, "precision": "bf16-mixed", "callbacks": [Watch()]}
    done = tl.fit(
        {"root": folder, "tile_size": 64, "batch_size": 4, "find_overlaps": False},
        model=SMALL | {"freeze": "partial"},
        trainer=options | {"default_root_dir": tmp_path},
        baselines={"methods": []},
    )
    events = EventAccumulator(str(done.folder)).Reload()
    assert (len(events.Scalars("train/loss")), len(events.Scalars("val/loss"))) == (4, 2)
    batches = -(-2 * len(table(done.folder, "split").query("split == 'train'")) // 4)
    steps = torch.load(done.folder / "last.ckpt", weights_only=True)["global_step"]
    assert steps == 4 * -(-batches // 2)
    assert max(norms) == pytest.approx(1e-3, rel=0.01)


def test_a_dry_run_leaves_nothing(folder, tmp_path):
    options = "--data.root", folder, "--trainer.default_root_dir", tmp_path
    assert run("fit", *QUICK, *options, "--trainer.fast_dev_run", "true") == 0
    assert not list(tmp_path.iterdir())


def test_a_class_in_the_working_folder_is_found(folder, tmp_path, monkeypatch):
    source = "from texture_lightning.descriptors import LBP\nclass Near(LBP): ..."
    (tmp_path / "nearby.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    options = "--data.root", folder, "--baselines.methods", "[{class_path: nearby.Near}]"
    assert "Near" in set(table(fit(tmp_path / "runs", *options), "results")["method"])


def test_limits_on_training_leave_the_closed_form_alone(folder, trained, tmp_path):
    limits = "--trainer.limit_train_batches", 0.5, "--trainer.val_check_interval", 2
    assert_same_weights(
        fit(tmp_path, "--data.root", folder, *limits) / "best.ckpt", trained / "best.ckpt"
    )


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        (("--trainer.max_steps", 0), "nothing was saved"),
        (("--model.learning_rate", 1e30), "finite"),
    ],
)
def test_training_that_comes_to_nothing_fails(folder, tmp_path, capsys, option, cause):
    arguments = *QUICK, "--data.root", folder, "--trainer.default_root_dir", tmp_path
    assert cause in refusal(capsys, "fit", *arguments, "--model.freeze", "none", *option)
    assert not list(tmp_path.rglob("*.ckpt"))


def test_a_baseline_that_needs_larger_tiles_is_left_out_aloud(folder, tmp_path, capsys):
    options = "--data.tile_size", 32, "--baselines.methods", "[textons,lbp]"
    results = table(fit(tmp_path, "--data.root", folder, *options), "results")
    assert set(results["method"]) == {"network", "lbp"}
    assert "49x49" in capsys.readouterr().out


def test_a_table_with_a_number_is_regressed_and_its_changes_are_noticed(tmp_path, capsys):
    root = write_folder(tmp_path / "données brutes", classes=5, specimens=2, size=(64, 64))
    files = [file.relative_to(root) for file in root.rglob("*.png")]
    hardness = [200 + 50.5 * int(file.parts[0][-1]) for file in files]
    sheet = pd.DataFrame(
        {"Path": files, "Specimen": [file.parts[1] for file in files], "HV": hardness}
    )
    sheet.to_csv(tmp_path / "samples.csv", sep=";", decimal=",", index=False)
    options = (
        "--data.table",
        tmp_path / "samples.csv",
        "--data.target",
        "hv",
        "--data.log_target",
        "true",
    )
    run_folder = fit(tmp_path / "my runs", "--data.root", root, *options)
    tested = score(run_folder / "best.ckpt", tmp_path / "out")
    errors = table(tested, "results").query("metric == 'mae' and unit == 'micrograph'")
    errors = errors.set_index("method")["value"]
    assert errors["network"] < errors["majority"]
    rows = table(tested, "predictions").query("method == 'network' and tile.isna()")
    assert ((rows["low"] < rows["prediction"]) & (rows["prediction"] < rows["high"])).all()

    split = table(run_folder, "split").groupby("split")["path"].first()
    (root / split["train"]).unlink()
    alone = score(run_folder / "best.ckpt", tmp_path / "alone")
    assert set(table(alone, "results")["method"]) == {"network"}
    sheet.loc[sheet["Path"].astype(str) == split["test"], "HV"] = 999.5
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    assert "is now 999.5" in refusal(capsys, "test", "--ckpt_path", run_folder / "best.ckpt")


class TestChangedData:
    @pytest.fixture
    def moved(self, folder, tmp_path):
        return shutil.copytree(folder, tmp_path / "moved")

    def paths(self, trained, part):
        return table(trained, "split").query("split == @part")["path"].tolist()

    def test_a_moved_run_and_moved_data_give_the_same_tables(self, trained, moved, tmp_path):
        expected = score(trained / "best.ckpt", tmp_path / "a")
        checkpoint = shutil.copy(trained / "best.ckpt", tmp_path)
        found = score(checkpoint, tmp_path / "b", "--data.root", moved)
        pd.testing.assert_frame_equal(table(found, "predictions"), table(expected, "predictions"))

    def test_without_training_images_the_network_is_scored_alone(
        self, trained, moved, tmp_path, capsys
    ):
        (moved / self.paths(trained, "train")[0]).unlink()
        found = score(trained / "best.ckpt", tmp_path / "out", "--data.root", moved)
        assert set(table(found, "results")["method"]) == {"network"}
        assert "scored alone" in capsys.readouterr().out

    def test_a_changed_test_image_is_refused(self, trained, moved, capsys):
        path = self.paths(trained, "test")[0]
        Image.open(moved / path).rotate(180).save(moved / path)
        assert path in refusal(
            capsys, "test", "--ckpt_path", trained / "best.ckpt", "--data.root", moved
        )

    def test_a_changed_label_is_refused(self, trained, moved, capsys):
        (moved / "class0").rename(moved / "class9")
        message = refusal(
            capsys, "test", "--ckpt_path", trained / "best.ckpt", "--data.root", moved
        )
        assert "is now class9" in message

    @pytest.mark.parametrize("turn", [None, *Image.Transpose])
    def test_a_resaved_training_image_is_refused(self, trained, folder, tmp_path, capsys, turn):
        other = write_folder(tmp_path / "other", seed=5)
        image = Image.open(folder / self.paths(trained, "train")[0])
        image = image.resize((256, 128))
        image = image if turn is None else image.transpose(turn)
        image.save(other / "class0" / "specimen0" / "copy.jpg", quality=80)
        message = refusal(
            capsys, "test", "--ckpt_path", trained / "best.ckpt", "--data.root", other
        )
        assert "trained on, such as class0/specimen0/copy.jpg" in message

    def test_a_crop_of_a_training_image_stays_out_of_a_new_test_set(self, tmp_path, capsys):
        own, other = (write_folder(tmp_path / f"{n}", size=(128, 192), seed=n) for n in (1, 2))
        run_folder = fit(tmp_path / "runs", "--data.root", own)
        crop = Image.open(own / self.paths(run_folder, "train")[0]).crop((50, 10, 192, 128))
        crop.save(other / "class0" / "specimen0" / "crop.png")
        found = score(run_folder / "best.ckpt", tmp_path / "a", "--data.root", other)
        assert table(found, "predictions")["path"].nunique() == 12
        assert "views of training images: class0/specimen0/crop.png." in capsys.readouterr().out
        shutil.rmtree(own)
        score(run_folder / "best.ckpt", tmp_path / "b", "--data.root", other)
        assert "can't be ruled out" in capsys.readouterr().out

    def test_other_images_are_plainly_a_new_test_set(self, trained, tmp_path, capsys):
        other = write_folder(tmp_path / "other", specimens=0, images=3, seed=5)
        found = score(trained / "best.ckpt", tmp_path / "out", "--data.root", other)
        assert table(found, "predictions")["path"].nunique() == 6
        assert "new test set" in capsys.readouterr().out

    def test_a_training_images_mask_is_not_laid_on_a_new_namesake(self, folder, tmp_path, capsys):
        (masks := tmp_path / "masks" / "class0" / "specimen0").mkdir(parents=True)
        Image.fromarray(np.tri(64, 128, -40, np.uint8)).save(masks / "image0.png")
        own = fit(tmp_path / "runs", "--data.root", folder, "--data.exclude", tmp_path / "masks")
        other = "--data.root", write_folder(tmp_path / "other", size=(64, 128), seed=5)
        assert "drawn for a training image" in refusal(
            capsys, "test", "--ckpt_path", own / "best.ckpt", *other
        )
        score(own / "best.ckpt", tmp_path / "out", *other, "--data.exclude", "null")
        assert "can't be ruled out" not in capsys.readouterr().out

    def test_a_specimen_is_known_in_any_letter_case(self, trained, tmp_path, capsys):
        other = write_folder(tmp_path / "other", seed=5)
        for specimen in list(other.glob("*/*")):
            specimen.rename(specimen.with_name(specimen.name.upper()))
        found = score(trained / "best.ckpt", tmp_path / "out", "--data.root", other)
        assert set(table(found, "results")["held_out"]) == {"micrograph"}
        assert "were trained on" in capsys.readouterr().out


class TestRefusals:
    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            (["--data.root", "nowhere"], "nowhere"),
            (["--model.backbone", "resnet81"], "Unknown backbone 'resnet81'"),
            (["--model.weights", "none.pt"], "none.pt"),
            (["--model.freeze", 99], "7 blocks"),
            (["--model.bakbone", "x"], "bakbone"),
            (["--data.tile_sise", 64], "tile_sise"),
            (["--data.resample_to", 0.1], "--data.pixel_size"),
            (["--data.test_share", 0.9], "test_share"),
            (["--data.target", "hardness"], "--data.table"),
            (["--baselines.methods", "[gclm]"], "gclm"),
            (["--model.optimizer", "{class_path: torch.optim.Adm}"], "Adm"),
            (["--optimizer", "SGD"], "--model.optimizer"),
            (["--data", "nowhere.Welds"], "working folder"),
            (["--trainer.accelerator", "abacus"], "abacus"),
            (["--trainer.max_epochs", 0], "max_epochs"),
            (["--trainer.sync_batchnorm", "true"], "activations"),
            (["--model.freeze", 0, "--data.augmentation", NORMALISING], "Remove Normalize"),
            (["--seed_everything", -1], "seed_everything"),
            (["--config", "absent.yaml"], "absent.yaml"),
        ],
    )
    def test_bad_options(self, folder, tmp_path, capsys, options, cause):
        arguments = *QUICK, "--data.root", folder, "--trainer.default_root_dir", tmp_path
        assert cause in refusal(capsys, "fit", *arguments, *options)
        assert not list(tmp_path.iterdir())

    @pytest.mark.parametrize(
        ("layout", "cause"),
        [
            ({"specimens": 0, "images": 2}, "too small to split"),
            ({}, "broken.png"),
        ],
    )
    def test_bad_data(self, tmp_path, capsys, layout, cause):
        root = write_folder(tmp_path / "data", **layout)
        if not layout:
            image = next(root.rglob("*.png"))
            image.with_name("broken.png").write_bytes(image.read_bytes()[:200])
        arguments = *QUICK, "--data.root", root, "--trainer.default_root_dir", tmp_path / "runs"
        assert cause in refusal(capsys, "fit", *arguments)
        assert not (tmp_path / "runs").exists()

    @pytest.mark.parametrize(
        ("text", "cause"),
        [
            ("model: {freez: all}", "freez"),
            ("model:\n  freeze:", "line 2: freeze has no value"),
            ("model: {weights: null}", "model.weights"),
            ("data: {batch_size: null}", "data.batch_size"),
            ("model: [", "own.yaml"),
            ("", "no settings"),
        ],
    )
    def test_a_slip_in_a_config_is_named(self, tmp_path, capsys, text, cause):
        (tmp_path / "own.yaml").write_text(text)
        assert cause in refusal(capsys, "fit", "--config", tmp_path / "own.yaml")

    def test_a_config_is_read_the_same_in_any_encoding(self, tmp_path, capsys):
        (tmp_path / "own.yaml").write_text("data: {root: données}", encoding="utf-16")
        assert "données doesn't exist" in refusal(capsys, "fit", "--config", tmp_path / "own.yaml")

    def test_an_untrained_network_is_never_tested(self, folder, capsys):
        assert "--ckpt_path" in refusal(capsys, "test", "--data.root", folder)

    @pytest.mark.parametrize("option", [("--model.pooling", "last"), ("--data.split_by", "tile")])
    def test_an_option_that_the_checkpoint_would_overrule(self, trained, capsys, option):
        assert option[0] in refusal(capsys, "test", "--ckpt_path", trained / "best.ckpt", *option)


def test_help_and_the_package_import_nothing_heavy():
    script = "import sys, texture_lightning.cli.main as m; m.main(['--help']); print(*sys.modules)"
    out, _ = finish(start(program=("-c", script)))
    assert "compare" in out
    assert {"torch", "numpy"}.isdisjoint(out.split())


def test_a_callback_object_may_hold_an_open_file(folder, tmp_path):
    class Write(Callback):
        def __init__(self, file):
            self.file = file

        def on_train_end(self, trainer, module):
            self.file.write(" ".join(type(own).__name__ for own in trainer.callbacks[:3]))

    with (tmp_path / "order.txt").open("w") as file:
        callbacks = [{"class_path": "Timer"}, Write(file), {"class_path": "LearningRateMonitor"}]
        tl.fit(
            {"root": folder, "tile_size": 64, "find_overlaps": False},
            model=SMALL,
            trainer={"callbacks": callbacks, "default_root_dir": tmp_path},
            baselines={"methods": []},
        )
    assert (tmp_path / "order.txt").read_text() == "Timer Write LearningRateMonitor"


def test_a_command_ends_without_a_word_on_the_error_stream(trained, folder, tmp_path):
    options = "--ckpt_path", trained / "best.ckpt", "--images", folder, "--out", tmp_path
    assert finish(start("predict", *options))[1] == ""
