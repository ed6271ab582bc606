"""The manual's examples run as written."""

import re
import shutil
from pathlib import Path

from tests.commands import finish, start
from texture_lightning.methods import catalogue
from texture_lightning.networks.catalogue import build_backbone

DOCS = Path(__file__).parents[1] / "docs"


def cells(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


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
