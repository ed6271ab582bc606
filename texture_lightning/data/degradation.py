"""Simulated changes of imaging: random views to train on, and named changes to test with.

Images are uint8, shaped (height, width) or (height, width, channels), and keep their shape. What
is random follows from the seed and the image's own pixels, so results can be cached by content.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

MAX_ZOOM = 1.5
_MAX_BLUR = 2
# Defocus blurs both ways, and a fast scan along one axis only. OpenCV fills in a kernel side of 0.
_BLUR_SHAPES = (0, 0), (0, 1), (1, 0)
MAX_NOISE = 14
MAX_GAMMA = 1.4
_MAX_CONTRAST = 1.4


class View(NamedTuple):
    """A tile as another session might have imaged it. Its pixel size is the tile's over `zoom`."""

    pixels: np.ndarray
    zoom: float


def training_view(tile: np.ndarray, seed: int = 0) -> View:
    """Turn, zoom and blur a tile, change its gamma and contrast, and add noise, all at random.

    The view shows only the tile's own pixels, so it can't leak a neighbour that is held out.
    """
    rng = _generator(tile, seed)
    zoom, gamma, contrast = np.power([MAX_ZOOM, MAX_GAMMA, _MAX_CONTRAST], rng.uniform(-1, 1, 3))
    view = zoomed(_turned(tile, rng), zoom).astype(np.float32)
    view = with_gamma(
        blurred(view, rng.uniform(0, _MAX_BLUR), _BLUR_SHAPES[rng.integers(3)]), gamma
    )
    # Half the views get no noise, which would hide that blur takes away an image's own.
    noise = max(0, rng.uniform(-MAX_NOISE, MAX_NOISE))
    view = with_noise(with_contrast(view, contrast), noise, rng)
    return View(to_bytes(view).reshape(tile.shape), float(zoom))


def zoomed(image: np.ndarray, zoom: float) -> np.ndarray:
    """Magnify an image about its centre. Below 1, mirroring fills the frame."""
    height, width = image.shape[:2]
    rows, columns = max(1, round(height * zoom)), max(1, round(width * zoom))
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    resized = cv2.resize(image, (columns, rows), interpolation=method)
    top, left = abs(rows - height) // 2, abs(columns - width) // 2
    if zoom >= 1:
        return resized[top : top + height, left : left + width].reshape(image.shape)
    margins = top, height - rows - top, left, width - columns - left
    return cv2.copyMakeBorder(resized, *margins, cv2.BORDER_REFLECT).reshape(image.shape)


def change_imaging(image: np.ndarray, name: str, seed: int = 0) -> np.ndarray:
    """Apply the change that `IMAGING_CHANGES` has under `name` to a whole micrograph."""
    changed = IMAGING_CHANGES[name].apply(image.astype(np.float32), _generator(image, seed))
    return to_bytes(changed).reshape(image.shape)


def _generator(image: np.ndarray, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(image.tobytes())])


def to_bytes(image: np.ndarray) -> np.ndarray:
    return image.round().clip(0, 255).astype(np.uint8)


def _turned(tile: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    down, across, transpose = rng.integers(2, size=3)
    tile = tile[:: -1 if down else 1, :: -1 if across else 1]
    square = tile.shape[0] == tile.shape[1]
    return np.ascontiguousarray(tile.swapaxes(0, 1) if transpose and square else tile)


def blurred(image: np.ndarray, sigma: float, shape: tuple[int, int] = (0, 0)) -> np.ndarray:
    return cv2.GaussianBlur(image, shape, sigma)


def with_gamma(image: np.ndarray, gamma: float) -> np.ndarray:
    return 255 * (image / 255) ** np.float32(gamma)


def with_contrast(image: np.ndarray, factor: float) -> np.ndarray:
    mean = image.mean()
    return mean + np.float32(factor) * (image - mean)


def _add_to_channels(image: np.ndarray, plane: np.ndarray) -> np.ndarray:
    # One value for all channels, so that a grey picture stored as colour stays grey.
    return np.atleast_3d(image) + plane[..., None]


def with_noise(image: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    return _add_to_channels(image, sigma * rng.standard_normal(image.shape[:2], np.float32))


def _scan_lines(image: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    return _add_to_channels(image, sigma * rng.standard_normal((len(image), 1), np.float32))


def _jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    # OpenCV takes colour as BGR, and the order decides what counts as luminance.
    pixels = np.atleast_3d(to_bytes(image))[..., ::-1]
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.atleast_3d(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)))[..., ::-1]


def _uneven_lighting(image: np.ndarray, swing: float, rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    rows, columns = (np.linspace(-1, 1, side, dtype=np.float32) for side in image.shape[:2])
    down, across = np.array([np.sin(angle), np.cos(angle)], np.float32)
    ramp = (down * rows[:, None] + across * columns) / (abs(down) + abs(across))
    return np.atleast_3d(image) * (1 + swing * ramp[..., None])


class ImagingChange(NamedTuple):
    """What is done to a test image, and whether training views have changes of that kind."""

    description: str
    trained_on: bool
    apply: Callable[[np.ndarray, np.random.Generator], np.ndarray]


IMAGING_CHANGES = {
    "blur": ImagingChange(
        "Gaussian blur, sigma 1.5 pixels", True, lambda image, _: blurred(image, 1.5)
    ),
    "noise": ImagingChange(
        "Gaussian noise, sigma 10 grey levels", True, lambda image, rng: with_noise(image, 10, rng)
    ),
    "low_contrast": ImagingChange(
        "Contrast lowered to 60%", True, lambda image, _: with_contrast(image, 0.6)
    ),
    "smear": ImagingChange(
        "Smeared over 5 pixels along the rows", True, lambda image, _: cv2.blur(image, (5, 1))
    ),
    "scan_lines": ImagingChange(
        "Each row offset, sigma 5 grey levels", False, lambda image, rng: _scan_lines(image, 5, rng)
    ),
    "jpeg": ImagingChange("JPEG of quality 40", False, lambda image, _: _jpeg(image, 40)),
    "uneven_lighting": ImagingChange(
        "Brightness rising from 70% to 130% across the image",
        False,
        lambda image, rng: _uneven_lighting(image, 0.3, rng),
    ),
}
