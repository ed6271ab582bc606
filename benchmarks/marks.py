"""How much clean images lose to the search for marks and surrounds, and how long it takes."""

import argparse
import time
from pathlib import Path

import cv2

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.regions import Masking, find_regions
from texture_lightning.data.manifest import make_manifest
from texture_lightning.data.preparation import Preparation

SETS = {"UHCSDB": "uhcsdb/micrographs/*", "Ti-6Al-4V": "ti6al4v/*/*", "KTH-TIPS": "kth_tips/*/*"}


def measure(files: list[Path], root: Path) -> str:
    images = ImageSet.for_training(make_manifest(files, root, ""), Preparation(), "auto")
    losers = images.manifest["path"][images.manifest["valid_share"] < 0.99]
    pictures = [images.original(number) for number in range(len(images.manifest))]
    start = time.process_time()
    for picture in pictures:
        find_regions(picture, Masking())
    each = (time.process_time() - start) / len(pictures)
    return (
        f"{len(losers)} of {len(pictures)} lose over 1% {list(losers)}; {1000 * each:.1f} ms each"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    for name, pattern in SETS.items():
        print(f"{name}: {measure(sorted(data.glob(pattern)), data)}")
