"""The manual's examples run as written."""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd

from tests.commands import finish, fit, refusal, run, score, start
from texture_lightning.methods import catalogue
from texture_lightning.networks.catalogue import build_backbone

DOCS = Path(__file__).parents[1] / "docs"


def cells(page, language="python"):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_a_file_and_a_heading():
    for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]:
        text = page.read_text(encoding="utf-8")
        for name, anchor in re.findall(r"\]\(([\w./]*)(?:#([\w-]+))?\)", text):
            target = page.parent / (name or page.name)
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def test_the_api_example(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "my_micrographs")
    shutil.copytree(folder / "class1" / "specimen4", tmp_path / "new_batch")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("logging.basicConfig", lambda **options: None)
    # Random weights need no download.
    monkeypatch.setattr(
        catalogue, "build_backbone", lambda name, _, *rest: build_backbone(name, "random", *rest)
    )
    names = {}
    for cell in cells("api.md"):
        exec(cell, names)
    assert names["comparison"].checkpoint.is_file()
    assert set(names["tested"].results["method"]) == {"network", "lbp"}
    assert list(names["table"]["prediction"]) == ["class1"] * 3
    assert names["vectors"].shape == (3, 2048)


def test_the_callback_and_logger_example(folder, tmp_path, monkeypatch, capsys):
    for language, name in (("python", "watch.py"), ("yaml", "watch.yaml")):
        (cell,) = (cell for cell in cells("extending.md", language) if f"# {name}" in cell)
        (tmp_path / name).write_text(cell)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    options = "--data.root", folder, "--baselines.methods", "[]", "--model.freeze", "partial"
    done = fit("runs", *options, "--config", "watch.yaml")
    assert capsys.readouterr().out.count("val/accuracy is") == 3  # two epochs, then the best
    (log,) = Path("logs").rglob("metrics.csv")
    assert pd.read_csv(log)["val/accuracy"].count() == 2
    assert not list(done.glob("events.*"))

    # The checkpoint starts neither, with or without trust. A config does.
    for out, given, is_used in (
        ("plain", [], False),
        ("trusted", ["--trust", "watch.PrintScore"], False),
        ("named", ["--config", "watch.yaml"], True),
    ):
        score(done / "best.ckpt", out, *given, command="validate")
        assert ("val/accuracy is" in capsys.readouterr().out) == is_used
    score(done / "best.ckpt", "tested")
    assert list(Path("logs").rglob("metrics.csv")) == [log]

    resume = "fit", "--ckpt_path", done / "last.ckpt", "--trainer.max_epochs", 3
    assert "watch.PrintScore" in refusal(capsys, *resume)
    assert run(*resume, "--config", done / "config.yaml") == 0
    assert "val/accuracy is" in capsys.readouterr().out


def test_importing_changes_no_setting_of_the_process():
    # The libraries come first, since what they do on import isn't this package's doing.
    script = """
import gc, logging, os, warnings
import lightning.pytorch.cli, matplotlib.figure, sklearn.ensemble, sklearn.manifold, scipy.stats
import cv2, numba, timm, tifffile, torch, bs4, openpyxl
from PIL import Image
def settings():
    levels = [logging.getLogger(name).level for name in ("", "tifffile", "lightning.pytorch")]
    return list(warnings.filters), levels, dict(os.environ), Image.MAX_IMAGE_PIXELS, gc.isenabled()
before = settings()
from texture_lightning import fit, compare, predict, features, export, read_micrograph
assert settings() == before
assert not logging.getLogger("texture_lightning").handlers
"""
    assert finish(start(program=("-c", script))) == ("", "")
