"""Opening an image file by its content, whatever it is called."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from texture_lightning.data.io.formats.native import czi_pages, lif_pages, nd2_pages
from texture_lightning.data.io.formats.pages import MAX_PIXELS, Page, TooLarge
from texture_lightning.data.io.formats.pictures import picture_pages
from texture_lightning.data.io.formats.tiff import tiff_pages
from texture_lightning.errors import InputError

# How a file starts -> its decoder.
_DECODERS: dict[bytes, Callable[[Path, bool], AbstractContextManager[list[Page]]]] = {
    rb"II|MM": tiff_pages,
    rb"\x89PNG": partial(picture_pages, PngImageFile),
    rb"\xff\xd8\xff": partial(picture_pages, JpegImageFile),
    rb"BM": partial(picture_pages, BmpImageFile),
    rb"RIFF....WEBP": partial(picture_pages, WebPImageFile),
    rb"ZISRAWFILE": czi_pages,
    rb"\x70\0\0\0....\x2a": lif_pages,
    rb"\xda\xce\xbe\x0a": nd2_pages,
}


@contextmanager
def open_pages(path: Path, format_1: bool = False) -> Iterator[list[Page]]:
    """Yield a file's pages, of which there is at least one.

    Raises:
        InputError: If the file, or a page that the block decodes, can't be read.
    """
    try:
        with path.open("rb") as file:
            header = file.read(16)
    except OSError as error:
        raise InputError(
            f"Can't open {path}: {error.strerror}. Check the path and its permissions."
        ) from error
    try:
        decoders = [one for start, one in _DECODERS.items() if re.match(start, header, re.DOTALL)]
        if not decoders:
            raise ValueError(
                "it is not an image of a known format" if header else "the file is empty"
            )
        with decoders[0](path, format_1) as pages:
            if not pages:
                raise ValueError("it holds no image")
            yield pages
    except InputError:
        raise
    except (TooLarge, MemoryError) as error:
        cause = "the free memory" if isinstance(error, MemoryError) else f"{MAX_PIXELS:,} pixels"
        raise InputError(
            f"Can't read {path}: the image is larger than {cause}. Cut it into smaller images."
        ) from error
    except Exception as error:  # a decoder may raise anything on damaged bytes
        raise InputError(
            f"Can't read {path}: {str(error).rstrip('.')}. Copy it again, or export it as TIFF "
            "or PNG."
        ) from error
