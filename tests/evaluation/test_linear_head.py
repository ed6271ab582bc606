import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics import r2_score

from texture_lightning.data.task import Task, wants_logarithm
from texture_lightning.evaluation import linear_head
from texture_lightning.evaluation.calibration import ordered_logits, prediction_margin
from texture_lightning.evaluation.linear_head import (
    Rows,
    Views,
)
from texture_lightning.evaluation.ridge import ridge_path
from texture_lightning.methods.head import Head, assign

WIDTH = 24
GRAIN, PHASE, BLUR = np.random.default_rng(0).normal(size=(3, WIDTH))


def imaged(grains, pixel_sizes, rng, phases=0.0):
    """Features show a grain's log size in pixels, and a phase share that zoom leaves alone."""
    apparent = grains - np.nan_to_num(np.log(pixel_sizes))
    signal = np.outer(apparent, GRAIN) + np.outer(phases, PHASE)
    return (signal + 0.1 * rng.normal(size=signal.shape)).astype(np.float32)


def training_set(features, targets, pixel_sizes, rng):
    n = len(targets)
    ids, zooms = np.arange(n), 1.5 ** rng.uniform(-1, 1, n)
    changes = imaged(0, 1 / zooms, rng) + np.outer(rng.random(n), BLUR).astype(np.float32)
    rows = Rows(features, targets, np.ones(n), pixel_sizes, ids, ids // 4, ids // 4 % 10)
    return rows, Views(features + changes, features, zooms, ids)


def solve_linear_head(*arguments):
    """Return a function from features and pixel sizes to the outputs of the solved head."""
    solved = linear_head.solve_linear_head(*arguments)
    n_outputs, width = solved.weight.shape
    head = Head(width, Task(("class",) * n_outputs))
    assign(head, centre=solved.centre, scale=solved.scale)
    assign(head.linear, weight=solved.weight, bias=solved.bias)
    assign(
        head.by_size, **{name: getattr(solved, name) for name, _ in head.by_size.named_buffers()}
    )
    return lambda *inputs: head(*(torch.tensor(own).float() for own in inputs)).detach().numpy()


def grain_size_head(rng, sizes):
    grains = rng.normal(0, 0.3, len(sizes))
    return solve_linear_head(*training_set(imaged(grains, sizes, rng), grains, sizes, rng))


@pytest.mark.parametrize("width", [6, 90])
def test_differences_are_held_out_with_their_folds(width):
    rng = np.random.default_rng(width)
    x, y = rng.normal(size=(50, width)), rng.normal(size=(30, 2))
    weights, folds = rng.uniform(1, 3, 50), np.arange(50) % 5
    (ridge,) = ridge_path(x, y, weights, folds, [0.2])
    alpha = (
        0.2 * (weights[:30] @ np.square(x[:30] - np.average(x[:30], 0, weights[:30]))).sum() / 30
    )
    design, targets = np.c_[x, np.arange(50) < 30], np.r_[y, np.zeros((20, 2))]

    def refit(kept):
        weighted = design[kept].T * weights[kept]
        normal = weighted @ design[kept] + np.diag([alpha] * width + [0])
        return design[:30] @ np.linalg.solve(normal, weighted @ targets[kept])

    np.testing.assert_allclose(x[:30] @ ridge.weight.T + ridge.bias, refit(folds >= 0), atol=1e-8)
    for fold in range(5):
        held = folds[:30] == fold
        np.testing.assert_allclose(ridge.held_out[held], refit(folds != fold)[held], atol=1e-8)


@pytest.mark.parametrize("varied", [0, 0.5])
def test_a_zoomed_copy_with_its_true_pixel_size_gets_the_same_number(varied):
    rng = np.random.default_rng(1)
    head = grain_size_head(rng, 0.1 * np.exp(varied * rng.normal(size=120)))
    grains = rng.normal(0, 0.3, 200)
    for size in (0.07, 0.1, 0.14):
        sizes = np.full(200, size)
        assert r2_score(grains, head(imaged(grains, sizes, rng), sizes)) > 0.9


def test_magnification_is_no_shortcut_to_the_class():
    rng, labels = np.random.default_rng(2), np.arange(120) % 2
    sizes, swapped = 0.1 * 1.4**labels, 0.1 * 1.4 ** (1 - labels)
    rows, views = training_set(imaged(0, sizes, rng, 0.2 * labels), labels, sizes, rng)
    copies = imaged(0, swapped, rng, 0.2 * labels)

    def accuracy(views):
        return (solve_linear_head(rows, views, 2)(copies, swapped).argmax(axis=1) == labels).mean()

    assert accuracy(views) > 0.95
    assert accuracy(None) < 0.5


def test_without_pixel_sizes_zoomed_views_leave_size_a_signal():
    rng, unknown = np.random.default_rng(3), np.full(120, np.nan)
    head, grains = grain_size_head(rng, unknown), rng.normal(0, 0.3, 120)
    features = imaged(grains, unknown, rng)
    assert r2_score(grains, head(features, unknown)) > 0.95
    np.testing.assert_array_equal(head(features, np.full(120, 5.0)), head(features, unknown))


def test_views_make_the_head_ignore_what_they_change():
    rng, sizes = np.random.default_rng(4), np.full(120, np.nan)
    phases = rng.normal(size=120)
    rows, views = training_set(imaged(np.zeros(120), sizes, rng, phases), phases, sizes, rng)
    heads = solve_linear_head(rows, views), solve_linear_head(rows)
    shifts = [abs(h(BLUR[None], sizes[:1]) - h(0 * BLUR[None], sizes[:1])).item() for h in heads]
    assert shifts[0] < shifts[1] / 2


def test_a_micrographs_outputs_are_the_mean_of_its_tiles():
    rng = np.random.default_rng(5)
    head = grain_size_head(rng, np.exp(rng.normal(size=60)))
    tiles, sizes = rng.normal(size=(4, WIDTH)), np.full(4, 2.0)
    whole = head(tiles.mean(axis=0, keepdims=True), sizes[:1])
    np.testing.assert_allclose(head(tiles, sizes).mean(axis=0), whole[0], rtol=1e-5)


def test_order_finds_the_middle_classes_and_is_calibrated():
    rng, labels, sizes = np.random.default_rng(6), np.arange(400) % 4, np.full(400, np.nan)
    known, new = (imaged(labels + rng.normal(0, 0.35, 400), sizes, rng) for _ in range(2))
    rows, views = training_set(known, labels, sizes, rng)
    ordered, plain = (solve_linear_head(rows, views, 4, o)(new, sizes) for o in (True, False))
    right = (ordered.argmax(axis=1) == labels).mean()
    assert right > max(0.8, (plain.argmax(axis=1) == labels).mean() + 0.1)
    assert softmax(ordered, axis=1).max(axis=1).mean() == pytest.approx(right, abs=0.05)


def test_scores_that_run_against_the_label_are_not_turned_around():
    labels = np.arange(60) % 3
    matrix, _ = ordered_logits(-np.c_[np.eye(3)[labels], labels - 1], labels)
    assert not matrix.any()


@pytest.mark.parametrize("n_groups", [5, 10, 30])
@pytest.mark.parametrize("shared", [0, 0.5, 0.9])
def test_margins_cover_about_95_percent_of_a_new_group(n_groups, shared):
    rng, groups = np.random.default_rng(n_groups), np.arange(10 * n_groups) // 10
    covered = []
    for _ in range(200):
        own = (1 - shared) ** 0.5 * rng.normal(size=len(groups))
        errors = shared**0.5 * rng.normal(size=n_groups)[groups] + own
        covered.append(np.abs(rng.normal(size=200)) <= prediction_margin(errors, groups))
    assert 0.92 <= np.mean(covered) <= 0.97


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ([1.5, 3, 8, 24, 24, 24, 24], True),
        ([1, 10, 100], True),
        (range(10, 101, 10), False),
        ([200, 205, 210, 300], False),
        ([0, 1, 10, 100], False),
        ([1, 100], False),
        ([3], False),
    ],
)
def test_only_positive_wide_and_skewed_targets_want_a_logarithm(values, wanted):
    assert wants_logarithm(np.array(values, float)) is wanted
