"""Ridge regression of Q(s, a) on features of the state and of the pair, for many targets on the same rows.

Q(s, a) = φ(s)ᵀβ + Σ_k (basis_k(a) − its mean)·(c_k + φ(s)ᵀβ_k) + χ(s, a)ᵀγ
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from rled.arrays import Floats, Ints
from rled.features.ridge import block_penalties
from rled.parallel import in_parallel

_MOST_INTERACTIONS = 400


@dataclass(frozen=True, eq=False)
class Coefficients:
    """For each fold, Q = φ·`slopes` (folds, K, A) + χ·`of_pairs` (folds, P) + `offsets` (folds, A)."""

    slopes: Floats
    of_pairs: Floats
    offsets: Floats


class ActionRidge:
    """On `features` φ (N, K) and `pairs` χ (N, P), with the actions' `basis` (A, K).

    Each fold gets a fit without its rows.

    The features come in blocks that end at `ends`, the first the linear one, and each has a penalty of its own.
    """

    def __init__(
        self,
        features: Floats,
        ends: Sequence[int],
        pairs: Floats,
        actions: Ints,
        basis: Floats,
        masses: Floats,
        folds: Ints,
    ) -> None:
        n_terms = basis.shape[1]
        self._masses, self._n_shared = masses, features.shape[1]
        self._n_own = min(max(_MOST_INTERACTIONS // n_terms, 1), self._n_shared)
        self._contrasts = basis - np.bincount(actions, masses, len(basis)) @ basis / masses.sum()
        self._centre, self._pair_centre = (
            (masses / masses.sum()).astype(each.dtype) @ each for each in (features, pairs)
        )
        self._rows = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        self._designs = in_parallel(
            lambda rows: self._design(features[rows], pairs[rows], actions[rows], masses[rows]), self._rows
        )
        # The products of centred terms have means of their own, which no intercept would take up.
        roots = [np.sqrt(masses[rows]).astype(np.float32) for rows in self._rows]
        self._means = sum(root @ design for root, design in zip(roots, self._designs, strict=True)) / masses.sum()
        for root, design in zip(roots, self._designs, strict=True):
            design -= np.outer(root, self._means.astype(np.float32))
        self._grams = np.array(in_parallel(lambda part: part.T @ part, self._designs), dtype=float)
        self._n_plain = self._n_shared + (1 + self._n_own) * n_terms
        lines = self._n_shared + n_terms * (1 + min(ends[0], self._n_own))
        self._ends = sorted({*ends, self._n_shared, self._n_shared + n_terms, lines} - {0, self._n_plain})
        self._n_linear = ends[0]

    def _design(self, features: Floats, pairs: Floats, actions: Ints, masses: Floats) -> Floats:
        centred = (features - self._centre.astype(features.dtype)).astype(np.float32, copy=False)
        own = np.column_stack([np.ones(len(actions), np.float32), centred[:, : self._n_own]])
        contrasts = self._contrasts[actions].astype(np.float32)
        interactions = (own[:, :, None] * contrasts[:, None]).reshape(len(actions), own.shape[1] * contrasts.shape[1])
        design = np.hstack([centred, interactions, pairs - self._pair_centre.astype(np.float32)], dtype=np.float32)
        design *= np.sqrt(masses[:, None]).astype(np.float32)
        return design

    def tune(self, targets: Floats) -> None:
        """Choose the penalties for these `targets` (N,) and others like them.

        With pairs, the fit is the mean of one that tries them first and one that does without: their errors differ.
        """
        _, moments, total = self._moments(targets)
        gram, size = self._grams.sum(axis=0), self._grams.shape[1]
        n_pairs, plain = size - self._n_plain, np.arange(self._n_plain)
        layouts = [(plain, self._ends)]
        if n_pairs:
            order = np.r_[plain[: self._n_linear], self._n_plain : size, plain[self._n_linear :]]
            layouts.append((order, [self._n_linear, *(end + n_pairs for end in self._ends)]))

        def factors_for(layout: tuple[Ints, list[int]]) -> tuple[Ints, list[Any]]:
            order, ends = layout
            cells = np.ix_(order, order)
            penalties = block_penalties(gram[cells], moments.sum(axis=0)[order], total, self._masses.sum(), ends)
            ridge = np.diag(np.maximum(penalties, 1e-5 * gram.diagonal().mean() + 1e-9))  # for single precision
            return order, in_parallel(lambda of_fold: lu_factor((gram - of_fold)[cells] + ridge), self._grams)

        self._factors = in_parallel(factors_for, layouts)

    def fit(self, targets: Floats) -> Coefficients:
        mean, moments, _ = self._moments(targets)
        of_others, solved = moments.sum(axis=0) - moments, np.zeros_like(moments)
        for order, factors in self._factors:
            for fold, factor in enumerate(factors):
                solved[fold, order] += lu_solve(factor, of_others[fold, order], check_finite=False) / len(self._factors)
        shared, own, of_pairs = np.split(solved, [self._n_shared, self._n_plain], axis=1)
        own = own.reshape(len(solved), -1, self._contrasts.shape[1]) @ self._contrasts.T
        slopes = np.repeat(shared[..., None], len(self._contrasts), axis=2)
        slopes[:, : self._n_own] += own[:, 1:]
        offsets = (
            mean + own[:, 0] - self._centre @ slopes - (of_pairs @ self._pair_centre + solved @ self._means)[:, None]
        )
        return Coefficients(slopes, of_pairs, offsets)

    def _moments(self, targets: Floats) -> tuple[float, Floats, float]:
        mean = float(np.average(targets, weights=self._masses))
        scaled = (targets - mean) * np.sqrt(self._masses)
        moments = in_parallel(
            lambda fold: scaled[self._rows[fold]].astype(np.float32) @ self._designs[fold], range(len(self._rows))
        )
        return mean, np.array(moments, dtype=float), float(scaled @ scaled)
