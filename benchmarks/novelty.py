"""What a reference model and `unfamiliar` catch, and how well `explore` finds and ranks."""

import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from commands import heading, parser, row

import texture_lightning as tl
from texture_lightning.data.sources import list_images
from texture_lightning.datamodules import UHCSDB

PATCH_SHARE, PLANTED_SHARE = 1 / 20, 0.05


def steel_table(data: Path, scratch: Path) -> pd.DataFrame:
    listed = UHCSDB(root=data / "uhcsdb", task="microconstituent").list_micrographs()
    listed = listed[["file", "target", "specimen", "pixel_size"]]
    table = listed.rename(columns={"file": "path", "target": "label"})
    table.to_csv(scratch / "steel.csv", index=False)
    return table


def fitted(scratch: Path, seed: int, model: dict[str, Any], **data: Any) -> tuple[Any, list[str]]:
    """Fit with the default split, and return a predictor and the specimens that it never saw."""
    trainer = {"default_root_dir": scratch, "logger": False, "enable_progress_bar": False}
    data |= {"table": scratch / "steel.csv"}
    run = tl.fit(data, model, trainer, {"methods": []}, seed_everything=seed)
    split = pd.read_csv(run.folder / "split.csv", dtype=str)
    trained = split["specimen"][split["split"] == "train"]
    return tl.Predictor(run.checkpoint), sorted(set(split["specimen"]) - set(trained))


def with_patch(path: str, donors: list[str], seed: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Return an image with a square of a donor pasted in, and the square's corner and side."""
    random = np.random.default_rng(seed)
    image, donor = (tl.read_micrograph(own).pixels for own in (path, random.choice(donors)))
    image, donor = (own[..., 0].copy() if own.ndim == 3 else own.copy() for own in (image, donor))
    side = round(np.sqrt(PATCH_SHARE * image.size))
    (top, left), (y, x) = (random.integers(np.array(own.shape) - side) for own in (image, donor))
    image[top : top + side, left : left + side] = donor[y : y + side, x : x + side]
    return image, np.array([top, left]), side


def patches_found(predictor: Any, patched: list[tuple[np.ndarray, np.ndarray, int]]) -> pd.Series:
    """Mark the images that are flagged, with the peak of their map inside the patch."""
    maps: list[np.ndarray] = []
    listing = list_images([image for image, _, _ in patched], as_given=True)
    rows = predictor.apply(listing, draw=lambda *all: maps.extend(own.map for own in all[-1]))
    inside = []
    for drawn, (image, corner, side) in zip(maps, patched, strict=True):
        peak = (np.unravel_index(drawn.argmax(), drawn.shape) + np.r_[0.5]) / drawn.shape
        inside.append((np.abs(peak * image.shape - corner - side / 2) <= side / 2).all())
    return rows["unfamiliar"] & np.array(inside)


def shares(rows: pd.DataFrame) -> tuple[str, str]:
    return f"{rows['unfamiliar'].mean():.0%}", f"{(rows['novelty'] > 1).mean():.0%}"


def flagged(predictor: Any, steel: pd.DataFrame) -> pd.DataFrame:
    listing = list_images(list(steel["path"]), as_given=True)
    return predictor.apply(listing.assign(pixel_size=steel["pixel_size"].to_numpy()))


def reference(data: Path, scratch: Path, seeds: int, rate: float) -> None:
    steel = steel_table(data, scratch)
    good = steel[steel["label"] == "spheroidite"]
    titanium = sorted(map(str, (data / "ti6al4v").rglob("*.png")))
    donors = [*steel["path"][steel["label"].isin(["pearlite", "network"])], *titanium]
    patched = {n: with_patch(path, donors, n) for n, path in good["path"][::2].items()}
    found: dict[str, list[pd.DataFrame]] = {}
    patches = []
    for seed in range(seeds):
        model = {"false_alarms": rate}
        predictor, unseen = fitted(scratch, seed, model, where="label=spheroidite")
        held = good[good["specimen"].isin(unseen)]
        kinds = {"Spheroidite of unseen specimens": held}
        kinds |= {name: steel[steel["label"] == name] for name in ("pearlite", "network")}
        for name, own in kinds.items():
            found.setdefault(name, []).append(flagged(predictor, own))
        found.setdefault("titanium", []).append(predictor.predict(titanium))
        patches.append(patches_found(predictor, [patched[n] for n in held.index if n in patched]))
    heading(f"Spheroidite reference for {rate:.0%}", "Unfamiliar", "Novelty over 1", "By split")
    for name, runs in found.items():
        each = [own["unfamiliar"].mean() for own in runs]
        row(name, *shares(pd.concat(runs)), f"{min(each):.0%} to {max(each):.0%}")
    row("Patch found and located", f"{pd.concat(patches).mean():.0%}", "", "")


def classifier(data: Path, scratch: Path, seeds: int, rate: float) -> None:
    steel, held, titanium = steel_table(data, scratch), [], []
    for seed in range(seeds):
        model = {"false_alarms": rate, "degraded_views": False}  # views play no part in novelty
        predictor, unseen = fitted(scratch, seed, model)
        held.append(flagged(predictor, steel[steel["specimen"].isin(unseen)]))
        titanium.append(predictor.predict(data / "ti6al4v"))
    heading("Microconstituent model", "Unfamiliar", "Novelty over 1")
    row("Steel of unseen specimens", *shares(pd.concat(held)))
    row("Titanium", *shares(pd.concat(titanium)))


def magnification(data: Path, scratch: Path, seeds: int) -> None:
    steel, held, others = steel_table(data, scratch), [], []
    good = steel[steel["label"] == "spheroidite"]
    usual, apart = good["pixel_size"].between(0.09, 0.1), ~good["pixel_size"].between(0.05, 0.19)
    for seed in range(seeds):
        where = "label=spheroidite and pixel_size>=0.09 and pixel_size<=0.1"
        predictor, unseen = fitted(scratch, seed, {}, where=where)
        held.append(flagged(predictor, good[usual & good["specimen"].isin(unseen)]))
        others.append(flagged(predictor, good[apart]))
    heading("Spheroidite reference at 0.097 um", "Unfamiliar", "Novelty over 1")
    row("Unseen specimens at that scale", *shares(pd.concat(held)))
    row("At twice or half of it, or beyond", *shares(pd.concat(others)))


def exploring(data: Path, scratch: Path, seeds: int) -> None:
    steel, out = steel_table(data, scratch), scratch / "explored"
    known = steel[steel["specimen"] != ""].set_index("path")
    similar = tl.explore(scratch / "steel.csv", out, list(known.index), len(steel)).similar
    similar = similar[similar["path"].isin(known.index)]
    asked, found = (known.loc[similar[key]].reset_index(drop=True) for key in ("query", "path"))
    best = asked.index[asked["specimen"] != found["specimen"]]
    best = best[~similar["query"].iloc[best].duplicated()]
    pairs = list(zip(asked["label"][best], found["label"][best], strict=True))
    same = np.mean([one == other for one, other in pairs])
    shared = np.mean([bool({*one.split("+")} & {*other.split("+")}) for one, other in pairs])
    print(f"Best match of another specimen: same label {same:.1%}, shared constituent {shared:.1%}")
    classes, recalls = sorted(set(steel["label"])), []
    for seed in range(seeds):
        random, labels = np.random.default_rng(seed), steel["label"].copy()
        planted = random.choice(steel.index, round(PLANTED_SHARE * len(steel)), replace=False)
        labels[planted] = [
            random.choice([c for c in classes if c != own]) for own in labels[planted]
        ]
        steel.assign(label=labels).to_csv(scratch / "planted.csv", index=False)
        ranked = tl.explore(scratch / "planted.csv", out).images.nlargest(
            len(steel) // 10, "label_doubt"
        )
        recalls.append(steel["path"][planted].isin(ranked["path"]).mean())
    print(f"Planted labels in the first tenth: {np.mean(recalls):.0%}, at least {min(recalls):.0%}")


def query_time(scratch: Path, count: int) -> None:
    """Index `count` small generated images, and time new queries."""
    random = np.random.default_rng(0)
    for number in range(count + 4):
        noise = cv2.GaussianBlur(random.normal(0, 1, (64, 64)), (0, 0), random.uniform(0.6, 3))
        folder = scratch / ("new" if number >= count else f"archive/{number % 7}/{number % 700}")
        folder.mkdir(parents=True, exist_ok=True)
        pixels = cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        cv2.imwrite(str(folder / f"{number}.png"), pixels)
    seconds = []
    for query in (None, *(scratch / "new").iterdir()):
        started = time.process_time()
        tl.explore(scratch / "archive", scratch / "found", query)
        seconds.append(f"{time.process_time() - started:.2f}")
    megabytes = (scratch / "found" / "report.html").stat().st_size / 1e6
    print(f"CPU seconds to index {count}, then for each query: {seconds}. Page: {megabytes:.1f} MB")


def main() -> None:
    arguments = parser(__doc__)
    parts = ["reference", "classifier", "magnification", "explore", "speed"]
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments.add_argument("--false_alarms", type=float, default=0.05)
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        data, scratch = given.data.absolute(), Path(name)
        if "reference" in given.only:
            reference(data, scratch, 10, given.false_alarms)
        if "classifier" in given.only:
            classifier(data, scratch, 3, given.false_alarms)
        if "magnification" in given.only:
            magnification(data, scratch, 3)
        if "explore" in given.only:
            exploring(data, scratch, 5)
        if "speed" in given.only:
            query_time(scratch, 10_000)


if __name__ == "__main__":
    main()
