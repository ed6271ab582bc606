"""The one way from files or arrays to tiles."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from texture_lightning.data.cache import Cache, content_key
from texture_lightning.data.io.reader import to_grey
from texture_lightning.data.io.stacks import join_stacks
from texture_lightning.data.io.survey import decoded_pixels, survey, with_ranges
from texture_lightning.data.overlap.search import find_overlaps
from texture_lightning.data.preparation import Preparation, fitting_tile_size
from texture_lightning.errors import InputError


class ImageSet:
    """Micrographs under one `Preparation`, with or without labels, cut into tiles on demand.

    Attributes:
        manifest: One row a micrograph, with what reading it showed.
        table: One row a tile, indexed by tile id: `micrograph` (its manifest row), `tile` (its
            number within that), `top` and `left` in the prepared image, `valid` (the share of it
            that shows the specimen), and the manifest's `path`, `target`, `specimen` and `field`.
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
        self._corners = [preparation.corners(*shape) for shape in self.shapes.tolist()]
        places = [
            (micrograph, tile, *corner)
            for micrograph, corners in enumerate(self._corners)
            for tile, corner in enumerate(corners)
        ]
        self._places = np.array(places, int).reshape(-1, 4)
        shared = self.manifest.filter(["path", "target", "specimen", "field"])
        self.table = shared.iloc[self._places[:, 0]].reset_index(drop=True)
        self.table[["micrograph", "tile", "top", "left"]] = self._places
        self.table["valid"] = 1.0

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
        manifest = survey(listing, preparation.reading, pixel_size, cache)
        return cls(_checked(manifest, preparation, keep_going), preparation, cache)

    @classmethod
    def for_training(
        cls,
        listing: pd.DataFrame,
        wanted: Preparation,
        tile_size: int | Literal["auto"] | None,
        pixel_size: float | None = None,
    ) -> Self:
        """Read micrographs, and settle the parts of `wanted` that depend on the whole set."""
        cache = Cache()
        wanted = replace(wanted, reading=with_ranges(listing, wanted.reading, cache))
        manifest = _checked(survey(listing, wanted.reading, pixel_size, cache), wanted, False)
        if tile_size == "auto":
            tile_size = fitting_tile_size(_scaled_shapes(manifest, wanted))
        colour = wanted.colour and bool(manifest["colour"].any())
        return cls(manifest, replace(wanted, colour=colour, tile_size=tile_size), cache)

    def with_manifest(self, manifest: pd.DataFrame) -> Self:
        """Return the set of some of this manifest's rows, or of the same with other labels."""
        return type(self)(manifest, self.preparation, self.cache)

    def with_fields(self, search: bool) -> Self:
        """Number the fields of view. Without the `search`, only copies and stacks share one."""
        digests = self.manifest["digest"]
        fields = pd.factorize(digests)[0]
        if search:
            fields = find_overlaps(list(digests), lambda n: to_grey(self._decoded(n)), self.cache)
        return self.with_manifest(self.manifest.assign(field=join_stacks(fields, self.manifest)))

    @property
    def ids(self) -> np.ndarray:
        """Every tile's id."""
        return np.arange(len(self.table))

    def key(self, micrograph: int) -> str:
        """Return a cache key that changes whenever a micrograph's tiles would."""
        digest = self._rows[micrograph]["digest"]
        return content_key(digest, self.shapes[micrograph], self.preparation)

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
        """Return a whole micrograph at the tiles' scale, in grey unless colour is kept."""
        row, preparation = self._rows[micrograph], self.preparation
        if preparation.resample_to is None and (preparation.colour or not row["colour"]):
            return self._decoded(micrograph)
        return self.cache.fetch(
            self.key(micrograph),
            lambda: preparation.image(self._decoded(micrograph), row["pixel_size"]),
        )

    def _decoded(self, micrograph: int) -> np.ndarray:
        return decoded_pixels(self._rows[micrograph], self.preparation.reading, self.cache)


def _checked(manifest: pd.DataFrame, preparation: Preparation, keep_going: bool) -> pd.DataFrame:
    """Add the faults of scale to a surveyed manifest's `error`, and raise the first if asked."""
    for index, row in manifest[manifest["error"] == ""].to_dict("index").items():
        try:
            preparation.scaled_shape(row["height"], row["width"], row["pixel_size"])
        except InputError as error:
            manifest.loc[index, "error"] = f"{row['path']}: {error}"
    if not keep_going and len(errors := manifest["error"][manifest["error"] != ""]):
        raise InputError(errors.iloc[0])
    return manifest


def _scaled_shapes(manifest: pd.DataFrame, preparation: Preparation) -> np.ndarray:
    sizes = zip(manifest["height"], manifest["width"], manifest["pixel_size"], strict=True)
    return np.array([preparation.scaled_shape(*size) for size in sizes], int).reshape(-1, 2)
