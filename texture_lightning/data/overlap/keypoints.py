"""An image's SIFT keypoints, and the geometry of matches between them.

Places and frames are complex numbers, so a similarity transform is a product and a sum.
"""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

_WORKING_PIXELS = 90_000
_MIN_SIDE = 16
_AGREEMENT = 0.25  # relative error in scale, or radians of turn
# A descriptor's axes: across the keypoint's direction, along it, and the gradient's angle to it.
_BINS = np.arange(128).reshape(4, 4, 8)

MAX_KEYPOINTS = 800
KEYPOINT = np.dtype([("place", "c8"), ("frame", "c8"), ("descriptor", "u1", 128)])


@dataclass(frozen=True)
class Sketch:
    """All that the overlap search keeps of an image.

    Attributes:
        thumbnail: The image at working size, with its contrast standardised.
        keypoints: `KEYPOINT` records, strongest first. A frame's modulus is the keypoint's size
            and its argument is the keypoint's direction.
    """

    thumbnail: np.ndarray
    keypoints: np.ndarray

    @classmethod
    def of(cls, grey: np.ndarray) -> Self:
        """Shrink an image and find its keypoints."""
        shrink = min(1.0, math.sqrt(_WORKING_PIXELS / grey.size))
        size = [max(1, round(side * shrink)) for side in grey.shape[::-1]]
        small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        standard = 128 + (small - small.mean()) * (40 / max(float(small.std()), 1))
        thumbnail = standard.round().clip(0, 255).astype(np.uint8)
        return cls(thumbnail, _find_keypoints(thumbnail))

    def mirrored(self) -> Self:
        """Return the sketch of the image flipped top to bottom."""
        keypoints = self.keypoints.copy()
        keypoints["place"] = keypoints["place"].conj() + 1j * (len(self.thumbnail) - 1)
        keypoints["frame"] = keypoints["frame"].conj()
        keypoints["descriptor"] = keypoints["descriptor"][:, _BINS[::-1, :, -np.arange(8)].ravel()]
        return type(self)(self.thumbnail[::-1].copy(), keypoints)

    def negative(self) -> Self:
        """Return the sketch of the image with dark and bright exchanged."""
        keypoints = self.keypoints.copy()
        keypoints["frame"] *= -1
        keypoints["descriptor"] = keypoints["descriptor"][:, _BINS[::-1, ::-1].ravel()]
        return type(self)(255 - self.thumbnail, keypoints)

    def pack(self) -> np.ndarray:
        """Return the sketch as one array of bytes, for the cache."""
        parts = np.array(self.thumbnail.shape, np.int32), self.thumbnail.ravel(), self.keypoints
        return np.concatenate([part.view(np.uint8) for part in parts])

    @classmethod
    def unpack(cls, packed: np.ndarray) -> Self:
        """Undo `pack`."""
        height, width = packed[:8].view(np.int32)
        thumbnail, keypoints = np.split(packed[8:], [height * width])
        return cls(thumbnail.reshape(height, width), keypoints.view(KEYPOINT))


def _find_keypoints(thumbnail: np.ndarray) -> np.ndarray:
    if min(thumbnail.shape) < _MIN_SIDE:
        return np.empty(0, KEYPOINT)
    sift = cv2.SIFT.create(MAX_KEYPOINTS, contrastThreshold=0.02, enable_precise_upscale=True)
    found, descriptors = sift.detectAndCompute(thumbnail, None)
    if not found:
        return np.empty(0, KEYPOINT)
    x, y, size, angle, response = np.array([(*k.pt, k.size, k.angle, k.response) for k in found]).T
    keypoints = np.empty(len(found), KEYPOINT)
    keypoints["place"] = x + 1j * y
    keypoints["frame"] = size * np.exp(1j * np.radians(angle))
    # Square roots (RootSIFT) keep a few strong gradients from deciding the distance.
    shares = descriptors / descriptors.sum(axis=1, keepdims=True).clip(1)
    keypoints["descriptor"] = (512 * np.sqrt(shares)).round().clip(0, 255)
    return keypoints[np.lexsort((angle, x, y, -response))[:MAX_KEYPOINTS]]


def closeness(queries: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Score every pair of descriptors; along a row, a higher score is a shorter distance.

    The sums are whole numbers or halves below 2**23, which single precision holds exactly. So the
    result doesn't depend on how a linear algebra library orders or shares out the work.
    """
    columns = targets.astype(np.float32)
    scores = queries.astype(np.float32) @ columns.T
    scores -= np.einsum("ij,ij->i", columns, columns) / 2
    return scores


def describe_matches(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Stack each match's source place, target place, and the zoom and turn between its frames."""
    return np.stack([sources["place"], targets["place"], targets["frame"] / sources["frame"]])


def agree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Tell which couples of described matches fit one similarity transform. They broadcast."""
    source_step, target_step = first[0] - second[0], first[1] - second[1]
    # Keypoints at one spot agree trivially, so a few pixels of the allowance are taken away.
    allowance = _AGREEMENT * np.abs(target_step) - 1
    return (np.abs(first[2] * source_step - target_step) < allowance) & (
        np.abs(second[2] * source_step - target_step) < allowance
    )
