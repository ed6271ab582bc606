"""Interruptions and broken disks lose nothing."""

import errno
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
import yaml

import texture_lightning
from tests.commands import QUICK, assert_same_weights, finish, fit, refusal, run, start, table
from tests.forking import Forked
from texture_lightning.callbacks.stopping import Patience
from texture_lightning.checkpoint.file import Checkpoint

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
    training = *training, "--trainer.check_val_every_n_epoch", 2, "--trainer.limit_val_batches", 1
    whole = fit(tmp_path / "whole", *training, "--trainer.max_epochs", 6)
    moved = shutil.move(
        fit(tmp_path / "half", *training, "--trainer.max_epochs", 4), tmp_path / "moved"
    )
    config, results = ((moved / name).read_text() for name in ("config.yaml", "results.csv"))
    assert run("fit", "--ckpt_path", moved / "last.ckpt", "--trainer.max_epochs", 6) == 0
    for name in ("best.ckpt", "last.ckpt"):
        assert_same_weights(moved / name, whole / name)
    assert (moved / "results.csv").read_text() == (whole / "results.csv").read_text()
    assert (moved / "config.yaml").read_text() == config
    assert (moved / "earlier_1" / "results.csv").read_text() == results
    resumed = yaml.safe_load((moved / "config_resumed_1.yaml").read_text())["trainer"]
    kept = ("max_epochs", "check_val_every_n_epoch", "limit_val_batches")
    assert [resumed[key] for key in kept] == [6, 2, 1]


def test_a_checkpoint_among_other_files_resumes_in_a_folder_of_its_own(trained, tmp_path):
    shutil.copy(trained / "last.ckpt", tmp_path)
    (tmp_path / "best.ckpt").write_text("another run's")
    run("fit", "--ckpt_path", tmp_path / "last.ckpt")
    assert (tmp_path / "best.ckpt").read_text() == "another run's"
    assert {path.name for path in tmp_path.iterdir() if path.is_file()} == {
        "best.ckpt",
        "last.ckpt",
    }


def test_a_run_that_stopped_early_stays_stopped(training, tmp_path):
    stopping = "--early_stopping.patience", 1, "--early_stopping.min_delta", 100
    folder = fit(tmp_path, *training, *stopping, "--trainer.max_epochs", 9)
    assert run("fit", "--ckpt_path", folder / "last.ckpt") == 0
    assert Checkpoint.load(folder / "last.ckpt").entries["epoch"] == 1


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_signal_leaves_an_epoch_to_resume_from(training, tmp_path, how):
    endless = "--trainer.max_epochs", 1000, "--early_stopping.patience", 1000
    fork = Forked("fit", *QUICK, *training, *endless, "--trainer.default_root_dir", tmp_path)
    while not (saved := list(tmp_path.glob("*/last.ckpt"))) and fork.process.is_alive():
        time.sleep(0.01)
    os.kill(fork.process.pid, signal.Signals[how])
    assert fork.wait() not in (0, None)
    assert "Traceback" not in fork.printed[1]
    epochs = Checkpoint.load(saved[0]).entries["epoch"] + 2
    assert run("fit", "--ckpt_path", saved[0], "--trainer.max_epochs", epochs) == 0
    assert Checkpoint.load(saved[0]).entries["epoch"] == epochs - 1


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
    assert not list(folder.glob(".*.partial"))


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
    for fork in [Forked("fit", *options) for _ in range(2)]:
        out, err = fork.finish()
        assert not err
        assert "Tip" not in out
    for file in (tmp_path / "cache").rglob("*.npy"):
        file.write_bytes(file.read_bytes()[:-9] + bytes(9))
    assert run("fit", *options) == 0
    results = [(folder / "results.csv").read_text() for folder in (tmp_path / "runs").iterdir()]
    assert results == results[:1] * 3


def test_a_resume_drops_no_callback_or_logger_in_silence(training, tmp_path, capsys):
    watched = "--trainer.callbacks+=LearningRateMonitor"
    logged = "--trainer.logger", "CSVLogger", "--trainer.logger.save_dir", tmp_path / "logs"
    folder = fit(tmp_path / "runs", *training, watched, *logged, "--trainer.max_epochs", 1)
    resume = "fit", "--ckpt_path", folder / "last.ckpt", "--trainer.max_epochs", 2
    trusted = "--trust", "lightning.pytorch.callbacks.LearningRateMonitor"
    assert "Give trainer.callbacks again" in refusal(capsys, *resume, *trusted)
    assert run(*resume, watched) == 0
    assert "CSVLogger wasn't given again" in capsys.readouterr().out
    assert run(*resume, "--trainer.callbacks", "[]") == 0


def test_early_stopping_knows_which_way_a_score_improves():
    scores = "val/loss", "val/mae", "val/accuracy", "val/macro_f1"
    assert [Patience(monitor=score).mode for score in scores] == ["min", "min", "max", "max"]
