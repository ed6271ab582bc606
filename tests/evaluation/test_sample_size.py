import numpy as np
import pandas as pd
import pytest

from texture_lightning.data.task import Task
from texture_lightning.evaluation.sample_size import projected_interval


def study(specimens, rng):
    group = np.arange(specimens).repeat(5)
    target = rng.uniform(0, 10, specimens)[group]
    error = rng.normal(0, 1, specimens)[group] + rng.normal(0, 0.5, len(group))
    return pd.DataFrame(
        {"group": group, "target": target, "prediction": target + error, "repeat": 0}
    )


def test_the_projection_is_what_a_larger_study_finds():
    rng = np.random.default_rng(0)
    projected, found = (
        np.mean([np.ptp(projected_interval(study(count, rng), Task(), factor)) for _ in range(40)])
        for count, factor in ((20, 4), (80, 1))
    )
    assert projected == pytest.approx(found, rel=0.2)
