"""The Ultrahigh Carbon Steel Micrograph DataBase."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from texture_lightning.data.datasets.uhcsdb import (
    PUBLISHER_URL,
    TaskName,
    download_uhcsdb,
    list_uhcsdb,
)
from texture_lightning.data.io.options import DataBar
from texture_lightning.data.tiling import Tiling
from texture_lightning.datamodules.base import MicrographDataModule


@dataclass(kw_only=True, eq=False)
class UHCSDB(MicrographDataModule):
    """Steel micrographs, each cut into the four 224x224 crops that meet at its centre.

    Args:
        task: Annealing time as four classes or as hours, the Hollomon-Jaffe parameter of the heat
            treatment, or the primary microconstituent.
        download: Fetch the data into `root` if it isn't there.
        url: Where to fetch it from.
    """

    task: TaskName = "annealing"
    download: bool = False
    url: str = PUBLISHER_URL
    data_bar: DataBar = 38
    tile_size: int | Literal["auto"] = 224
    tiling: Tiling = "centre"

    def list_micrographs(self) -> pd.DataFrame:
        if self.download:
            download_uhcsdb(self.required_root(), self.url)
        return list_uhcsdb(self.required_root(), self.task)
