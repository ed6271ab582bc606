"""Image sets of the files in a folder, and the reader's steps on one array."""

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.formats.pages import Decoded
from texture_lightning.data.io.options import ReadOptions
from texture_lightning.data.io.reader import to_micrograph, with_valid_area, without_alpha
from texture_lightning.data.manifest import make_manifest
from texture_lightning.data.preparation import Preparation


def micrograph_from_array(array, data_bar="auto", pixel_size=None):
    decoded = Decoded(without_alpha(array), pixel_size)
    return with_valid_area(to_micrograph(decoded, ReadOptions(data_bar), "the array"))


def listing(folder, pattern="*"):
    return make_manifest(list(folder.glob(pattern)), folder, "")


def training_set(manifest, **preparation):
    return ImageSet.for_training(manifest, Preparation(colour=True, **preparation), None)


def pixels_of(images):
    return [images.image(row) for row in range(len(images.manifest))]
