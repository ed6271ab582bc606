"""Time `predict` on 500 micrographs beside a plain loop, and measure its memory on a mosaic."""

import os
import shutil
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
import torch
from commands import PRODUCT, parser, timed
from PIL import Image, ImageOps

from texture_lightning import Predictor, read_micrograph
from texture_lightning.networks.inference import encode

MOSAIC_SIDE = 10_000
WARM_UP = 32


def write_batch(uhcsdb: Path, scratch: Path) -> Path:
    """Write 500 different micrographs, since a copy would be predicted from the cache."""
    files = sorted((uhcsdb / "micrographs").iterdir())
    (batch := scratch / "batch").mkdir()
    for number, file in enumerate(islice(cycle(files), 500)):
        if number < len(files):
            shutil.copy(file, batch / f"{number:03}{file.suffix}")
        else:
            ImageOps.mirror(Image.open(file)).save(batch / f"{number:03}.png")
    return batch


def network_rate(checkpoint: Path, tiles: int = 256) -> float:
    """Return the tiles a second of the network alone, on the device that `predict` takes."""
    method = Predictor(checkpoint).method
    batch = list(np.random.default_rng(0).integers(0, 256, (tiles, 224, 224, 1), np.uint8))
    encode(method.encoder, batch[: tiles // 2], method.precision)
    started = time.perf_counter()
    encode(method.encoder, batch, method.precision)
    return tiles / (time.perf_counter() - started)


def api_rate(checkpoint: Path, batch: Path, cache: Path) -> float:
    """Return the tiles a second of a loaded `Predictor` on files that it hasn't seen."""
    os.environ["TEXTURE_LIGHTNING_CACHE"] = str(cache)
    predictor, files = Predictor(checkpoint), sorted(batch.iterdir())
    predictor.predict(files[:WARM_UP])
    started = time.perf_counter()
    predictor.predict(files[WARM_UP:])
    return 4 * len(files[WARM_UP:]) / (time.perf_counter() - started)


def main() -> None:
    uhcsdb = parser(__doc__).parse_args().data / "uhcsdb"
    files = sorted((uhcsdb / "micrographs").iterdir())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        batch, pixels = write_batch(uhcsdb, scratch), read_micrograph(files[0]).pixels
        mosaic = np.pad(pixels, [(0, MOSAIC_SIDE - side) for side in pixels.shape], "symmetric")
        tifffile.imwrite(scratch / "mosaic.tif", np.dstack([mosaic, mosaic, mosaic // 2]))

        places = "--data.root", uhcsdb, "--trainer.default_root_dir", scratch / "runs"
        timed(*PRODUCT, "fit", "--config", "uhcsdb_annealing", *places, "--baselines.methods", [])
        (checkpoint,) = scratch.glob("runs/*/best.ckpt")
        predict = *PRODUCT, "predict", "--ckpt_path", checkpoint, "--out", scratch
        ours = timed(*predict, "--images", batch)
        plain = timed(
            Path(__file__).with_name("plain_predict.py"), checkpoint, batch, scratch / "p.csv"
        )
        expected = pd.read_csv(scratch / "p.csv", index_col=0).to_numpy()
        found = pd.read_csv(scratch / "predictions.csv").filter(regex="^p_").to_numpy()
        print(
            f"500 micrographs: {ours.seconds:.0f} s against {plain.seconds:.0f} s, "
            f"{plain.seconds / ours.seconds:.1f}x. The class is the same for "
            f"{np.mean(found.argmax(1) == expected.argmax(1)):.1%}, and probabilities differ by "
            f"{np.abs(found - expected).mean():.4f} on average."
        )
        alone, whole = network_rate(checkpoint), api_rate(checkpoint, batch, scratch / "cache")
        print(f"Tiles a second: {whole:.0f} from files, and {alone:.0f} for the network alone.")
        # The checkpoint takes the four central tiles; a cover is what makes a mosaic large.
        stored = torch.load(checkpoint, weights_only=True)
        stored["preparation"] |= {"tiling": "grid", "reading": {"data_bar": "auto"}}
        torch.save(stored, checkpoint)
        large = timed(*predict, "--images", scratch / "mosaic.tif")
        print(f"A 10,000 x 10,000 RGB mosaic: {large.seconds:.0f} s and {large.peak_gb:.1f} GB.")


if __name__ == "__main__":
    main()
