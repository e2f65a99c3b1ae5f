"""Ridge regression from sums over rows, with the penalty that the data ask for."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from rled.arrays import Floats, Ints, row_blocks
from rled.parallel import in_parallel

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


def ridge(features: Floats, targets: Floats) -> Floats:
    """The slopes (K, T) of each of the `targets` (N, T) on the `features` (N, K), beside a free intercept."""
    features, targets = features - features.mean(axis=0), targets - targets.mean(axis=0)
    gram, slopes = features.T @ features, np.zeros((features.shape[1], targets.shape[1]))
    for i, target in enumerate(targets.T):
        moment = target @ features
        penalties = block_penalties(gram, moment, target @ target, len(target), ())
        slopes[:, i] = np.linalg.solve(gram + np.diag(penalties), moment)
    return slopes


def ridge_by_folds(
    design: Callable[[Ints], Floats], targets: Floats, weights: Floats, folds: Ints, block_ends: Sequence[int] = ()
) -> Floats:
    """For each fold, the coefficients (folds, K) from the other folds' rows. There is no intercept.

    `design` gives X for a block of rows. `weights` (N,) are in rows: one of 1 is as precise as an ordinary row.
    """
    size = design(np.zeros(1, dtype=int)).shape[1]

    def sums_of(fold: int) -> tuple[Floats, Floats]:
        members = np.flatnonzero(folds == fold)
        gram, moment = np.zeros((size, size)), np.zeros(size)
        for block in row_blocks(len(members)):
            rows = members[block]
            roots = np.sqrt(weights[rows])
            scaled = design(rows) * roots[:, None]
            gram += scaled.T @ scaled
            moment += (roots * targets[rows]) @ scaled
        return gram, moment

    grams, moments = map(np.array, zip(*in_parallel(sums_of, range(folds.max() + 1)), strict=True))
    gram, moment = grams.sum(axis=0), moments.sum(axis=0)
    penalties = block_penalties(gram, moment, float(weights @ targets**2), float(weights.sum()), block_ends)
    return np.linalg.solve(gram - grams + np.diag(penalties), (moment - moments)[..., None])[..., 0]


def block_penalties(gram: Floats, moment: Floats, total: float, n_rows: float, block_ends: Sequence[int]) -> Floats:
    """A penalty (K,) for each feature, which those of a block share.

    Each block's is chosen on what those before it leave, so that a strong simple signal does not loosen the penalty
    on many weak features. But what later blocks explain then passed for noise, so beside those each has a second say.
    """
    ends = sorted({*block_ends, len(gram)} - {0})
    blocks = [slice(start, end) for start, end in pairwise([0, *ends])]
    penalties, fitted = np.zeros((2, len(gram)))

    def penalty_beside(others: Floats, block: slice) -> float:
        left = moment - gram @ others
        unexplained = max(float(total - others @ (moment + left)), 0.0)
        return ridge_by_evidence(gram[block, block], left[block], unexplained, n_rows)[0]

    for block in blocks:
        penalties[block] = penalty_beside(fitted, block)
        if len(blocks) > 1:
            so_far = slice(block.stop)
            fitted[so_far] = np.linalg.solve(gram[so_far, so_far] + np.diag(penalties[so_far]), moment[so_far])
    for block in blocks[:-1]:
        others = fitted.copy()
        others[block] = 0
        penalties[block] = penalties[block].clip(max=penalty_beside(others, block))
    return penalties


def leave_one_out_ridge(features: Floats, targets: Floats, weights: Floats, penalties: Floats) -> Floats:
    """The slopes (F, M) beside a free intercept, under that one of the `penalties` which does best on each target.

    A left-out row's error is e/(1 − h), for its leverage h. One decomposition serves all the penalties, which is many
    times faster than scikit-learn's RidgeCV, with the same result.
    """
    roots = np.sqrt(weights)[:, None]
    features, targets = (roots * (each - np.average(each, axis=0, weights=weights)) for each in (features, targets))
    eigenvalues, vectors = np.linalg.eigh(features.T @ features)
    rotated = features @ vectors
    inverses = 1 / (eigenvalues.clip(0)[:, None] + penalties)
    leverages = rotated**2 @ inverses + roots**2 / weights.sum()
    slopes = inverses.T[:, :, None] * (rotated.T @ targets)
    errors = (targets - rotated @ slopes) / (1 - leverages.T[:, :, None])
    best = (errors**2).sum(axis=1).argmin(axis=0)
    return vectors @ slopes[best, :, np.arange(len(best))].T
