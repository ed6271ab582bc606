import numpy as np
from PIL import Image

from tests.data.scenes import outside_circle, texture
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.manifest import array_manifest
from texture_lightning.data.preparation import Preparation
from texture_lightning.report.contact_sheet import write_contact_sheet


def test_the_image_with_most_left_out_comes_first_and_the_sheet_is_capped(tmp_path):
    scenes = [texture(seed, 64, 64) for seed in range(40)]
    scenes[-1] *= ~outside_circle((64, 64), 30)
    images = ImageSet.read(array_manifest(scenes), Preparation(tile_size=32))
    write_contact_sheet(images, tmp_path / "sheet.png")
    sheet = np.asarray(Image.open(tmp_path / "sheet.png")).astype(int)
    rows, columns = np.nonzero(sheet[..., 2] - sheet[..., 1] > 40)
    assert max(rows.max(), columns.max()) < 320
    assert len(sheet) < 1400
