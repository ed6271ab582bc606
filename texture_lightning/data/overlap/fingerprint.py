"""A short code that finds training images again after re-saving, resizing or turning."""

from collections.abc import Sequence

import cv2
import numpy as np

_SIDE = 16
FINGERPRINT_LENGTH = _SIDE**2 // 4
# Unrelated images agree on half the bits, give or take 4%.
_SAME_IMAGE = 0.85


def fingerprint(grey: np.ndarray) -> str:
    """Return, in hexadecimal, which cells of a coarse grid stand out from their neighbours."""
    cells = cv2.resize(grey, (8 * _SIDE + 16,) * 2, interpolation=cv2.INTER_AREA)
    cells = cells.reshape(_SIDE + 2, 8, _SIDE + 2, 8).mean(axis=(1, 3))
    # Curvature ignores the shading that all of a microscope's images share.
    curvature = cv2.Laplacian(cells, cv2.CV_64F)[1:-1, 1:-1]
    return np.packbits(curvature > np.median(curvature)).tobytes().hex()


def resembles_any(fingerprints: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Mark the fingerprints that are of the same picture as a known one, however it is turned."""
    grids = np.unpackbits(_words(known).view(np.uint8)).reshape(-1, _SIDE, _SIDE)
    turned = [np.rot90(side, turns, (1, 2)) for side in (grids, grids.mT) for turns in range(4)]
    references = np.packbits(turned).view(np.uint64).reshape(8 * len(known), -1)
    differing = [
        np.bitwise_count(row ^ references).sum(axis=1).min() for row in _words(fingerprints)
    ]
    return np.array(differing) <= (1 - _SAME_IMAGE) * _SIDE**2


def _words(codes: Sequence[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(codes)), np.uint64).reshape(len(codes), -1)
