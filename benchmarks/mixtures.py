"""Fractions from whole-image labels, on composites of held-out pearlite and spheroidite images.

Usage: python benchmarks/mixtures.py DATA
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from commands import heading, parser, row
from scipy.ndimage import gaussian_filter

import texture_lightning as tl
from texture_lightning.data.datasets.uhcsdb import list_uhcsdb
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.manifest import array_manifest
from texture_lightning.methods.mixtures import area_shares
from texture_lightning.workflows.pictures import sliding_map

CLASSES, IMAGES_A_CLASS, SHARES = ("pearlite", "spheroidite"), 30, (0.15, 0.3, 0.5)


def train(uhcsdb: Path, scratch: Path) -> tuple[Path, list[list[np.ndarray]]]:
    """Fit the default model, and return its checkpoint with each class's test images."""
    listed = list_uhcsdb(uhcsdb, "microconstituent").sample(frac=1, random_state=0)
    listed = listed[listed["target"].isin(CLASSES) & (listed["specimen"] != "")]
    in_turn = np.argsort(listed.groupby(["target", "specimen"]).cumcount(), kind="stable")
    table = listed.iloc[in_turn].groupby("target").head(IMAGES_A_CLASS)
    table = table[["file", "target", "specimen", "pixel_size"]].rename(columns={"target": "label"})
    table.to_csv(scratch / "images.csv", index=False)
    trainer = {"default_root_dir": scratch, "logger": False, "enable_progress_bar": False}
    run = tl.fit(scratch / "images.csv", trainer=trainer, baselines={"methods": []})
    split = pd.read_csv(run.folder / "split.csv").query("split == 'test'")
    held = table[table["file"].isin(split["path"])]
    files = (held["file"][held["label"] == name] for name in CLASSES)
    return run.checkpoint, [[tl.read_micrograph(file).pixels for file in own] for own in files]


def main() -> None:
    uhcsdb, rng = parser(__doc__).parse_args().data.absolute() / "uhcsdb", np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        checkpoint, (pearlites, spheroidites) = train(uhcsdb, Path(name))
        predictor = tl.Predictor(checkpoint)
    pairs = list(zip(pearlites, spheroidites, strict=False))
    shape, lines = pearlites[0].shape, []
    fields = {
        "A band": lambda: np.broadcast_to(np.arange(shape[1]), shape),
        "Patches": lambda: gaussian_filter(rng.normal(size=shape), 70),
    }
    for form, field in fields.items():
        for share in SHARES:
            masks = [own < np.quantile(own, share) for own in (field() for _ in pairs)]
            images = [np.where(mask, *pair) for mask, pair in zip(masks, pairs, strict=True)]
            read = ImageSet.read(array_manifest(images), predictor.preparation)
            maps = (sliding_map(predictor.method, read, n) for n in range(len(images)))
            errors = 100 * np.abs([area_shares(own, 2)[0] - share for own in maps])
            said = predictor.predict(images)
            in_table = 100 * (said["share_pearlite"] - share).abs().mean()
            figures = (f"{value:.1f}" for value in (errors.mean(), errors.max(), in_table))
            lines.append((form, f"{share:.0%}", *figures, f"{said['mixed'].sum()} of {len(said)}"))
    pure = predictor.predict([*pearlites, *spheroidites])["mixed"]
    heading("Pearlite as", "Share", "Map off by", "At worst", "Table off by", "Called mixed")
    for line in lines:
        row(*line)
    print(f"Of the {len(pure)} images themselves, {pure.sum()} are called mixed.")


if __name__ == "__main__":
    main()
