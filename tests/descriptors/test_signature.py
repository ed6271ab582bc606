import numpy as np
import pytest

from benchmarks.descriptor_peers import signature_numpy
from texture_lightning.descriptors import RandomizedSignature, signature
from texture_lightning.descriptors.rings import aligned_rings
from texture_lightning.descriptors.tiles import as_bytes


def assert_close(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def test_the_weights_match_the_check_values():
    weights = signature.hidden_weights(19, 8)
    assert weights.shape == (19, 9)
    assert weights[0, :3] == pytest.approx([-1.878775, -1.814495, -1.600893], abs=1e-6)


def test_a_tie_goes_to_the_lexicographically_least_ring():
    tile = np.random.default_rng(0).integers(0, 4, (1, 30, 30), np.uint8)
    rings, ties = aligned_rings(as_bytes(tile), 3)[0][0, :-1].T.tolist(), 0
    for ring in rings:
        shifts = {tuple(np.roll(ring, shift)) for shift in range(8)}
        ranked = sorted((np.dot(shift, 2 ** np.arange(1, 9)), shift) for shift in shifts)
        assert tuple(ring) == ranked[0][1]
        ties += ranked[0][0] == ranked[1][0]
    assert ties


@pytest.mark.parametrize("kind", ["texture", "few levels", "flat", "speck", "tiny", "wide"])
def test_it_matches_the_definition_in_double_precision(texture, kind):
    tile = {
        "texture": texture(70, 61),
        "few levels": texture(60, 60) // 64 * 85,
        "flat": np.full((40, 40), 200, np.uint8),
        "speck": np.pad(np.uint8([[255, 30]]), 30),
        "tiny": texture(8, 9),
        "wide": texture(12, 900),
    }[kind]
    assert_close(RandomizedSignature().transform([tile])[0], signature_numpy(tile))


@pytest.mark.parametrize(("error_gain", "tolerance"), [(np.inf, 1e-4), (0, 1e-9)])
def test_both_precisions_add_up_the_strips_of_a_huge_tile(
    texture, monkeypatch, error_gain, tolerance
):
    monkeypatch.setattr(RandomizedSignature, "_batch_pixels", 1000)
    monkeypatch.setattr(signature, "_MAX_PIXELS_KEPT", 0)
    monkeypatch.setattr(signature, "_MAX_ERROR_GAIN", error_gain)
    tile = texture(70, 61)
    assert_close(RandomizedSignature().transform([tile])[0], signature_numpy(tile), tolerance)


def test_features_are_ordered_by_hidden_size_then_window(texture):
    tiles, part = texture(2, 30, 30), RandomizedSignature([39], [5])
    np.testing.assert_array_equal(
        part.transform(tiles), RandomizedSignature().transform(tiles)[:, 100:140]
    )
    assert part.get_feature_names_out()[0] == RandomizedSignature().get_feature_names_out()[100]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("step", [1, 64])
def test_quarter_turns_change_nothing(texture, seed, step):
    tile = texture(50, 60, seed=seed) // step
    first, *turned = RandomizedSignature().transform([np.rot90(tile, turns) for turns in range(4)])
    assert_close(turned, [first] * 3)
