"""How far to trust a head, learned from its predictions for held-out groups."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from texture_lightning.evaluation.intervals import student

_MAX_SCALE = 150


def log_loss(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's cross-entropy against its slightly smoothed label."""
    return -(_smoothed(labels, logits.shape[1]) * log_softmax(logits, axis=1)).sum(axis=1)


def _smoothed(labels: np.ndarray, n_classes: int) -> np.ndarray:
    # As in Platt's scaling, n right answers are evidence for (n + 1) / (n + 2), not for 1.
    doubt = 1 / (len(labels) + 2)
    return np.where(labels[:, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))


def logit_scale(logits: np.ndarray, labels: np.ndarray) -> float:
    """Return the factor that makes held-out logits most likely: one over a temperature."""

    def loss(log_scale: float) -> float:
        return log_loss(np.exp(log_scale) * logits, labels).sum()

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded").x))


def ordered_logits(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the linear map that makes held-out scores of ordered classes most likely.

    With ranks r centred on 0, a class's logit is `a score + b r z + c r + d r^2`, where z is the
    predicted rank. The last three terms cut z at even steps, which undoes the pull of a ridge
    towards the middle. The first lets a class stand apart, where held-out data bear that out.

    Args:
        scores: (n, classes + 1), each class's own score and then z.
        labels: Each row's class, numbered in order from 0.

    Returns:
        A (classes, classes + 1) matrix and an offset: logits are `scores @ matrix.T + offset`.
    """
    k = scores.shape[1] - 1
    ranks, truth = centred_ranks(k), _smoothed(labels, k)
    terms = np.stack(np.broadcast_arrays(scores[:, :k], scores[:, k:] * ranks, ranks, ranks**2), 2)

    def loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(terms @ factors, axis=1)
        gradient = np.einsum("nk,nkf->f", np.exp(logs) - truth, terms)
        return -(truth * logs).sum(), gradient

    # Held out, a score without signal runs against the label. That must not be turned around.
    bounds = [(0, _MAX_SCALE)] * 2 + [(-_MAX_SCALE, _MAX_SCALE)] * 2
    a, b, c, d = minimize(loss, np.zeros(4), jac=True, bounds=bounds).x
    return np.column_stack([a * np.eye(k), b * ranks]), c * ranks + d * ranks**2


def centred_ranks(n_classes: int) -> np.ndarray:
    """Return the numbers that stand for ordered classes: even steps of 1 around 0."""
    return np.arange(n_classes) - (n_classes - 1) / 2


def prediction_margin(errors: np.ndarray, groups: np.ndarray) -> float:
    """Return half the width of a 95% prediction interval, from held-out errors.

    It is their root mean square times Student's t. The degrees of freedom are Satterthwaite's,
    from how much the mean square moves as each group is left out: few if whole groups err
    together, and more if each row errs on its own.
    """
    members = np.unique(groups, return_inverse=True)[1]
    counts, sums = np.bincount(members), np.bincount(members, np.square(errors))
    if len(counts) < 2:
        return np.nan
    mean_square = sums.sum() / len(errors)
    variance = (len(counts) - 1) * ((sums.sum() - sums) / (len(errors) - counts)).var()
    freedom = 2 * mean_square**2 / variance if variance else np.inf
    return student(round(np.clip(freedom, len(counts) - 1, len(errors) - 1))) * mean_square**0.5
