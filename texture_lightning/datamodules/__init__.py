"""LightningDataModules. Each data set only lists its micrographs; the base does the rest."""

from texture_lightning.datamodules.base import MicrographDataModule
from texture_lightning.datamodules.folder import Folder
from texture_lightning.datamodules.ti6al4v import Ti6Al4V
from texture_lightning.datamodules.uhcsdb import UHCSDB
from texture_lightning.datamodules.voronoi import Voronoi

__all__ = ["UHCSDB", "Folder", "MicrographDataModule", "Ti6Al4V", "Voronoi"]
