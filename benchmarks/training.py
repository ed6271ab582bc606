"""Time `fit` beside the plain Lightning script, as whole commands and in images a second.

Both get the same tile files and the same split: annealing crops at 224 pixels, Ti-6Al-4V at 80.
"""

import json
import os
import tempfile
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from commands import PRODUCT, Timing, heading, parser, row, timed
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from texture_lightning.datamodules import UHCSDB, Ti6Al4V
from texture_lightning.report.formats import with_interval

PEER = Path(__file__).with_name("plain_lightning.py")
FITS: dict[str, tuple[str, ...]] = {"fit": (), "fit, float32": ("--trainer.precision", "32-true")}
if torch.cuda.is_available():
    FITS["fit, graphed"] = "--data.on_device", "true", "--model.cuda_graph", "true"


class Run(NamedTuple):
    timing: Timing
    epoch_ends: list[float]
    accuracy: str

    @property
    def epoch_seconds(self) -> float:
        """The median of the later epochs, each with its validation and checkpoint."""
        lengths = np.diff(self.epoch_ends)
        return float(np.median(lengths[len(lengths) // 2 :]))


def write_tiles(data: Path, side: int, folder: Path) -> Path:
    source = UHCSDB(root=data / "uhcsdb") if side == 224 else Ti6Al4V(root=data / "ti6al4v")
    images, _ = source.tiles()
    for tile_id, target in images.table["target"].items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        Image.fromarray(images.tile(tile_id)[..., 0]).save(folder / target / f"{tile_id}.png")
    return folder


def fit(root: Path, *options: object) -> tuple[Run, Path]:
    runs = Path(tempfile.mkdtemp(dir=root.parent))
    places = "--data.root", root, "--trainer.default_root_dir", runs
    timing = timed(*PRODUCT, "fit", *places, "--data.split_by", "tile", *options)
    (folder,) = runs.iterdir()
    ends = [event.wall_time for event in EventAccumulator(str(folder)).Reload().Scalars("val/loss")]
    # A closed-form run has one pass, which starts once its config is written.
    ends.insert(0, (folder / "config.yaml").stat().st_mtime)
    accuracy = with_interval(pd.read_csv(folder / "results.csv").iloc[0])
    return Run(timing, ends, accuracy), folder / "split.csv"


def peer(*arguments: object) -> tuple[Run, list[float]]:
    timing = timed(PEER, *arguments)
    said = json.loads(next(line for line in timing.output.splitlines() if line.startswith("{")))
    ends, accuracies = map(list, zip(*said["history"], strict=True))
    return Run(timing, ends, f"{said['accuracy']:.1%}"), accuracies


def best_worker_count(root: Path, split: Path) -> int:
    """Try the peer's loader where it weighs most: in front of a small, frozen network."""
    counts = [count for count in (0, 1, 2, 4, 8) if count <= (os.cpu_count() or 1)]
    trial = root, split, "mobilenet_v2", "all", 3, "--workers"
    return min(counts, key=lambda count: peer(*trial, count)[0].epoch_seconds)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--backbones", nargs="+", default=["mobilenet_v2", "resnet50"])
    arguments.add_argument("--sides", nargs="+", type=int, default=[224, 80])
    arguments.add_argument("--freeze", nargs="+", default=["none", "partial", "all"])
    arguments.add_argument("--epochs", type=int, default=20)
    arguments.add_argument("--workers", type=int, help="of the peer's loader; tried if not given")
    options = arguments.parse_args()
    # Early stopping is off, so that both sides do the same number of epochs.
    length = "--trainer.max_epochs", options.epochs, "--early_stopping.patience", 999
    with tempfile.TemporaryDirectory() as scratch:
        roots = {
            side: write_tiles(options.data, side, Path(scratch, str(side)))
            for side in options.sides
        }
        workers = dict.fromkeys(roots, options.workers)
        cases = "Backbone", "Tile", "Frozen", "Run"
        heading(*cases, "Seconds", "Images a second", "Accuracy", "Workers")
        for backbone, side, freeze in product(options.backbones, options.sides, options.freeze):
            model = "--model.backbone", backbone, "--model.freeze", freeze, *length
            runs = {}
            for name, own in FITS.items():
                runs[name], split = fit(roots[side], *model, *own)
            if workers[side] is None:
                workers[side] = best_worker_count(roots[side], split)
            same = roots[side], split, backbone, freeze, options.epochs, "--workers", workers[side]
            peers = {"plain": peer(*same)[0], "tuned": peer(*same, "--tuned")[0]}
            n_training = (pd.read_csv(split)["split"] == "train").sum()
            for name, run in (peers | runs).items():
                speed = f"{run.timing.seconds:.0f}", f"{n_training / run.epoch_seconds:.0f}"
                loader = workers[side] if name in peers else ""
                row(backbone, side, freeze, name, *speed, run.accuracy, loader)


if __name__ == "__main__":
    main()
