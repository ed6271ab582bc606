"""Time and peak memory of a default `fit` on growing numbers of 1024x768 micrographs."""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
from commands import PRODUCT, heading, row, timed


def write_micrographs(root: Path, count: int) -> None:
    """Noisy blobs of two sizes, from forty specimens, with no two images alike."""
    for number in range(count):
        coarse = number % 2
        rng = np.random.default_rng(number)
        blobs = rng.integers(0, 200, (96, 128), np.uint8)[coarse * 12 :, coarse * 16 :]
        image = cv2.resize(blobs, (1024, 768), interpolation=cv2.INTER_CUBIC)
        image = cv2.add(image, rng.integers(0, 32, image.shape, np.uint8))
        folder = root / f"class{coarse}" / f"specimen{number % 40}"
        folder.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / f"{number}.jpg"), image)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to fit.")
    parser.add_argument("--counts", nargs="+", type=int, default=[1000, 10_000])
    options, for_fit = parser.parse_known_args()
    heading("Micrographs", "Seconds", "Milliseconds each", "Peak memory, GB")
    for count in options.counts:
        with tempfile.TemporaryDirectory() as name:
            write_micrographs(Path(name, "data"), count)
            places = "--data.root", Path(name, "data"), "--trainer.default_root_dir", name
            timing = timed(*PRODUCT, "fit", *places, *for_fit)
        each = 1000 * timing.seconds / count
        row(count, f"{timing.seconds:.0f}", f"{each:.0f}", f"{timing.peak_gb:.1f}")


if __name__ == "__main__":
    main()
