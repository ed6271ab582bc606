"""Measure the overlap search from an empty cache: recall, false joins and time.

    python benchmarks/overlap.py [--counts 100 200 400 800] [--data DIR]

DIR holds `uhcsdb/` and `annealing_fields.csv`, and adds a row for the annealing task.
"""

import argparse
import os
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from texture_lightning.data.cache import FOLDER_VARIABLE, Cache, content_key
from texture_lightning.data.io.reader import read_micrograph
from texture_lightning.data.overlap.search import find_overlaps

WIDTH, HEIGHT = 1024, 768
ROW = "{:<12}{:>8}{:>8}{:>8}{:>13}{:>9}{:>8}{:>15}"


def generated_view(index: int) -> np.ndarray:
    """Return a two-phase field, or for an odd index a turned and magnified part of the last one."""
    coarse = np.random.default_rng(index // 2).standard_normal((96, 128), np.float32)
    field = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), 1), (WIDTH, HEIGHT))
    image = np.where(field > 0.1, np.uint8(190), np.uint8(70))
    random = np.random.default_rng([1, index])
    if index % 2:
        centre = random.uniform(0.3, 0.7, 2) * (WIDTH, HEIGHT)
        view = cv2.getRotationMatrix2D(centre, random.uniform(0, 360), random.uniform(1, 3))
        image = cv2.warpAffine(image, view, (WIDTH, HEIGHT))
    return image + random.integers(0, 60, image.shape, np.uint8)


def pairs(*labellings: Iterable[object]) -> int:
    """Count the pairs of images that every labelling puts together."""
    return sum(n * (n - 1) // 2 for n in Counter(zip(*labellings, strict=True)).values())


def measure(
    name: str, load: Callable[[int], np.ndarray], fields: Sequence[int], specimens: Sequence[int]
) -> None:
    """Print one row. A false join is a pair of images of different specimens in one group."""
    count = len(fields)
    digests = [content_key(name, index) for index in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        os.environ[FOLDER_VARIABLE] = folder
        wall, cpu = time.perf_counter(), time.process_time()
        labels = find_overlaps(digests, load, Cache()).tolist()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    recall = f"{pairs(labels, fields) / pairs(fields):.1%}"
    false_joins = pairs(labels) - pairs(labels, specimens)
    times = f"{wall:.1f}", f"{cpu:.1f}", f"{1000 * cpu / count:.0f}"
    print(ROW.format(name, count, pairs(fields), recall, false_joins, *times), flush=True)


def measure_annealing(data: Path) -> None:
    """Measure against the known fields of the annealing task."""
    table = pd.read_csv(data / "annealing_fields.csv")
    address = (data / "uhcsdb" / "microstructures.sqlite").resolve().as_uri() + "?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as database:
        specimens = dict(database.execute("select path, sample_key from micrograph"))
    images = [read_micrograph(data / "uhcsdb" / "micrographs" / p).pixels for p in table.path]
    measure("annealing", images.__getitem__, list(table.field), list(table.path.map(specimens)))


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="*", default=[100, 200, 400, 800])
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    headings = "images", "pairs", "recall", "false joins", "wall s", "CPU s", "CPU ms/image"
    print(ROW.format("", *headings))
    if arguments.data:
        measure_annealing(arguments.data)
    for count in arguments.counts:
        fields = [index // 2 for index in range(count)]
        measure("generated", generated_view, fields, fields)


if __name__ == "__main__":
    main()
