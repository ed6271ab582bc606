"""The second paper's titanium task."""

from dataclasses import dataclass
from typing import Literal

from texture_lightning.data.tiling import Tiling
from texture_lightning.datamodules.folder import Folder


@dataclass(kw_only=True, eq=False)
class Ti6Al4V(Folder):
    """A folder for each class, cut into grey 80x80 tiles from the top left."""

    tile_size: int | Literal["auto"] = 80
    tiling: Tiling = "grid"
    colour: bool = False
