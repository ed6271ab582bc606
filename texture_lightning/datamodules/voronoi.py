"""The first paper's simulated grains."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from texture_lightning.data.datasets.voronoi import list_voronoi
from texture_lightning.data.io.options import DataBar
from texture_lightning.datamodules.base import MicrographDataModule


@dataclass(kw_only=True, eq=False)
class Voronoi(MicrographDataModule):
    """Voronoi diagrams, drawn from the seed into `root` or the cache folder.

    Args:
        case: 1 differs in grain count, 100 against 105; 2 in the spread of the grains along x.
        images_per_class: How many images each of the two classes has.
        shift: Case 2's shift, in standard deviations. The paper's 0.05 can't be learned.
        size: An image's width and height.
    """

    case: Literal[1, 2] = 1
    images_per_class: int = 1000
    shift: float = 0.05
    size: int = 224
    find_overlaps: bool = False
    data_bar: DataBar = "none"
    marks: bool = False

    def list_micrographs(self) -> pd.DataFrame:
        return list_voronoi(
            self.root, self.case, self.images_per_class, self.shift, self.size, self.effective_seed
        )
