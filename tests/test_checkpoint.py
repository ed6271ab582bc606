import os
import shutil
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import texture_lightning as tl
from tests.commands import QUICK, refusal, run, score, table
from tests.generated import write_folder
from texture_lightning import InputError, Predictor, TextureModule

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1.ckpt"


class Trap:
    def __init__(self, marker):
        self.marker = str(marker)

    def __reduce__(self):
        return os.mkdir, (self.marker,)


@pytest.fixture
def edited(trained, tmp_path):
    def save(edit):
        checkpoint = torch.load(trained / "best.ckpt", weights_only=True)
        edit(checkpoint)
        torch.save(checkpoint, tmp_path / "edited.ckpt")
        return tmp_path / "edited.ckpt"

    return save


def test_format_1_still_opens_offline(tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", pytest.fail)
    root = write_folder(tmp_path / "data", images=3, size=(64, 128))
    stored = np.loadtxt(FORMAT_1.with_suffix(".txt"))
    predicted = Predictor(FORMAT_1, "cpu").predict(root)
    np.testing.assert_allclose(predicted["p_class1"], stored, atol=1e-3)
    tested = score(FORMAT_1, tmp_path / "out", "--data.root", root)
    assert (
        table(tested, "results")
        .query("method == 'network' and metric == 'accuracy'")["value"]
        .min()
        == 1
    )


def test_a_run_of_format_1_resumes_as_it_would_have(folder, tmp_path):
    last = shutil.copy(FORMAT_1.with_name("format_1_last.ckpt"), tmp_path)
    done = tl.fit(folder, trainer={"max_epochs": 4}, ckpt_path=last)
    predicted = Predictor(done.folder / "last.ckpt", "cpu").predict(folder)
    expected = np.loadtxt(FORMAT_1.with_name("format_1_last.txt"))
    np.testing.assert_allclose(predicted["p_class1"], expected, atol=2e-3)


@pytest.mark.parametrize("kind", ["network", "descriptor", "reference", "pixels"])
def test_format_2_predicts_as_when_it_was_written(kind, tmp_path):
    stored = FORMAT_1.with_name("format_2") / f"{kind}.ckpt"
    new = write_folder(tmp_path / "new", images=1, seed=9)
    predicted = tl.predict(stored, new, tmp_path / "out", pixel_size=0.5, precision="32-true")
    expected = pd.read_csv(stored.with_suffix(".csv"))
    np.testing.assert_allclose(predicted[expected.columns], expected, rtol=2e-3, atol=2e-3)


def test_a_newer_format_is_refused_by_name(edited, capsys):
    path = edited(lambda checkpoint: checkpoint.update(format_version=3))
    assert "format version 3" in refusal(capsys, "test", "--ckpt_path", path)


@pytest.mark.parametrize("damage", ["cut", "flip", "empty"])
def test_a_damaged_checkpoint_is_named(trained, tmp_path, capsys, damage):
    content = bytearray((trained / "best.ckpt").read_bytes())
    content[len(content) // 2] ^= 255
    kept = {"cut": len(content) // 2, "flip": len(content), "empty": 0}[damage]
    (tmp_path / "bad.ckpt").write_bytes(content[:kept])
    assert "bad.ckpt is damaged" in refusal(capsys, "test", "--ckpt_path", tmp_path / "bad.ckpt")


def test_pickled_code_never_runs(edited, folder, tmp_path, capsys):
    path = edited(lambda checkpoint: checkpoint.update(extra=Trap(tmp_path / "ran")))
    refusal(capsys, "test", "--ckpt_path", path)
    refusal(capsys, "predict", "--ckpt_path", path, "--images", folder, "--out", tmp_path)
    for backbone in ("test_resnet", "shufflenet_v2"):
        options = "--data.root", folder, "--model.backbone", backbone, "--model.weights", path
        refusal(capsys, "fit", *QUICK, *options)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "place",
    [
        lambda settings: settings["data"].update(class_path="stranger.Thing"),
        lambda settings: settings["model"].update(optimizer={"class_path": "stranger.Thing"}),
        lambda settings: settings["model"].update(optimizer='{"class_path": "stranger.Thing"}'),
        lambda settings: settings["model"].update(optimizer="more_settings.yaml"),
        lambda settings: settings["baselines"].update(methods=[{"class_path": "stranger.Thing"}]),
        lambda settings: settings["data"].update(
            class_path="texture_lightning.datamodules.base.os.system"
        ),
    ],
)
def test_a_strangers_class_path_is_not_imported(edited, tmp_path, monkeypatch, capsys, place):
    (tmp_path / "stranger.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    path = edited(lambda checkpoint: place(checkpoint["settings"]))
    assert "could run any code" in refusal(capsys, "test", "--ckpt_path", path)


def test_python_refuses_a_strangers_optimiser_too(edited):
    optimizer = {"class_path": "stranger.Thing"}
    path = edited(lambda checkpoint: checkpoint["settings"]["model"].update(optimizer=optimizer))
    with pytest.raises(InputError, match="could run any code"):
        TextureModule.load_from_checkpoint(path)


def test_a_class_in_the_users_own_config_is_trusted(edited, tmp_path, monkeypatch):
    source = "from texture_lightning.descriptors import LBP\nclass Own(LBP): ..."
    (tmp_path / "own_descriptor.py").write_text(source)
    (tmp_path / "own.yaml").write_text("baselines: {methods: [{class_path: own_descriptor.Own}]}")
    monkeypatch.syspath_prepend(tmp_path)
    methods = [{"class_path": "own_descriptor.Own"}]
    path = edited(lambda checkpoint: checkpoint["settings"]["baselines"].update(methods=methods))
    assert run("test", "--ckpt_path", path, "--config", tmp_path / "own.yaml") == 0
    assert set(table(next(tmp_path.glob("test_*")), "results")["method"]) == {"network", "Own"}
