"""Ridge regression whose inner folds, for every penalty, cost one decomposition."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh


@dataclass(frozen=True)
class Ridge:
    """A linear map, and each row's prediction from the fit that left its fold out."""

    weight: np.ndarray
    bias: np.ndarray
    penalty: float
    held_out: np.ndarray


def ridge_path(
    features: np.ndarray,
    targets: np.ndarray,
    row_weights: np.ndarray,
    folds: np.ndarray,
    penalties: Iterable[float],
) -> list[Ridge]:
    """Fit a ridge regression for each penalty.

    With H the hat matrix and e the residuals of the full fit, the residuals of a fold F in the
    fit without it are (I - H[F, F])^-1 e[F].

    Args:
        features: A row for each target, and after them any number of differences between rows,
            which the fit should map to 0. The decomposition has the precision of their dtype.
        targets: (n, outputs).
        row_weights: Of every row of `features`.
        folds: Of every row of `features`.
        penalties: Relative to the mean squared length of the n centred rows.
    """
    n, dtype = len(targets), features.dtype
    shares = row_weights[:n] / row_weights[:n].sum()
    root = np.sqrt(row_weights / row_weights[:n].mean())[:, None]
    feature_mean, target_mean = shares.astype(dtype) @ features[:n], shares @ targets
    x, y = features.copy(), np.zeros((len(features), targets.shape[1]), dtype)
    x[:n] -= feature_mean
    x *= root.astype(dtype)
    y[:n] = (targets - target_mean) * root[:n]
    unit = max(float(np.einsum("ij,ij->i", x[:n], x[:n]).mean()), 1e-12)
    variances, basis = _left_singular(x)
    projected = basis.T @ y
    # The intercept has no penalty, and drops out of a difference.
    intercept = np.pad(np.sqrt(shares), (0, len(x) - n))
    members = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    parts = [basis[rows] for rows in members]

    def solve(penalty: float) -> Ridge:
        damped = variances + dtype.type(penalty * unit)
        kept = variances / damped
        residuals = y - basis @ (kept[:, None] * projected)
        for rows, part in zip(members, parts, strict=True):
            shrunk = part * np.sqrt(kept)
            hat = shrunk @ shrunk.T + np.outer(intercept[rows], intercept[rows])
            residuals[rows] = np.linalg.solve(np.eye(len(rows)) - hat, residuals[rows])
        weight = ((basis @ (projected / damped[:, None])).T @ x).astype(float)
        held_out = targets - residuals[:n] / root[:n]
        return Ridge(weight, target_mean - weight @ feature_mean, float(penalty), held_out)

    return [solve(penalty) for penalty in penalties]


def _left_singular(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return squared singular values and left singular vectors, from the smaller Gram matrix."""
    wide = x.shape[0] <= x.shape[1]
    gram = x @ x.T if wide else x.T @ x
    variances, vectors = eigh(gram, overwrite_a=True, check_finite=False, driver="evd")
    kept = variances > variances[-1] * np.finfo(x.dtype).eps
    variances, vectors = variances[kept], vectors[:, kept]
    return variances, vectors if wide else x @ (vectors / np.sqrt(variances))
