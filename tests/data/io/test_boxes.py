import numpy as np
import pytest
from scipy import ndimage

from texture_lightning.data.io.boxes import component_boxes


@pytest.mark.parametrize("seed", range(10))
def test_each_connected_part_has_its_box(seed):
    generator = np.random.default_rng(seed)
    mask = generator.random((40, 60)) < seed / 14
    parts = ndimage.find_objects(ndimage.label(mask, np.ones((3, 3)))[0])
    expected = [[across.start, down.start, across.stop, down.stop] for down, across in parts]
    assert sorted(component_boxes(mask).tolist()) == sorted(expected)
