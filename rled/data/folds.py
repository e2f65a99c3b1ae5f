"""Dealing rows into folds, for cross-validation and cross-fitting."""

import numpy as np

from rled.arrays import Floats, Ints, total_by
from rled.data.records import Decisions, Transitions

N_FOLDS = 4
_ROWS_FOR_HALVES = 80_000  # from here the mean of two halves' models is about as good, for a third of the work


def deal(count: int, n_folds: int, rng: np.random.Generator) -> Ints:
    """A fold for each of `count` independent things. The folds' sizes differ by one at most."""
    return rng.permutation(count) % n_folds


def unit_folds(decisions: Decisions, rng: np.random.Generator, n_folds: int | None = None) -> Ints:
    """Each row's fold (N,), such that units stay whole. A lone unit is cut into stretches instead.

    A log's units are dealt in the order of their rewards, so that sorting or renaming them changes no fold.
    """
    n_folds = n_folds or (2 if len(decisions) >= _ROWS_FOR_HALVES else N_FOLDS)
    units = decisions.unit_numbers()
    if not units.any():
        units = np.arange(len(decisions)) * min(n_folds, len(decisions)) // len(decisions)
    elif isinstance(decisions, Transitions):
        units = np.argsort(np.argsort(total_by(units, decisions.rewards), kind="stable"))[units]
    return deal(units.max() + 1, n_folds, rng)[units]


def renumbered(numbers: Ints | Floats) -> Ints:
    """From 0 up without gaps, in the same order."""
    return np.unique(numbers, return_inverse=True)[1]
