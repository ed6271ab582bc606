"""Time `fit` beside the plain Lightning script, as whole commands and in images a second.

Both get the same tile files and the same split: annealing crops at 224 pixels, Ti-6Al-4V at 80.
"""

import json
import tempfile
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from commands import PRODUCT, Timing, heading, parser, row, timed
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from texture_lightning.datamodules import UHCSDB, Ti6Al4V
from texture_lightning.report.formats import with_interval

PEER = Path(__file__).with_name("plain_lightning.py")


class Run(NamedTuple):
    timing: Timing
    epoch_ends: list[float]
    accuracy: str

    def cell(self, n_training: int) -> str:
        # The last epochs are past any warm-up. Each includes its validation and checkpoint.
        lengths = np.diff(self.epoch_ends[-4:])
        rate = f", {n_training / np.median(lengths):.0f}/s" if len(lengths) else ""
        return f"{self.timing.seconds:.0f} s{rate}"


def write_tiles(data: Path, side: int, every: int, folder: Path) -> Path:
    source = UHCSDB(root=data / "uhcsdb") if side == 224 else Ti6Al4V(root=data / "ti6al4v")
    store, _ = source.tiles()
    for tile_id, target in store.table["target"][::every].items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        Image.fromarray(store.tile(tile_id)[..., 0]).save(folder / target / f"{tile_id}.png")
    return folder


def fit(root: Path, *options: object) -> tuple[Run, Path]:
    runs = Path(tempfile.mkdtemp(dir=root.parent))
    places = "--data.root", root, "--trainer.default_root_dir", runs
    timing = timed(*PRODUCT, "fit", *places, "--data.split_by", "tile", *options)
    (folder,) = runs.iterdir()
    ends = [event.wall_time for event in EventAccumulator(str(folder)).Reload().Scalars("val/loss")]
    accuracy = with_interval(pd.read_csv(folder / "results.csv").iloc[0])
    return Run(timing, ends, accuracy), folder / "split.csv"


def peer(*arguments: object) -> tuple[Run, list[float]]:
    timing = timed(PEER, *arguments)
    said = json.loads(next(line for line in timing.output.splitlines() if line.startswith("{")))
    ends, accuracies = map(list, zip(*said["history"], strict=True))
    return Run(timing, ends, f"{said['accuracy']:.1%}"), accuracies


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--backbones", nargs="+", default=["mobilenet_v2", "resnet50"])
    arguments.add_argument("--sides", nargs="+", type=int, default=[224, 80])
    arguments.add_argument("--freeze", nargs="+", default=["none", "partial", "all"])
    arguments.add_argument("--epochs", type=int, default=20)
    arguments.add_argument("--every", type=int, default=1, help="use every n-th tile")
    arguments.add_argument("--workers", type=int, default=0, help="of the peer's loader")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        roots = {
            side: write_tiles(options.data, side, options.every, Path(scratch, str(side)))
            for side in options.sides
        }
        speeds = (
            "Plain",
            "Tuned",
            "fit",
            "fit, float32",
            "Against plain",
            "Float32",
            "Against tuned",
        )
        heading("Backbone", "Tile", "Frozen", *speeds, "Accuracy, plain", "Accuracy, fit")
        for backbone, side, freeze in product(options.backbones, options.sides, options.freeze):
            model = "--model.backbone", backbone, "--model.freeze", freeze
            # Early stopping is off, so that both sides do the same number of epochs.
            length = "--trainer.max_epochs", options.epochs, "--early_stopping.patience", 999
            ours, split = fit(roots[side], *model, *length)
            exact, _ = fit(roots[side], *model, *length, "--trainer.precision", "32-true")
            same = (
                roots[side],
                split,
                backbone,
                freeze,
                options.epochs,
                "--workers",
                options.workers,
            )
            (plain, _), (tuned, _) = peer(*same), peer(*same, "--tuned")
            n_training = (pd.read_csv(split)["split"] == "train").sum()
            cells = [run.cell(n_training) for run in (plain, tuned, ours, exact)]
            pairs = (plain, ours), (plain, exact), (tuned, ours)
            cells += [f"{slow.timing.seconds / fast.timing.seconds:.1f}x" for slow, fast in pairs]
            row(backbone, side, freeze, *cells, plain.accuracy, ours.accuracy)


if __name__ == "__main__":
    main()
