"""How far to trust a head, learned from its predictions for held-out groups."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from texture_lightning.evaluation.intervals import student


def logit_scale(logits: np.ndarray, labels: np.ndarray) -> float:
    """Return the factor that makes held-out logits most likely: one over a temperature."""
    n, k = logits.shape
    # As in Platt's scaling, n right answers are evidence for (n + 1) / (n + 2), not for 1.
    doubt = 1 / (n + 2)
    truth = np.where(labels[:, None] == np.arange(k), 1 - doubt, doubt / (k - 1))

    def loss(log_scale: float) -> float:
        return -(truth * log_softmax(np.exp(log_scale) * logits, axis=1)).sum()

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded").x))


def prediction_margin(errors: np.ndarray, groups: np.ndarray) -> float:
    """Return half the width of a 95% prediction interval, wider when groups are few."""
    n_groups = len(np.unique(groups))
    if n_groups < 2:
        return np.nan
    return student(n_groups - 1) * float(np.sqrt(np.square(errors).mean()))
