"""The one way from files or arrays to tiles."""

from dataclasses import replace
from typing import Literal, Self

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from texture_lightning.console import log
from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.degradation import change_imaging
from texture_lightning.data.io.boxes import bounding_box
from texture_lightning.data.io.reader import to_grey
from texture_lightning.data.io.stacks import join_stacks
from texture_lightning.data.io.survey import (
    decoded_pixels,
    read_page,
    survey,
    valid_area,
    with_ranges,
)
from texture_lightning.data.names import some_of
from texture_lightning.data.overlap.search import find_overlaps
from texture_lightning.data.preparation import Preparation
from texture_lightning.data.shared_marks import find_shared_marks
from texture_lightning.data.tiling import fitting_tile_size, valid_shares
from texture_lightning.errors import InputError


class ImageSet:
    """Micrographs under one `Preparation`, with or without labels, cut into tiles on demand.

    Attributes:
        manifest: One row a micrograph, with what reading it showed. An optional `tile_step`
            keeps every so many of its tiles, and a `change` names one of `IMAGING_CHANGES`.
        table: One row a tile, indexed by tile id: `micrograph` (its manifest row), `tile` (its
            number within that), `top` and `left` in the prepared image, `valid` (the share of it
            that shows the specimen), `pixel_size`, and the manifest's `path`, `target`, `specimen`
            and `field`.
        shapes: Each prepared image's (height, width).
        failed: The listed rows that couldn't be read, with the cause in `error`.
    """

    def __init__(
        self, manifest: pd.DataFrame, preparation: Preparation, cache: Cache | None = None
    ) -> None:
        """Tile a surveyed manifest. Start from a listing with `read` or `for_training`."""
        usable = manifest["error"] == ""
        self.manifest, self.failed = manifest[usable].reset_index(drop=True), manifest[~usable]
        self.preparation, self.cache = preparation, cache or Cache()
        self._rows = self.manifest.to_dict("records")
        self.shapes = _scaled_shapes(self.manifest, preparation)
        layouts = [self._layout(n)[:: row.get("tile_step", 1)] for n, row in enumerate(self._rows)]
        self._corners = [layout[:, :2].astype(int).tolist() for layout in layouts]
        places = [
            (micrograph, tile, *corner)
            for micrograph, corners in enumerate(self._corners)
            for tile, corner in enumerate(corners)
        ]
        self._places = np.array(places, int).reshape(-1, 4)
        shared = self.manifest.filter(["path", "target", "specimen", "field"])
        self.table = shared.iloc[self._places[:, 0]].reset_index(drop=True)
        self.table[["micrograph", "tile", "top", "left"]] = self._places
        sizes = self.manifest["pixel_size"].to_numpy()[self._places[:, 0]]
        self.table["pixel_size"] = preparation.resample_to or sizes
        self.table["valid"] = np.concatenate([np.empty(0), *(layout[:, 2] for layout in layouts)])

    @classmethod
    def read(
        cls,
        listing: pd.DataFrame,
        preparation: Preparation,
        pixel_size: float | None = None,
        keep_going: bool = False,
    ) -> Self:
        """Read micrographs as a model's `preparation` says. None depends on the others.

        Args:
            listing: A manifest. Its rows keep their order, and `listed` gives their numbers.
            preparation: As `for_training` settled it.
            pixel_size: Micrometres a pixel, where neither the listing nor the file says.
            keep_going: Put a micrograph that can't be used in `failed`, and don't raise.
        """
        cache = Cache()
        manifest = survey(listing, preparation.reading, preparation.masking, pixel_size, cache)
        return cls(_checked(manifest, preparation, keep_going), preparation, cache)

    @classmethod
    def for_training(
        cls,
        listing: pd.DataFrame,
        wanted: Preparation,
        tile_size: int | Literal["auto"] | None,
        pixel_size: float | None = None,
        keep_going: bool = False,
    ) -> Self:
        """Read micrographs, and settle the parts of `wanted` that depend on the whole set."""
        cache = Cache()
        reading = with_ranges(listing, wanted.reading, cache)
        wanted = replace(wanted, reading=reading, tile_size=None, shared_marks=())
        images = cls.read(listing, wanted, pixel_size, keep_going)
        if not len(images.manifest):
            raise InputError(images.failed["error"].iloc[0])
        if wanted.marks and (shared := find_shared_marks(images.manifest, images._grey, cache)):
            # Every image loses them, or the place of the gap would tell the classes apart.
            images = cls.read(listing, replace(wanted, shared_marks=shared), pixel_size, keep_going)
        if len(images.failed) and not keep_going:
            log.warning(f"Passing over blank pages: {some_of(images.failed['path'])}.")
        if tile_size == "auto":
            tile_size = fitting_tile_size(images.shapes, wanted.tiling)
        colour = wanted.colour and bool(images.manifest["colour"].mean() > 0.5)
        settled = replace(images.preparation, colour=colour, tile_size=tile_size)
        tiled = cls(images.manifest, settled, cache)
        tiled.failed = images.failed
        return tiled

    def with_manifest(self, manifest: pd.DataFrame) -> Self:
        """Return the set of some of this manifest's rows, or of the same with other labels."""
        return type(self)(manifest, self.preparation, self.cache)

    def with_fields(self, search: bool) -> Self:
        """Number the fields of view. Without the `search`, only copies and stacks share one."""
        digests = self.manifest["digest"]
        fields = pd.factorize(digests)[0]
        if search:
            fields = find_overlaps(list(digests), self._field_of_view, self.cache)
        return self.with_manifest(self.manifest.assign(field=join_stacks(fields, self.manifest)))

    @property
    def ids(self) -> np.ndarray:
        """Every tile's id."""
        return np.arange(len(self.table))

    @property
    def tiles_overlap(self) -> bool:
        """Whether any two tiles share pixels."""
        side = self.preparation.tile_size or 0
        return any(KDTree(own).query_pairs(side - 1, np.inf) for own in self._corners if own[1:])

    def key(self, micrograph: int) -> str:
        """Return a cache key that changes whenever a micrograph's tiles would."""
        row = self._rows[micrograph]
        variant = row.get("tile_step", 1), row.get("change", "")
        return content_key(row["digest"], self.shapes[micrograph], self.preparation, variant)

    def ids_of(self, tiles: pd.DataFrame) -> np.ndarray:
        """Return the ids of the tiles that have these rows' `micrograph`, `top` and `left`."""
        place = ["micrograph", "top", "left"]
        own, asked = (pd.MultiIndex.from_frame(table[place]) for table in (self.table, tiles))
        return own.get_indexer(asked)

    def count(self, micrograph: int) -> int:
        """Return how many tiles a micrograph has."""
        return len(self._corners[micrograph])

    def tile(self, tile_id: int) -> np.ndarray:
        """Return one (height, width, channels) tile."""
        micrograph, _, top, left = self._places[tile_id]
        return self.preparation.tile(self.image(micrograph), top, left)

    def tiles_of(self, micrograph: int) -> list[np.ndarray]:
        """Return all tiles of a micrograph."""
        image = self.image(micrograph)
        return [self.preparation.tile(image, *corner) for corner in self._corners[micrograph]]

    def image(self, micrograph: int) -> np.ndarray:
        """Return a whole micrograph at the tiles' scale, filled in where it isn't valid."""
        row, preparation = self._rows[micrograph], self.preparation
        if change := row.get("change"):
            changed = change_imaging(self._decoded(micrograph), change)
            return preparation.image(changed, row["pixel_size"])
        if preparation.resample_to is None and (preparation.colour or not row["colour"]):
            return self._decoded(micrograph)
        return self.cache.fetch(
            self.key(micrograph),
            lambda: preparation.image(self._decoded(micrograph), row["pixel_size"]),
        )

    def valid(self, micrograph: int) -> np.ndarray:
        """Return the (height, width) mask of the pixels of `image` that show the specimen."""
        height, width = self.shapes[micrograph].tolist()
        if self._rows[micrograph]["valid_share"] == 1:
            return np.broadcast_to(True, (height, width))
        valid = self._valid_as_read(micrograph)
        if valid.shape == (height, width):
            return valid
        shares = cv2.resize(valid * np.uint8(255), (width, height), interpolation=cv2.INTER_AREA)
        return shares == shares.max()

    def original(self, micrograph: int) -> np.ndarray:
        """Return a micrograph at its own scale with its marks still on it, to show to people."""
        row = self._rows[micrograph]
        if row["valid_share"] == 1:
            return self._decoded(micrograph)
        return read_page(row, self.preparation.reading).pixels

    def _layout(self, micrograph: int) -> np.ndarray:
        """Return a row of top, left and valid share for each tile of a micrograph."""
        row, preparation = self._rows[micrograph], self.preparation
        height, width = self.shapes[micrograph].tolist()
        if row["valid_share"] == 1 or preparation.tile_size is None:
            corners = preparation.corners(height, width)
            return np.array([(*corner, row["valid_share"]) for corner in corners], float)

        def place() -> np.ndarray:
            valid = self.valid(micrograph)
            corners = preparation.corners(height, width, valid)
            return np.column_stack([corners, valid_shares(valid, corners, preparation.tile_size)])

        # A copy, since each memory map holds a file open.
        return np.array(self.cache.fetch(content_key("layout", self.key(micrograph)), place))

    def _field_of_view(self, micrograph: int) -> np.ndarray:
        return self._grey(micrograph)[bounding_box(self._valid_as_read(micrograph))]

    def _grey(self, micrograph: int) -> np.ndarray:
        return to_grey(self._decoded(micrograph))

    def _decoded(self, micrograph: int) -> np.ndarray:
        row, preparation = self._rows[micrograph], self.preparation
        return decoded_pixels(row, preparation.reading, preparation.masking, self.cache)

    def _valid_as_read(self, micrograph: int) -> np.ndarray:
        row, preparation = self._rows[micrograph], self.preparation
        return valid_area(row, preparation.reading, preparation.masking, self.cache)


def _checked(manifest: pd.DataFrame, preparation: Preparation, keep_going: bool) -> pd.DataFrame:
    """Add the faults of scale to a surveyed manifest's `error`, and raise the first if asked."""
    for index, row in manifest[manifest["error"] == ""].to_dict("index").items():
        try:
            preparation.scaled_shape(row["height"], row["width"], row["pixel_size"])
        except InputError as error:
            manifest.loc[index, "error"] = f"{row['path']}: {error}"
    failed = manifest["error"] != ""
    # Nobody can remove a blank page from a stack, so that alone stops nothing.
    spared = (manifest["valid_share"] == 0) & manifest["listed"].isin(manifest["listed"][~failed])
    if not keep_going and len(errors := manifest["error"][failed & ~spared]):
        raise InputError(errors.iloc[0])
    return manifest


def _scaled_shapes(manifest: pd.DataFrame, preparation: Preparation) -> np.ndarray:
    sizes = zip(manifest["height"], manifest["width"], manifest["pixel_size"], strict=True)
    return np.array([preparation.scaled_shape(*size) for size in sizes], int).reshape(-1, 2)
