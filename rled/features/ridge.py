"""Ridge regression from sums over rows, with the penalty that the data ask for."""

from collections.abc import Sequence

import numpy as np

from rled.arrays import Floats, Ints

_RIDGES = np.logspace(-3, 6, 19)


def ridge_by_evidence(gram: Floats, moment: Floats, total: float | Floats, n_rows: float) -> tuple[float, float]:
    """λ and the noise's variance σ² with the highest marginal likelihood, if the coefficients are N(0, σ²/λ).

    The regression of y on X is given by its `gram` XᵀX, its `moment` Xᵀy and its `total` yᵀy.
    """
    eigenvalues, vectors = np.linalg.eigh(gram)
    eigenvalues, loads = eigenvalues.clip(0)[:, None], (moment @ vectors)[:, None]
    noises = np.maximum(total - (loads**2 / (eigenvalues + _RIDGES)).sum(axis=0), 1e-12 * total + 1e-300) / n_rows
    deviances = n_rows * np.log(noises) + np.log1p(eigenvalues / _RIDGES).sum(axis=0)
    best = np.argmin(deviances)
    return float(_RIDGES[best]), float(noises[best])


class FoldSums:
    """XᵀWX (folds, K, K) and XᵀWy (folds, K) of each fold, gathered a block of rows at a time."""

    def __init__(self, n_folds: int, n_features: int) -> None:
        self._grams = np.zeros((n_folds, n_features, n_features))
        self._moments = np.zeros((n_folds, n_features))
        self._total = 0.0
        self._n_rows = 0.0

    def add(self, features: Floats, targets: Floats, weights: Floats, folds: Ints) -> None:
        """`weights` are in rows: one of 1 is as precise as an ordinary row."""
        for fold in np.unique(folds):
            rows = folds == fold
            roots = np.sqrt(weights[rows])
            scaled = features[rows] * roots[:, None]
            self._grams[fold] += scaled.T @ scaled
            self._moments[fold] += (roots * targets[rows]) @ scaled
        self._total += float(weights @ targets**2)
        self._n_rows += float(weights.sum())

    def held_out_coefficients(self, block_ends: Sequence[int] = ()) -> Floats:
        """For each fold, the coefficients (folds, K) from the other folds' rows."""
        gram, moment = self._grams.sum(axis=0), self._moments.sum(axis=0)
        penalties = block_penalties(gram, moment, self._total, self._n_rows, block_ends)
        return np.linalg.solve(gram - self._grams + np.diag(penalties), (moment - self._moments)[..., None])[..., 0]


def block_penalties(gram: Floats, moment: Floats, total: float, n_rows: float, block_ends: Sequence[int]) -> Floats:
    """A penalty (K,) for each feature, which those of a block share.

    Each block's is chosen on what those before it leave, so that a strong simple signal does not loosen the penalty
    on many weak features.
    """
    penalties, fitted, start = np.zeros(len(gram)), np.zeros(len(gram)), 0
    for end in sorted({*block_ends, len(gram)} - {0}):
        block = slice(start, end)
        left = moment - gram @ fitted
        unexplained = max(float(total - fitted @ (moment + left)), 0.0)
        penalties[block] = ridge_by_evidence(gram[block, block], left[block], unexplained, n_rows)[0]
        if end < len(gram):
            fitted[:end] = np.linalg.solve(gram[:end, :end] + np.diag(penalties[:end]), moment[:end])
        start = end
    return penalties
