"""Interruptions and broken disks lose nothing."""

import errno
import shutil
import signal
import time
from pathlib import Path

import pytest

import texture_lightning
from tests.commands import QUICK, assert_same_weights, finish, fit, refusal, run, start, table
from texture_lightning.checkpoint import load_checkpoint

PLATEAU = (
    "{class_path: torch.optim.lr_scheduler.ReduceLROnPlateau,"
    " init_args: {patience: 0, threshold: 0.5}}"
)


@pytest.fixture(scope="module")
def training(folder):
    options = (
        "--model.freeze",
        "partial",
        "--model.learning_rate",
        1e-3,
        "--model.scheduler",
        PLATEAU,
    )
    return "--data.root", folder, *options, "--trainer.precision", "32-true"


def test_resuming_in_a_moved_folder_gives_the_uninterrupted_run(training, tmp_path):
    whole = fit(tmp_path / "whole", *training, "--trainer.max_epochs", 6)
    moved = shutil.move(
        fit(tmp_path / "half", *training, "--trainer.max_epochs", 3), tmp_path / "moved"
    )
    assert run("fit", "--ckpt_path", moved / "last.ckpt", "--trainer.max_epochs", 6) == 0
    for name in ("best.ckpt", "last.ckpt"):
        assert_same_weights(moved / name, whole / name)
    assert (moved / "results.csv").read_text() == (whole / "results.csv").read_text()


def test_a_run_that_stopped_early_stays_stopped(training, tmp_path):
    stopping = "--early_stopping.patience", 1, "--early_stopping.min_delta", 100
    folder = fit(tmp_path, *training, *stopping, "--trainer.max_epochs", 9)
    assert run("fit", "--ckpt_path", folder / "last.ckpt") == 0
    assert load_checkpoint(folder / "last.ckpt")[0]["epoch"] == 1


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_an_epoch_to_resume_from(training, tmp_path, how):
    endless = "--trainer.max_epochs", 1000, "--early_stopping.patience", 1000
    process = start("fit", *QUICK, *training, *endless, "--trainer.default_root_dir", tmp_path)
    while not (saved := list(tmp_path.glob("*/last.ckpt"))) and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(how)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode != 0
    epochs = load_checkpoint(saved[0])[0]["epoch"] + 2
    assert run("fit", "--ckpt_path", saved[0], "--trainer.max_epochs", epochs) == 0
    assert load_checkpoint(saved[0])[0]["epoch"] == epochs - 1


def test_a_full_disk_keeps_the_last_checkpoint(training, tmp_path, monkeypatch, capsys):
    folder = fit(tmp_path, *training)
    before, write = (folder / "last.ckpt").read_bytes(), Path.write_bytes

    def fill_up(path, content):
        write(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    message = refusal(capsys, "fit", "--ckpt_path", folder / "last.ckpt", "--trainer.max_epochs", 4)
    assert ".ckpt: No space left" in message
    assert (folder / "last.ckpt").read_bytes() == before
    assert not list(folder.glob(".*"))


def test_an_installation_that_cannot_be_written_to_works(folder, tmp_path):
    source, home = Path(texture_lightning.__file__).parent, tmp_path / "home"
    skipped = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(source, tmp_path / "site" / source.name, ignore=skipped)
    # A file where a folder is wanted stops even the superuser, which permissions don't.
    for blocked in (
        home,
        *(path.with_name("__pycache__") for path in package.rglob("__init__.py")),
    ):
        blocked.touch()
    before = sorted(package.rglob("*"))
    options = "--images", folder, "--descriptors", "lbp", "--out", tmp_path / "features.csv"
    places = {"PYTHONPATH": str(package.parent), "HOME": str(home), "XDG_CACHE_HOME": str(home)}
    _, err = finish(start("features", *options, program=("-P", "-m", source.name), **places))
    assert not err
    assert len(table(tmp_path, "features")) == 18
    assert sorted(package.rglob("*")) == before


def test_two_quiet_runs_share_one_cache_and_survive_its_damage(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTURE_LIGHTNING_CACHE", str(tmp_path / "cache"))
    options = *QUICK, "--data.root", folder, "--trainer.default_root_dir", tmp_path / "runs"
    for process in [start("fit", *options) for _ in range(2)]:
        out, err = finish(process)
        assert not err
        assert "Tip" not in out
    for file in (tmp_path / "cache").rglob("*.npy"):
        file.write_bytes(file.read_bytes()[:-9] + bytes(9))
    assert run("fit", *options) == 0
    results = [(folder / "results.csv").read_text() for folder in (tmp_path / "runs").iterdir()]
    assert results == results[:1] * 3
