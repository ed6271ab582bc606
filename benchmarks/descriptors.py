"""Time each descriptor beside its peers, and print the results as Markdown tables.

    python benchmarks/descriptors.py [--only glcm,lbp]

Each descriptor runs in two fresh processes: the first compiles its kernels, the second finds them
on disk. The exit status is 1 if any output disagrees with its peer's.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from texture_lightning.descriptors import SHORT_NAMES, Descriptor, by_name

NAMES = [name for name in SHORT_NAMES if name != "network"]
# Height, width and the number of tiles that are described in one call.
SIZES = {"80x80": (80, 80, 256), "224x224": (224, 224, 32), "2048x1536": (1536, 2048, 1)}
SECONDS_A_TIMING = 0.25
SLOW_SECONDS = 5
DISAGREES = "DISAGREES"
HEADERS = {
    "One thread, ms a tile": "Size | Peer | Product | Peer's time | Ratio | Target | Difference",
    "Speed-up of two threads over one (target 1.7)": " | ".join(SIZES),
    "First call, s": "Compiling | Kernels on disk",
    "Large images, every core": "ns a pixel: 3 MP | 13 MP | 50 MP | Peak memory, GB (target 2)",
}
PEER_TABLE, SCALING_TABLE, FIRST_CALL_TABLE, LARGE_TABLE = HEADERS


class Peer(NamedTuple):
    name: str
    run: Callable[[np.ndarray], np.ndarray]
    target: float | None
    tolerance: float = 1e-9
    """The most that a feature may differ, as a share of the tile's largest."""
    to_features: Callable[[np.ndarray], np.ndarray] = np.asarray


def peers_of(name: str, descriptor: Any) -> list[Peer]:
    # Imported late, since it loads torch, which would count in the others' memory.
    peers = import_module("benchmarks.descriptor_peers" if __package__ else "descriptor_peers")

    if name == "textons":
        run = partial(peers.textons, means=peers.kmeans_at(descriptor.textons_))
        return [
            Peer("SciPy, scikit-learn", partial(run, convolve=peers.schmid_scipy), 5, 1e-2),
            Peer("OpenCV, scikit-learn", partial(run, convolve=peers.schmid_opencv), 5, 1e-2),
        ]
    return {
        "glcm": [
            Peer("scikit-image", peers.glcm_skimage, 50),
            Peer("mahotas, counting", peers.glcm_counts_mahotas, 2, 1e-9, peers.glcm_of_counts),
        ],
        "lbp": [Peer("scikit-image", peers.lbp_skimage, 20, 1e-2)],
        "gabor": [Peer("OpenCV", peers.gabor_opencv, 3, 1e-5)],
        "wavelet": [Peer("PyWavelets", peers.wavelet_pywavelets, 1)],
        "tourist": [Peer("NumPy", peers.tourist_numpy, 10)],
        "signature": [Peer("NumPy", peers.signature_numpy, 8, 1e-4)],
        "topology": [Peer("SciPy, scikit-image", peers.topology_scipy, None)],
        "grey": [Peer("NumPy", peers.grey_numpy, None)],
    }[name]


def make_tiles(height: int, width: int, count: int) -> np.ndarray:
    """Return noise with detail at several scales, roughly as in a micrograph."""
    random = np.random.default_rng(0)
    rows = height * count
    image = np.full((rows, width), 128, np.float32)
    for grain, contrast in [(1, 8), (4, 24), (16, 32)]:
        noise = random.standard_normal((rows // grain, width // grain), np.float32)
        image += contrast * cv2.resize(noise, (width, rows), interpolation=cv2.INTER_CUBIC)
    return image.clip(0, 255).astype(np.uint8).reshape(count, height, width)


def time_once(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def time_best(function: Callable[[], Any]) -> tuple[float, Any]:
    """Return the least time of several calls, and the result. A very slow call runs once."""
    first, result = time_once(function)
    repeats = 0 if first > SLOW_SECONDS else int(np.clip(SECONDS_A_TIMING / first, 1, 100))
    return min([first, *(time_once(function)[0] for _ in range(repeats))]), result


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Hold the product and every peer to `count` threads."""
    os.environ["OMP_NUM_THREADS"] = str(count)
    cv2.setNumThreads(count)
    with threadpool_limits(count):
        yield


def first_call(name: str) -> tuple[float, Descriptor]:
    descriptor, tiles = by_name(name), make_tiles(224, 224, 1)
    return time_once(lambda: descriptor.fit_transform(tiles))[0], descriptor


def measure_cold(name: str) -> tuple[float, list[list[str]], list[str]]:
    """Return the time of a compiling call, the rows against the peers, and the speed-ups."""
    compiling, descriptor = first_call(name)
    peers, rows, speed_ups = peers_of(name, descriptor), [], []
    for size, shape in SIZES.items():
        tiles = make_tiles(*shape)
        with threads(1):
            seconds, features = time_best(partial(descriptor.transform, tiles))
            each = seconds / len(tiles)
            rows += [[size, *compare(peer, tiles[0], features[0], each)] for peer in peers]
            # Enough tiles that starting the threads doesn't count.
            many = np.tile(
                tiles, (int(np.clip(0.03 / seconds, 1, 64)) if shape[2] > 1 else 1, 1, 1)
            )
            on_one, _ = time_best(partial(descriptor.transform, many))
        with threads(2):
            on_two, _ = time_best(partial(descriptor.transform, many))
        speed_ups.append(f"{on_one / on_two:.2f}")
    return compiling, rows, speed_ups


def compare(peer: Peer, tile: np.ndarray, features: np.ndarray, seconds: float) -> list[str]:
    peer_seconds, output = time_best(partial(peer.run, tile))
    difference = np.abs(features - peer.to_features(output)).max() / np.abs(features).max()
    ratio = peer_seconds / seconds
    target = f"{peer.target}x{'' if ratio >= peer.target else ', missed'}" if peer.target else ""
    agreement = f"{difference:.0e}, {'agrees' if difference <= peer.tolerance else DISAGREES}"
    times = [
        np.format_float_positional(1e3 * s, 3, False, False, "-") for s in (seconds, peer_seconds)
    ]
    return [peer.name, *times, f"{ratio:.1f}x", target, agreement]


def measure_warm(name: str) -> tuple[float, list[str]]:
    """Return the time of a first call with compiled kernels, and the row for large images."""
    loading, descriptor = first_call(name)
    image, row = make_tiles(*SIZES["2048x1536"]), []
    for repeats in (1, 2, 4):
        mosaic = np.tile(image, (1, repeats, repeats))
        seconds, _ = time_best(partial(descriptor.transform, mosaic))
        row.append(f"{1e9 * seconds / mosaic.size:.2f}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return loading, [*row, f"{peak / (1e9 if sys.platform == 'darwin' else 1e9 / 1024):.2f}"]


def in_new_process(function: Callable[[str], Any], name: str) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, name).result()


def main() -> int:
    parser = argparse.ArgumentParser(description="Time each descriptor beside its peers.")
    parser.add_argument("--only", default=",".join(NAMES), help="default: %(default)s")
    names = parser.parse_args().only.split(",")
    if unknown := set(names) - set(NAMES):
        parser.error(f"unknown descriptor {', '.join(unknown)}; choose from {', '.join(NAMES)}")

    tables: dict[str, list[list[str]]] = defaultdict(list)
    for name in names:
        print(f"Timing {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as kernels:
            os.environ["NUMBA_CACHE_DIR"] = kernels
            compiling, rows, speed_ups = in_new_process(measure_cold, name)
            loading, large = in_new_process(measure_warm, name)
        tables[PEER_TABLE] += [[name, *row] for row in rows]
        tables[SCALING_TABLE].append([name, *speed_ups])
        tables[FIRST_CALL_TABLE].append([name, f"{compiling:.2f}", f"{loading:.2f}"])
        tables[LARGE_TABLE].append([name, *large])

    for title, header in HEADERS.items():
        print(f"### {title}\n\n| Descriptor | {header} |\n{'|---' * len(tables[title][0])}|")
        print(*(f"| {' | '.join(row)} |" for row in tables[title]), "", sep="\n")
    return int(any(DISAGREES in row[-1] for row in tables[PEER_TABLE]))


if __name__ == "__main__":
    sys.exit(main())
