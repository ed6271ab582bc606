import numpy as np
import pytest

from texture_lightning.evaluation.morphology import measure

EVERYWHERE = np.ones((240, 240), bool)


def ellipses(long, short, angle=0.0, pitch=60):
    y, x = np.indices(EVERYWHERE.shape) % pitch - pitch / 2 + 0.3
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    inside = (2 * along / long) ** 2 + (2 * across / short) ** 2 <= 1
    noise = np.random.default_rng(0).normal(0, 8, inside.shape)
    return (np.where(inside, 180, 70) + noise).astype(np.uint8)


@pytest.mark.parametrize("angle", [0, 0.4, np.pi / 4])
@pytest.mark.parametrize(("long", "short"), [(12, 12), (30, 30), (42, 14)])
def test_shapes_of_known_size(long, short, angle):
    found, area = measure(ellipses(long, short, angle), EVERYWHERE), np.pi * long * short / 4
    turn = np.linspace(0, 2 * np.pi, 1000)
    perimeter = np.pi * np.hypot(long * np.sin(turn), short * np.cos(turn)).mean()
    assert found.size == pytest.approx(np.pi * area / perimeter, rel=0.06)
    assert found.elongation == pytest.approx(long / short, rel=0.05)
    assert found.bright_fraction == pytest.approx(area / 60**2, rel=0.06)
    assert found.spacing == pytest.approx(np.pi * (60**2 - area) / perimeter, rel=0.06)
    assert found.separation > 0.8


def test_what_is_not_specimen_is_not_measured():
    image, valid = ellipses(20, 20), EVERYWHERE.copy()
    whole = measure(image, valid)
    image[:120], valid[:122] = 255, False
    assert measure(image, valid) == pytest.approx(whole, rel=0.04)


def test_noise_is_poorly_separated_and_a_blank_has_no_features():
    noise = np.random.default_rng(0).normal(128, 30, EVERYWHERE.shape).clip(0, 255)
    assert measure(noise.astype(np.uint8), EVERYWHERE).separation == pytest.approx(0.64, abs=0.02)
    assert np.isnan(measure(np.zeros(EVERYWHERE.shape, np.uint8), EVERYWHERE)).all()
