"""Ridge regression whose inner folds, for every penalty, cost one decomposition."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

# Relative to the mean squared length of a row.
_PENALTIES = 10 ** np.arange(-3, 2.1, 0.5)


@dataclass(frozen=True)
class Ridge:
    """A linear map, and each row's prediction from the fit that left its fold out."""

    weight: np.ndarray
    bias: np.ndarray
    penalty: float
    held_out: np.ndarray


def solve_ridge(
    features: np.ndarray, targets: np.ndarray, row_weights: np.ndarray, folds: np.ndarray
) -> Ridge:
    """Fit (n, outputs) `targets` with the penalty of least pooled error on held-out folds.

    With H the hat matrix and e the residuals of the full fit, the residuals of a fold F in the
    fit without it are (I - H[F, F])^-1 e[F].
    """
    shares = row_weights / row_weights.sum()
    root = np.sqrt(row_weights / row_weights.mean())[:, None]
    feature_mean, target_mean = (shares @ features).astype(features.dtype), shares @ targets
    x, y = (features - feature_mean) * root.astype(features.dtype), (targets - target_mean) * root
    variances, basis = _left_singular(x)
    unit = max(variances.sum() / len(x), 1e-12)
    projected = basis.T @ y
    members = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

    def held_out_residuals(penalty: float) -> np.ndarray:
        kept = variances / (variances + penalty * unit)
        residuals = y - basis @ (kept[:, None] * projected)
        for rows in members:
            part = basis[rows] * np.sqrt(kept)
            # The second term is the intercept's, which has no penalty.
            hat = part @ part.T + root[rows] @ root[rows].T / len(x)
            residuals[rows] = np.linalg.solve(np.eye(len(rows)) - hat, residuals[rows])
        return residuals

    tried = {penalty: held_out_residuals(penalty) for penalty in _PENALTIES}
    penalty = min(tried, key=lambda penalty: np.square(tried[penalty]).sum())
    dual = basis @ (projected / (variances + penalty * unit)[:, None])
    weight = (dual.T.astype(x.dtype) @ x).astype(float)
    held_out = targets - tried[penalty] / root
    return Ridge(weight, target_mean - weight @ feature_mean, float(penalty), held_out)


def _left_singular(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return squared singular values and left singular vectors, from the smaller Gram matrix."""
    wide = x.shape[0] <= x.shape[1]
    gram = (x @ x.T if wide else x.T @ x).astype(float)
    variances, vectors = eigh(gram, overwrite_a=True, check_finite=False, driver="evd")
    kept = variances > variances[-1] * np.finfo(x.dtype).eps
    variances, vectors = variances[kept], vectors[:, kept]
    return variances, vectors if wide else x @ (vectors / np.sqrt(variances))
