"""Ridge regression with weights for each action that are shrunk towards shared ones, from sums over the rows."""

import itertools
from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats

_PENALTIES = (1e-3, 1e-1, 3.0, 100.0, 1e4, 1e7)
_ACTION_FACTORS = (1.0, 30.0, 1e3)


@dataclass(frozen=True, eq=False)
class Moments:
    """For each of A actions, ΦᵀΦ (A, K, K) and ΦᵀY (A, K, O) over its rows: K features, O outputs."""

    grams: Floats
    products: Floats

    def solve(self, shared: Floats, own: Floats) -> Floats:
        """The weights w_a (A, K, O) that minimise Σ_a ‖Φ_a·w_a − Y_a‖² + Σ shared·w² + Σ_a Σ own·(w_a − w)².

        `shared` and `own` (K,) are penalties. Eliminating each w_a leaves one K × K system for w.
        """
        size = len(shared)
        both = np.concatenate([self.grams, self.products], axis=2)
        solved = np.linalg.solve(self.grams + np.diag(own), both)
        pooled = own[:, None] * solved.sum(axis=0)
        common = np.linalg.solve(pooled[:, :size] + np.diag(shared), pooled[:, size:])
        return common + solved[:, :, size:] - solved[:, :, :size] @ common

    def errors(self, weights: Floats) -> Floats:
        """Each output's squared error (O,) on these rows, less its sum of squares."""
        return (weights * (self.grams @ weights - 2 * self.products)).sum(axis=(0, 1))


def choose_penalties(halves: tuple[Moments, Moments], shape: Floats) -> list[tuple[float, float]]:
    """For each output, the factors of `shape` (K,) for `shared` and `own` that best predict one half from the other."""
    grid = [(penalty, penalty * factor) for penalty, factor in itertools.product(_PENALTIES, _ACTION_FACTORS)][::-1]
    errors = [
        np.add(*[other.errors(one.solve(shared * shape, own * shape)) for one, other in (halves, halves[::-1])])
        for shared, own in grid
    ]
    return [grid[best] for best in np.argmin(errors, axis=0)]


def fit_weights(moments: Moments, penalties: list[tuple[float, float]], shape: Floats) -> Floats:
    """Weights (A, K, O), each output with its own penalties."""
    solutions = {(shared, own): moments.solve(shared * shape, own * shape) for shared, own in set(penalties)}
    return np.stack([solutions[pair][:, :, output] for output, pair in enumerate(penalties)], axis=2)
