"""The peer of `compare`'s classical part: scikit-image and scikit-learn on the same folds."""

import sys
from pathlib import Path

import descriptor_peers as peers
import numpy as np
import pandas as pd
from PIL import Image
from scipy.signal import fftconvolve
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier

PEERS = {
    "glcm": peers.glcm_skimage,
    "lbp": peers.lbp_skimage,
    "gabor": peers.gabor_opencv,
    "wavelet": peers.wavelet_pywavelets,
    "tourist": peers.tourist_numpy,
    "signature": peers.signature_numpy,
    "topology": peers.topology_scipy,
}
SCHMID = [
    (s, t) for s, most in ((2, 1), (4, 2), (6, 3), (8, 3), (10, 4)) for t in range(1, most + 1)
]


def responses(tile: np.ndarray) -> np.ndarray:
    radius = np.hypot(*np.mgrid[-24:25, -24:25])
    image, maps = (tile - tile.mean()) / tile.std(), []
    for sigma, tau in SCHMID:
        kernel = np.cos(np.pi * tau * radius / sigma) * np.exp(-(radius**2) / (2 * sigma**2))
        kernel -= kernel.mean()
        maps.append(fftconvolve(image, kernel / np.abs(kernel).sum(), "valid").ravel())
    vectors = np.stack(maps, axis=1)
    length = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    return (vectors * np.log1p(length / 0.03) / length).astype(np.float32)


def textons(filtered: list[np.ndarray], train: np.ndarray) -> np.ndarray:
    sample = np.concatenate([filtered[row][::800] for row in np.flatnonzero(train)])
    model = KMeans(20, n_init=1, random_state=0).fit(sample)
    return np.stack([np.bincount(model.predict(own), minlength=20) / len(own) for own in filtered])


def main(images: str, predictions: str, names: str) -> None:
    rows = pd.read_csv(predictions).query("method == 'glcm' and tile.notna()")
    rows = rows.sort_values(["held_out", "repeat", "path", "tile"])
    first = rows.drop_duplicates(["path", "tile"])
    tiles = []
    for path in first["path"].unique():
        image = np.array(Image.open(Path(images, path)).convert("L"))
        tiles += [image[y : y + 224, x : x + 224] for y in (18, 242) for x in (98, 322)]
    labels, filtered = first["target"].to_numpy(), [responses(tile) for tile in tiles]
    features = {
        name: np.array([*map(PEERS[name], tiles)]) for name in names.split(",") if name in PEERS
    }
    right: dict[tuple[str, str], list[bool]] = {}
    for (level, _), own in rows.groupby(["held_out", "repeat"]):
        for fold in own["fold"].unique():
            train = (own["fold"] != fold).to_numpy()
            for name, x in (features | {"textons": textons(filtered, train)}).items():
                forest = RandomForestClassifier(200, max_samples=0.7, random_state=0, n_jobs=-1)
                said = forest.fit(x[train], labels[train]).predict(x[~train])
                right.setdefault((name, level), []).extend(said == labels[~train])
    print({key: round(float(np.mean(hits)), 3) for key, hits in right.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
