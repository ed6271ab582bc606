"""Accuracy, speed and memory of maps from masks, through the public API and the command line.

Usage: python benchmarks/maps.py DATA [--parts accuracy time mosaic] [--rows ...]

DATA holds steel_masks/ and superalloy_masks/. The time and mosaic parts use empty caches.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from commands import PRODUCT, timed
from PIL import Image
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import texture_lightning as tl
from texture_lightning.workflows.run import Run

ROWS = ("paper", "specimens", "strokes", "super1", "super3", "super4")
QUIET = {"logger": False, "enable_progress_bar": False}
ALONE = {"methods": []}
STROKES, STROKE_LENGTH, STROKED_IMAGES, STROKE_SEEDS = 5, 40, 4, 3


def report(name: str, run: Run) -> None:
    """Print each method's leading scores, and the stricter IoU that counts false classes as 0."""
    results = run.results[run.results["unit"] == "micrograph"].fillna({"class": ""})
    for method, own in results.groupby("method", sort=False):
        scores = 100 * own.set_index(["metric", "class"])[["value", "low", "high"]].sort_index()
        rows = run.predictions[run.predictions["method"] == method]
        mapped = rows.filter(regex="^fraction_").to_numpy() > 0
        ious = rows.filter(regex="^iou_")
        strict = 100 * ious.mask(ious.isna() & mapped, 0).mean().mean()
        iou, low, high = scores.loc["mean_iou", ""]
        print(
            f"{name}, {method}: mean IoU {iou:.1f} ({low:.1f} to {high:.1f}; strict {strict:.1f}) "
            f"on {len(rows)} images, by class {scores.loc['iou', 'value'].round(1).to_dict()}, "
            f"fractions off by {scores.loc[('fraction_error', ''), 'value']:.2f}",
            flush=True,
        )


def arrange(source: Path, parts: dict[str, list[str]], target: Path) -> dict[str, Path]:
    """Copy some images into subfolders of `target`, with their masks; return the data options."""
    (target / "masks").mkdir(parents=True)
    shutil.copy(source / "masks" / "classes.csv", target / "masks")
    for part, names in parts.items():
        (target / "images" / part).mkdir(parents=True)
        for name in names:
            shutil.copyfile(source / "images" / name, target / "images" / part / name)
            shutil.copyfile(source / "masks" / name, target / "masks" / name)
    return {"root": target / "images", "masks": target / "masks"}


def draw_strokes(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep straight strokes, three pixels wide, inside each class of a mask; the rest becomes 0."""
    strokes, steps = np.zeros_like(mask), np.arange(STROKE_LENGTH)
    for value in np.unique(mask):
        inside = ndimage.distance_transform_edt(mask == value) >= 2
        starts, padded = np.argwhere(inside), np.pad(inside, STROKE_LENGTH)
        for start in starts[rng.choice(len(starts), STROKES)] if len(starts) else ():
            runs = []
            for angle in rng.uniform(0, 2 * np.pi, 16):
                run = np.rint(start + np.outer(steps, [np.sin(angle), np.cos(angle)])).astype(int)
                runs.append(run[np.logical_and.accumulate(padded[tuple(run.T + STROKE_LENGTH)])])
            line = np.zeros(mask.shape, bool)
            line[tuple(max(runs, key=len).T)] = True
            strokes[ndimage.binary_dilation(line, np.ones((3, 3))) & (mask == value)] = value
    return strokes


def steel(data: Path, row: str, scratch: Path) -> None:
    folder = data / "steel_masks"
    options = {"table": folder / "images.csv", "masks": folder / "masks"}
    methods = {"recommended": {"levels": ["specimen"]}}
    if row == "paper":
        options |= {"specimen_column": "fold", "find_overlaps": False}
        methods["filters"] = {"descriptor": "filters", "levels": ["specimen"]}
    report(row, tl.compare(options, scratch, methods, robustness=0))


def strokes(data: Path, row: str, scratch: Path) -> None:
    folder = data / "steel_masks"
    names = pd.read_csv(folder / "images.csv")["path"]
    for seed in range(STROKE_SEEDS):
        rng, own = np.random.default_rng(seed), scratch / str(seed)
        drawn = names[rng.choice(len(names), STROKED_IMAGES, replace=False)]
        options = arrange(folder, {"": list(drawn)}, own / "drawn")
        for path in (options["masks"] / name for name in drawn):
            Image.fromarray(draw_strokes(np.array(Image.open(path)), rng)).save(path)
        few = {"only": "recommended", "folds": 2, "repeats": 1, "robustness": 0}
        run = tl.compare(options, own / "out", **few)
        others = arrange(folder, {"": list(names.drop(drawn.index))}, own / "others")
        report(f"{row}, seed {seed}", tl.test(run.checkpoint, others, QUIET, ALONE))


def superalloy(data: Path, row: str, scratch: Path) -> None:
    folder = data / "superalloy_masks"
    table = pd.read_csv(folder / "images.csv")
    parts = {part: list(table["path"][table[row] == part]) for part in ("train", "val", "test")}
    trainer = QUIET | {"default_root_dir": scratch}
    run = tl.fit(arrange(folder, parts, scratch), trainer=trainer, baselines=ALONE)
    report(row, tl.test(run.checkpoint, trainer=QUIET))


def timed_fit(folder: Path, scratch: Path) -> Path:
    """Fit 20 steel images with the defaults, baselines included, and return the checkpoint."""
    if not (runs := scratch / "runs").exists():
        names = list(pd.read_csv(folder / "images.csv")["path"])
        parts = {"train": names[:20], "val": names[20:22], "test": names[22:]}
        data = arrange(folder, parts, scratch / "twenty")
        options = "--data.root", data["root"], "--data.masks", data["masks"]
        took = timed(*PRODUCT, "fit", *options, "--trainer.default_root_dir", runs)
        print(f"Fit on 20 images: {took.seconds:.1f} s, {took.peak_gb:.2f} GB", flush=True)
    return next(runs.glob("*/best.ckpt"))


def against_peer(folder: Path, checkpoint: Path, scratch: Path) -> None:
    """Map the same images in turn with the model and with scikit-image and a forest."""
    os.environ["TEXTURE_LIGHTNING_CACHE"] = tempfile.mkdtemp(dir=scratch)
    files, rng = sorted((folder / "images").iterdir()), np.random.default_rng(0)

    def features(file: Path) -> np.ndarray:
        responses = multiscale_basic_features(np.array(Image.open(file)))
        return responses.reshape(-1, responses.shape[2])

    rows, labels = [], []
    for file in files[:10]:
        mask = np.array(Image.open(folder / "masks" / file.name)).ravel()
        drawn = rng.choice(mask.size, 2000)
        rows.append(features(file)[drawn])
        labels.append(mask[drawn])
    forest = RandomForestClassifier(50, n_jobs=-1, random_state=0)
    forest.fit(np.concatenate(rows), np.concatenate(labels))
    predictor = tl.Predictor(checkpoint)
    mappers = {"model": predictor.predict, "peer": lambda file: forest.predict(features(file))}
    times = []
    for file in files[10:21]:
        for name, run in mappers.items():
            wall, cpu = time.perf_counter(), time.process_time()
            run(file)
            times.append((name, time.perf_counter() - wall, time.process_time() - cpu))
    table = pd.DataFrame(times[2:], columns=["mapper", "seconds", "of CPU"])
    print(f"Median for a 645x484 image:\n{table.groupby('mapper').median().round(2)}", flush=True)


def mosaic(folder: Path, checkpoint: Path, scratch: Path, sides: list[int]) -> None:
    image = np.array(Image.open(sorted((folder / "images").iterdir())[1]))
    for side in sides:
        pixels = np.pad(image, [(0, side - length) for length in image.shape], "symmetric")
        Image.fromarray(pixels).save(file := scratch / f"mosaic_{side}.tif")
        options = "--ckpt_path", checkpoint, "--images", file, "--out", scratch / file.stem
        took = timed(*PRODUCT, "predict", *options)
        print(f"{side} x {side}: {took.seconds:.0f} s, {took.peak_gb:.2f} GB", flush=True)


def main() -> None:
    parts = ("accuracy", "time", "mosaic")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--sides", nargs="+", type=int, default=[2500, 5000, 10_000])
    parser.add_argument("--checkpoint", type=Path, help="Map with this one, and time no fit.")
    given = parser.parse_args()
    data = given.data.absolute()
    folder = data / "steel_masks"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for row in given.rows if "accuracy" in given.parts else ():
            score = {"paper": steel, "specimens": steel, "strokes": strokes}.get(row, superalloy)
            score(data, row, scratch / row)
        if "time" in given.parts:
            against_peer(folder, given.checkpoint or timed_fit(folder, scratch), scratch)
        if "mosaic" in given.parts:
            mosaic(folder, given.checkpoint or timed_fit(folder, scratch), scratch, given.sides)


if __name__ == "__main__":
    main()
