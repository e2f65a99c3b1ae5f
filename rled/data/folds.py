"""Dealing rows into folds, for cross-validation and cross-fitting."""

import numpy as np

from rled.arrays import Ints
from rled.data.records import Decisions, Records


def deal(count: int, n_folds: int, rng: np.random.Generator) -> Ints:
    """A fold for each of `count` independent things. The folds' sizes differ by one at most."""
    return rng.permutation(count) % n_folds


def episode_folds(decisions: Decisions, n_folds: int, rng: np.random.Generator) -> Ints:
    """Each row's fold (N,), such that episodes stay whole. A lone episode is cut into stretches instead."""
    groups = decisions.groups()
    if not groups.any():
        groups = np.arange(len(decisions)) * n_folds // len(decisions)
    return deal(groups.max() + 1, n_folds, rng)[groups]


def sampled(records: Records, most_rows: int, rng: np.random.Generator) -> Records:
    """All the records or, if they are too many, whole episodes at random. An episode that is too long is cut."""
    if len(records) <= most_rows:
        return records
    groups = records.groups()
    order = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")
    return records.take(np.sort(order[:most_rows]))
