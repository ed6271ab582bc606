import numpy as np
import pytest

from benchmarks.descriptor_peers import tourist_numpy
from texture_lightning.descriptors import TouristWalk, tourist

CLOCKWISE = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]


def walk_length(levels, start, memory, sign):
    """Walk until a state repeats, however long that takes, and return t + p. Stuck is 0."""
    path, seen, state = [start], set(), max(memory, 1)
    while len(path) < state or tuple(path[-state:]) not in seen:
        seen.add(tuple(path[-state:]))
        y, x = here = path[-1]
        options = [here] + [(y + down, x + right) for down, right in CLOCKWISE]
        options = [p for p in options if p in levels and p not in path[::-1][:memory]]
        if not options:
            return 0
        path.append(min(options, key=lambda p: sign * abs(levels[p] - levels[here])))
    return len(path) - state


@pytest.mark.parametrize(
    ("shape", "greys"), [((9, 11), 256), ((8, 9), 3), ((2, 7), 256), ((4, 4), 1)]
)
def test_it_matches_walking_one_pixel_at_a_time(shape, greys):
    tile = np.random.default_rng(0).integers(0, greys, shape, np.uint8)
    levels, expected = {place: int(level) for place, level in np.ndenumerate(tile)}, []
    for sign in (1, -1):
        for memory in range(8):
            lengths = [walk_length(levels, start, memory, sign) for start in levels]
            expected += [lengths.count(memory + n) / tile.size for n in (1, 2, 3, 4)]
    np.testing.assert_allclose(TouristWalk(range(8)).transform([tile])[0], expected)


def test_walks_cross_the_seams_of_a_large_tile(texture, monkeypatch):
    monkeypatch.setattr(tourist, "_STRIP_PIXELS", 1)
    tile = texture(130, 30)
    np.testing.assert_allclose(TouristWalk().transform([tile])[0], tourist_numpy(tile))


@pytest.mark.parametrize("seed", range(3))
def test_invariance_to_brightness_contrast_and_inversion(texture, seed):
    tile = texture(25, 30, seed=seed) // 4
    first, *others = TouristWalk().transform([tile, 3 * tile + 9, 255 - tile])
    np.testing.assert_array_equal(others, [first, first])
    assert first[:4].tolist() == [1, 0, 0, 0]
