"""Running the real command line, with a small network that needs no download."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import torch

from texture_lightning.cli.main import main

SMALL = {"backbone": "test_resnet", "weights": "random"}
EXACT = "--trainer.precision", "32-true"
SMALL_MODEL = ["--model.backbone", "test_resnet", "--model.weights", "random"]
QUICK = [
    *SMALL_MODEL,
    *("--data.tile_size", 64, "--data.batch_size", 8, "--data.find_overlaps", "false"),
    *("--baselines.methods", "[majority,grey,lbp]", "--baselines.trees", 20),
    *("--trainer.max_epochs", 2, "--trainer.accelerator", "cpu"),
]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def start(*arguments, program=("-m", "texture_lightning"), **environment):
    """Start the program in a process of its own."""
    return subprocess.Popen(
        [sys.executable, *map(str, (*program, *arguments))],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"} | environment,
    )


def finish(process):
    """Wait for a process to succeed, and return what it printed."""
    out, err = process.communicate(timeout=90)
    assert process.returncode == 0, err
    return out, err


def fit(runs, *arguments):
    """Fit quickly, and return the run's folder."""
    assert run("fit", *QUICK, "--trainer.default_root_dir", runs, *arguments) == 0
    (folder,) = Path(runs).iterdir()
    return folder


def score(checkpoint, out, *arguments, command="test"):
    """Test a checkpoint, and return the folder of results."""
    assert (
        run(command, "--ckpt_path", checkpoint, "--trainer.default_root_dir", out, *arguments) == 0
    )
    (folder,) = Path(out).iterdir()
    return folder


def refusal(capsys, *arguments):
    """Run a command that must fail with one message, and return that."""
    capsys.readouterr()
    assert run(*arguments) == 1
    message = capsys.readouterr().err
    assert message.startswith("Error: ")
    assert "Traceback" not in message
    return message


def table(folder, name):
    return pd.read_csv(Path(folder) / f"{name}.csv")


def weights(checkpoint):
    return torch.load(checkpoint, weights_only=True)["state_dict"]


def assert_same_weights(one, other):
    torch.testing.assert_close(weights(one), weights(other), rtol=0, atol=0, equal_nan=True)
