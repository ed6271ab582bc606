import numpy as np
import pytest

from texture_lightning.data.io.label_values import read_values
from texture_lightning.data.task import Task
from texture_lightning.report.class_maps import label_png


@pytest.mark.parametrize("values", [("1", "2"), ("0", "255"), ("7", "300"), ("#000000", "#ff8000")])
def test_a_map_reads_back_as_a_mask_of_the_same_values(values, tmp_path):
    rng = np.random.default_rng(0)
    classes, valid = rng.integers(2, size=(9, 12), dtype=np.uint8), rng.random((9, 12)) < 0.8
    task = Task(("a", "b"), legend=tuple(zip(values, "ab", strict=True)))
    (path := tmp_path / "map.png").write_bytes(label_png(classes, valid, task))
    places, found = read_values(str(path), 0, as_colours="#" in values[0])
    read = np.array(found)[places]
    np.testing.assert_array_equal(read[valid], np.array(values)[classes[valid]])
    assert not np.isin(read[~valid], values).any()
