"""Kill `fit` and `compare` at random moments, and check that going on gives the same result.

Every second kill waits until a checkpoint, table or cache file is half written.
"""

import argparse
import contextlib
import io
import multiprocessing
import os
import random
import tempfile
import time
from pathlib import Path

import pandas as pd

from texture_lightning.checkpoint.file import Checkpoint
from texture_lightning.cli.main import main as program

DATA = "--data Voronoi --data.case 2 --data.shift 2 --data.images_per_class 24 --data.size 64"
MODEL = "--model.backbone test_resnet --model.weights random --model.freeze partial"
METHODS = (
    "{glcm: {descriptor: glcm, trees: 20}, textons: {descriptor: textons, trees: 20},"
    " recommended: {model: {backbone: test_resnet, weights: random}}}"
)
# A server that has done the imports forks each run, so that the kills land in the work.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["texture_lightning.cli.training", "texture_lightning.workflows.compare"]
)


def quietly(arguments: list[str], folder: Path) -> None:
    os.environ["TEXTURE_LIGHTNING_CACHE"] = str(folder / "cache")
    with contextlib.redirect_stdout(io.StringIO()):
        raise SystemExit(program(arguments))


def start(command: str, folder: Path) -> multiprocessing.process.BaseProcess:
    out = folder / "out"
    if command == "compare":
        arguments = [*DATA.split(), "--methods", METHODS, "--repeats", "1", "--out", str(out)]
    elif last := list(out.glob("*/last.ckpt")):
        arguments = ["--ckpt_path", str(last[0])]
    else:
        arguments = f"{DATA} {MODEL} --trainer.max_epochs 8 --baselines.trees 20".split()
        arguments += ["--trainer.default_root_dir", str(out)]
    process = CONTEXT.Process(target=quietly, args=([command, *arguments], folder))
    process.start()
    return process


def finish(command: str, folder: Path) -> str:
    process = start(command, folder)
    process.join()
    assert process.exitcode == 0
    pattern = "out/predictions.csv" if command == "compare" else "out/*/predictions.csv"
    return max(folder.glob(pattern)).read_text()


def trial(command: str, folder: Path, delay: float, while_writing: bool) -> tuple[bool, bool]:
    """Kill one run, and tell whether it was still running and whether it left half a file."""
    process = start(command, folder)
    process.join(delay)
    while while_writing and process.is_alive() and not list(folder.rglob("*.partial")):
        pass
    running = process.is_alive()
    process.kill()
    process.join()
    for pattern, read in (("*.ckpt", Checkpoint.load), ("*.csv", pd.read_csv)):
        for path in folder.rglob(pattern):
            if path.parent.suffix != ".partial":
                read(path)
    return running, any(folder.rglob("*.partial"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    kills, rng = parser.parse_args().kills, random.Random(0)
    for command in ("fit", "compare"):
        with tempfile.TemporaryDirectory() as name:
            finish(command, Path(name, "warm-up"))
            begun = time.perf_counter()
            expected = finish(command, Path(name, "whole"))
            length, outcomes = time.perf_counter() - begun, []
            while len(outcomes) < kills:
                folder, delay = Path(tempfile.mkdtemp(dir=name)), rng.uniform(0, length)
                killed, writing = trial(command, folder, delay, bool(len(outcomes) % 2))
                if killed:
                    outcomes.append((writing, finish(command, folder) == expected))
        writing, same = map(sum, zip(*outcomes, strict=True))
        print(f"{command}: {kills} kills, {writing} in a write; {same} ended the same.")


if __name__ == "__main__":
    main()
