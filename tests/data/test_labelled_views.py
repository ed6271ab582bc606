from itertools import islice

import numpy as np
import pytest

from texture_lightning.data.labelled_views import EXCLUDED, UNLABELLED, labelled_views


@pytest.mark.parametrize("channels", [1, 3])
def test_labels_move_with_the_pixels(channels):
    mask = np.random.default_rng(0).integers(2, size=(6, 9)).repeat(20, 0).repeat(20, 1)
    image = np.dstack([40 + 170 * mask.astype(np.uint8)] * channels)
    for pixels, labels in islice(labelled_views(image, mask, 64, np.random.default_rng(0)), 20):
        grey, known = np.atleast_3d(pixels)[..., 0], labels >= 0
        assert pixels.dtype == np.uint8
        if len(np.unique(labels[known])) == 2:
            middle = (grey[labels == 0].mean() + grey[labels == 1].mean()) / 2
            assert ((grey > middle) == labels)[known].mean() > 0.95


@pytest.mark.parametrize("place", [(0, 0), (50, 70), (99, 3)])
def test_every_view_shows_the_only_labelled_pixel(place):
    mask = np.full((100, 140), UNLABELLED)
    mask[place] = 2
    views = labelled_views(np.zeros(mask.shape, np.uint8), mask, 48, np.random.default_rng(1))
    assert all(set(np.unique(labels)) == {EXCLUDED, 2} for _, labels in islice(views, 50))
