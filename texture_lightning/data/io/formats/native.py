"""Zeiss CZI, Leica LIF and Nikon ND2 files, through the libraries of the `native` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from texture_lightning.data.io.formats.pages import Decoded, Page, check_size, stack_pages
from texture_lightning.data.io.instruments import METRE, is_plausible
from texture_lightning.errors import InputError


@contextmanager
def czi_pages(path: Path, format_1: bool) -> Iterator[list[Page]]:
    """Yield a page for each scene and place in its stack, with a mosaic's tiles put together."""
    with _library("czifile", path).CziFile(path, squeeze=False) as file:
        header = ElementTree.fromstring(file.metadata() or "<none/>")
        size = float(header.findtext(".//Scaling/Items/Distance[@Id='X']/Value") or 0) * METRE
        bits = int(header.findtext(".//Information/Image/ComponentBitCount") or 0)

        def plane(image: Any, place: dict[str, int]) -> Decoded:
            starts = dict(zip(image.dims, image.start, strict=True))
            samples = image(**{axis: starts[axis] + n for axis, n in place.items()}).asarray()
            samples = samples.reshape(image.sizes["Y"], image.sizes["X"], -1)
            return _decoded(samples[..., :3], size, bits)

        pages = []
        for scene, image in file.scenes.items():
            check_size(image.sizes["Y"] * image.sizes["X"])
            pages += stack_pages(_stack_sizes(image), partial(plane, image), bits == 8, scene, "")
        yield pages


@contextmanager
def lif_pages(path: Path, format_1: bool) -> Iterator[list[Page]]:
    """Yield a page for each image of a project and each place in its stack."""
    with _library("liffile", path).LifFile(path) as file:
        pages = []
        for scene, image in enumerate(file.images):
            if not image.is_flim and {"Y", "X"} <= set(image.sizes):
                check_size(image.sizes["Y"] * image.sizes["X"])
                sizes, plane = _stack_sizes(image), partial(_lif_plane, image)
                pages += stack_pages(sizes, plane, image.dtype == np.uint8, scene, "M")
        yield pages


@contextmanager
def nd2_pages(path: Path, format_1: bool) -> Iterator[list[Page]]:
    """Yield a page for each stage position and place in its stack."""
    with _library("nd2", path).ND2File(path) as file:
        height, width = file.sizes["Y"], file.sizes["X"]
        check_size(height * width)
        size = file.voxel_size().x

        def decode(frame: int) -> Decoded:
            # A frame is a view of the file, which is closed before the pixels are used.
            planes = np.array(file.read_frame(frame)).reshape(
                file.sizes.get("C", 1), height, width, -1
            )
            if planes.shape[3] == 3:
                planes = planes[..., ::-1]  # stored as blue, green, red
            bits = file.attributes.bitsPerComponentSignificant
            return _decoded(np.dstack(list(planes)), 0 if size == 1 else size, bits)  # 1 is unset

        yield [
            Page(partial(decode, frame), file.dtype == np.uint8, (place.get("P", 0),))
            for frame, place in enumerate(file.loop_indices or [{}])
        ]


def _library(name: str, path: Path) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"Can't read {path} without {name}. Run: pip install czifile liffile nd2"
        ) from error


def _stack_sizes(image: Any) -> dict[str, int]:
    return {axis: n for axis, n in image.sizes.items() if axis not in ("Y", "X", "S")}


def _decoded(samples: np.ndarray, pixel_size: float, bits: int) -> Decoded:
    # A camera's full 16 bits say as little as the container's do.
    stated_bits = bits if 8 <= bits < 16 else None
    return Decoded(samples, pixel_size if is_plausible(pixel_size) else None, None, stated_bits)


def _lif_plane(image: Any, place: dict[str, int]) -> Decoded:
    across = image.coords.get("X", ())
    size = abs(float(across[1] - across[0])) * METRE if len(across) > 1 else 0
    channel = image.xml_element.find("./Data/Image/ImageDescription/Channels/ChannelDescription")
    bits = 0 if channel is None else int(channel.get("Resolution", 0))
    return _decoded(image.frame(**place), size, bits)
