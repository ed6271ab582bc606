"""Image sets of the files in a folder."""

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.manifest import make_manifest
from texture_lightning.data.preparation import Preparation


def listing(folder, pattern="*"):
    return make_manifest(list(folder.glob(pattern)), folder, "")


def training_set(manifest, **preparation):
    return ImageSet.for_training(manifest, Preparation(colour=True, **preparation), None)


def pixels_of(images):
    return [images.image(row) for row in range(len(images.manifest))]
