"""An option that a message or the manual names exists for that command, and settles the matter."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import torch
import yaml
from PIL import Image

from tests.commands import fit, refusal, run, score, table
from tests.generated import write_folder
from texture_lightning.data.manifest import make_manifest
from texture_lightning.datamodules import MicrographDataModule

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1.ckpt"


def write_table(root, path, encoding="utf-8", **columns):
    files = sorted(file.relative_to(root) for file in root.rglob("*.png"))
    labels, pieces, _ = zip(*(file.parts for file in files), strict=True)
    rows = pd.DataFrame({"path": files, "label": labels, "sample": pieces, **columns})
    rows.to_csv(path, index=False, encoding=encoding)
    return path


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("new"), specimens=1, size=(64, 64), seed=9)


def test_features_takes_the_options_of_a_table(new, tmp_path, capsys):
    sheet = write_table(new, tmp_path / "t.csv", "cp1251", phase=["перлит", "феррит"] * 2)
    command = "features", "--images", sheet, "--descriptors", "grey", "--out", tmp_path / "f.csv"
    assert " --encoding" in refusal(capsys, *command)
    assert run(*command, "--encoding", "cp1251", "--root", new, "--where", "phase=феррит") == 0
    assert list(table(tmp_path, "f")["path"].str[-10:]) == ["image1.png"] * 2
    assert "about a table" in refusal(capsys, "features", "--images", new, "--where", "a=b")


def test_a_model_from_a_table_is_tested_on_folders(folder, new, tmp_path, capsys):
    sheet = write_table(folder, tmp_path / "t.csv")
    options = "--data.table", sheet, "--data.target", "label", "--data.specimen_column", "sample"
    best = fit(tmp_path / "runs", "--data.root", folder, *options, "--baselines.methods", "[]")
    best /= "best.ckpt"
    on_folders = "--data.root", new, "--data.table", "null"
    assert table(score(best, tmp_path / "out", *on_folders), "predictions")["path"].nunique() == 4
    message = refusal(capsys, "test", "--ckpt_path", best, *on_folders, "--data.where", "a=b")
    assert "--data.where is about a table" in message


def test_a_format_1_model_from_folders_is_tested_on_a_table(new, tmp_path):
    options = "--data.root", new, "--data.table", write_table(new, tmp_path / "t.csv")
    tested = score(FORMAT_1, tmp_path / "out", *options)
    assert table(tested, "predictions")["path"].nunique() == 4


def test_a_format_1_run_reads_its_table_as_it_did_under_its_own_config(folder, tmp_path, capsys):
    old = torch.load(FORMAT_1, weights_only=True)
    sheet = write_table(folder, tmp_path / "t.csv", um_per_px=0.3)  # a name that it didn't know
    old["settings"]["data"]["init_args"] |= {"root": str(folder), "table": str(sheet)}
    torch.save(old, tmp_path / "best.ckpt")
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"data": old["settings"]["data"]}))
    score(tmp_path / "best.ckpt", tmp_path / "out", "--config", tmp_path / "config.yaml")
    assert "new test set" not in "".join(capsys.readouterr())


def test_runs_among_the_images_raise_no_notice(folder, trained, tmp_path, capsys):
    root = shutil.copytree(folder, tmp_path / "steel")
    shutil.copytree(trained, root / "checkpoints")
    options = "--descriptors", "grey", "--out", tmp_path / "f.csv"
    assert run("features", "--images", root, *options) == 0
    assert len(table(tmp_path, "f")) == 18
    assert "Passing over" not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("command", "images", "option"),
    [("predict", "--images", "--channel"), ("test", "--data.root", "--data.channel")],
)
def test_a_channel_is_chosen_after_training(
    trained, new, tmp_path, capsys, command, images, option
):
    for file in new.rglob("*.png"):
        grey = np.asarray(Image.open(file))
        (path := tmp_path / "four" / file.relative_to(new)).parent.mkdir(
            parents=True, exist_ok=True
        )
        channels = np.stack([grey // 2, grey, grey // 3, grey // 4])
        tifffile.imwrite(path.with_suffix(".tif"), channels, imagej=True, metadata={"axes": "CYX"})
    out = "--out" if command == "predict" else "--trainer.default_root_dir"
    start = command, "--ckpt_path", trained / "best.ckpt", out
    assert run(*start, tmp_path / "refused", images, tmp_path / "four") == 1
    assert f"with {option}." in capsys.readouterr().err
    assert run(*start, tmp_path / "chosen", images, tmp_path / "four", option, 2) == 0
    assert run(*start, tmp_path / "grey", images, new) == 0
    chosen, grey = (next((tmp_path / name).rglob("predictions.csv")) for name in ("chosen", "grey"))
    assert list(pd.read_csv(chosen)["p_class1"]) == list(pd.read_csv(grey)["p_class1"])


def test_masks_that_are_gone_name_their_option(trained, tmp_path, capsys):
    options = "--ckpt_path", trained / "best.ckpt", "--data.exclude", tmp_path / "gone"
    assert "--data.exclude" in refusal(capsys, "test", *options)


def test_all_classes_to_trust_are_named_at_once(trained, tmp_path, capsys):
    entries = torch.load(trained / "best.ckpt", weights_only=True)
    entries["settings"]["baselines"]["methods"] = [{"class_path": name} for name in ("a.B", "c.D")]
    torch.save(entries, tmp_path / "own.ckpt")
    assert "--trust a.B,c.D." in refusal(capsys, "test", "--ckpt_path", tmp_path / "own.ckpt")


def test_a_data_set_of_ones_own_says_where_its_specimens_came_from(caplog):
    class Welds(MicrographDataModule):
        def list_micrographs(self):
            return make_manifest([Path("a"), Path("b")], Path(), "good", specimen=["w1", "w2"])

    with caplog.at_level("INFO", "texture_lightning"):
        Welds().listing()
    assert "2 specimens, from Welds: w1, w2." in caplog.text


@pytest.mark.parametrize("command", ["fit", "compare", "predict"])
def test_help_shows_defaults_and_no_python_types(command, capsys):
    with pytest.raises(SystemExit):
        run(command, "--help")
    shown = " ".join(capsys.readouterr().out.split())
    assert "(default: " in shown
    assert not [word for word in ("type:", "Optional[", "Union[", "dict[") if word in shown]
