"""PNG, JPEG, BMP and WebP files."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from texture_lightning.data.io.bit_depth import strips
from texture_lightning.data.io.formats.pages import Decoded, Page, check_size, described, upright
from texture_lightning.data.io.instruments import Source

_PNG_DEPTH_BYTE = 24


@contextmanager
def picture_pages(
    plugin: Callable[[BinaryIO], Any], path: Path, format_1: bool
) -> Iterator[list[Page]]:
    """Yield a page for each frame.

    Pillow's `plugin` is called directly, because `Image.open` applies a lower limit on pixels that
    can be raised only for the whole process.
    """
    with path.open("rb") as file:
        header = file.read(_PNG_DEPTH_BYTE + 1)
        is_deep = header.startswith(b"\x89PNG") and header[-1] == 16
        file.seek(0)
        image = plugin(file)
        check_size(image.width * image.height)

        def decode(frame: int) -> Decoded:
            image.seek(frame)
            if is_deep and image.mode in ("RGB", "RGBA"):
                # Pillow would keep each sample's high byte only.
                samples = imagecodecs.png_decode(path.read_bytes())
                samples = samples[..., :3] if samples.shape[2] >= 3 else samples[..., 0]
            else:
                samples = pillow_samples(image)
            exif = image.getexif()
            samples = upright(samples, exif.get(ExifTags.Base.Orientation, 1))
            if format_1:
                return Decoded(samples)
            bits = _png_bits(path) if is_deep else None
            # The standard scales samples to fill 16 bits, but some cameras leave them as they are.
            is_scaled = bits and np.mean(samples % 2 ** (16 - bits) == 0) > 0.9
            return described(Source(path, samples, exif), 16 if is_scaled else bits)

        frames = 1 if format_1 else getattr(image, "n_frames", 1)
        yield [Page(partial(decode, frame), not is_deep) for frame in range(frames)]


def pillow_samples(image: Image.Image) -> np.ndarray:
    """Return an image as grey or RGB, without a second copy of the whole."""
    mode = {"1": "L", "L": "L", "LA": "L", "I;16": "I;16"}.get(image.mode, "RGB")
    width, height = image.size
    image.load()
    image.info.pop("transparency", None)
    shape = (height, width, 3) if mode == "RGB" else (height, width)
    samples = np.empty(shape, np.uint16 if mode == "I;16" else np.uint8)
    for rows in strips(height, samples[0].size):
        samples[rows] = image.crop((0, rows.start, width, rows.stop)).convert(mode)
    return samples


def _png_bits(path: Path) -> int | None:
    """Return the depth in the sBIT chunk, which Pillow passes over."""
    with path.open("rb") as file:
        file.seek(8)
        while (chunk := struct.unpack(">I4s", file.read(8)))[1] != b"IDAT":
            if chunk[1] == b"sBIT":
                bits = file.read(1)[0]
                return bits if bits < 16 else None
            file.seek(chunk[0] + 4, 1)
    return None
