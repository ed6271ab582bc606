"""The second paper's titanium task."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from texture_lightning.data.datasets.folder import list_folder
from texture_lightning.data.tiling import Tiling
from texture_lightning.datamodules.base import MicrographDataModule


@dataclass(kw_only=True, eq=False)
class Ti6Al4V(MicrographDataModule):
    """A folder for each class, cut into grey 80x80 tiles from the top left."""

    tile_size: int | Literal["auto"] = 80
    tiling: Tiling = "grid"
    colour: bool = False

    def list_micrographs(self) -> pd.DataFrame:
        return list_folder(self.required_root(), without=[self.exclude])
