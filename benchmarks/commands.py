"""Timing whole commands from a cold cache, and printing Markdown tables."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PRODUCT = ("-m", "texture_lightning")


class Timing(NamedTuple):
    started: float
    seconds: float
    peak_gb: float
    output: str


def timed(*arguments: object, **variables: str) -> Timing:
    """Run Python with `arguments` and environment `variables`, on an empty cache."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as log:
        environment = os.environ | {"TEXTURE_LIGHTNING_CACHE": empty} | variables
        started = time.time()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=log, stderr=log, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.time() - started
        log.seek(0)
        output = log.read()
    if status:
        raise SystemExit(output)
    return Timing(started, seconds, usage.ru_maxrss / 1e6, output)


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser that takes the folder of the real data sets."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="a folder with uhcsdb/, ti6al4v/ and kth_tips/")
    return made


def heading(*cells: str) -> None:
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
