import pandas as pd
import pytest

from texture_lightning.data.task import MAX_CLASSES, Task
from texture_lightning.errors import InputError


def test_classes_past_the_limit_are_refused():
    manifest = pd.DataFrame({"target": [f"c{number}" for number in range(MAX_CLASSES + 1)]})
    assert Task.of(manifest[1:], False, "data").n_outputs == MAX_CLASSES
    with pytest.raises(InputError, match="201 classes, and the limit is 200"):
        Task.of(manifest, False, "data")
