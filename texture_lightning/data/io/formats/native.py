"""Zeiss CZI, Leica LIF and Nikon ND2 files, through the libraries of the `native` extra."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import imagecodecs
import numpy as np

from texture_lightning.data.io.formats.pages import Decoded, Page, check_size, stack_pages
from texture_lightning.data.io.instruments import METRE, is_plausible
from texture_lightning.errors import InputError

_CZI_ZSTD, _CZI_ZSTD_WITH_HEADER = 5, 6


@contextmanager
def czi_pages(path: Path, format_1: bool) -> Iterator[list[Page]]:
    """Yield a page for each scene and place in its stack, with a mosaic's tiles put together."""
    with _library("czifile", path).CziFile(str(path)) as file:
        header = ElementTree.fromstring(file.metadata() or "<none/>")
        size = float(header.findtext(".//Scaling/Items/Distance[@Id='X']/Value") or 0) * METRE
        bits = int(header.findtext(".//Information/Image/ComponentBitCount") or 0)
        # The tiles of each channel, for each place. Those stored smaller are previews.
        places: dict[Any, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for tile in file.filtered_subblock_directory:
            if tile.stored_shape == tile.shape:
                start = dict(zip(tile.axes, tile.start, strict=True))
                others = (start[axis] for axis in tile.axes if axis not in "SCYX0")
                places[start.get("S", 0), *others][start.get("C", 0)].append(tile)

        def decode(place: tuple[int, ...]) -> Decoded:
            channels = [_czi_mosaic(tiles) for _, tiles in sorted(places[place].items())]
            return _decoded(np.dstack(channels), size, bits)

        yield [Page(partial(decode, place), bits == 8, place[:1]) for place in sorted(places)]


@contextmanager
def lif_pages(path: Path, format_1: bool) -> Iterator[list[Page]]:
    """Yield a page for each image of a project and each place in its stack."""
    with _library("liffile", path).LifFile(path) as file:
        pages = []
        for scene, image in enumerate(file.images):
            if not image.is_flim and {"Y", "X"} <= set(image.sizes):
                check_size(image.sizes["Y"] * image.sizes["X"])
                sizes = {axis: n for axis, n in image.sizes.items() if axis not in ("Y", "X", "S")}
                plane = partial(_lif_plane, image)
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
            f"Can't read {path} without {name}. Run: pip install 'czifile<2020' liffile nd2"
        ) from error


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


def _czi_mosaic(tiles: list[Any]) -> np.ndarray:
    axes = [tiles[0].axes.index(axis) for axis in "YX"]
    starts = np.array([tile.start for tile in tiles])[:, axes]
    starts -= starts.min(axis=0)
    ends = starts + np.array([tile.shape for tile in tiles])[:, axes]
    shape = ends.max(axis=0).tolist()
    check_size(math.prod(shape))
    mosaic = np.zeros((*shape, tiles[0].shape[-1]), np.dtype(tiles[0].dtype).base)
    for tile, (top, left), (bottom, right) in zip(tiles, starts, ends, strict=True):
        mosaic[top:bottom, left:right] = _czi_tile(tile).reshape(bottom - top, right - left, -1)
    return mosaic[..., :3]


def _czi_tile(tile: Any) -> np.ndarray:
    if tile.compression not in (_CZI_ZSTD, _CZI_ZSTD_WITH_HEADER):
        return tile.data_segment().data()
    # ZEN's default compression, which the czifile of Python 3.11 doesn't know.
    packed = tile.data_segment().data(raw=True)
    header = packed[: packed[0]] if tile.compression == _CZI_ZSTD_WITH_HEADER else b""
    data = np.frombuffer(imagecodecs.zstd_decode(packed[len(header) :]), np.uint8)
    if len(header) == 3 and header[2] & 1:  # all low bytes come before all high bytes
        data = data.reshape(2, -1).T.ravel()
    samples = data.view(np.dtype(tile.dtype).base).reshape(-1, tile.shape[-1])
    return samples[:, [2, 1, 0, 3][: samples.shape[1]]] if samples.shape[1] >= 3 else samples
