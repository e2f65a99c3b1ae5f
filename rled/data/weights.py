"""Weighted records as unweighted ones, for learners that count rows."""

from dataclasses import replace

import numpy as np

from rled.arrays import Ints, total_by
from rled.data.records import Records

_GROWTH = 4
_MOST_THINNING = 10  # beyond this many times the mean, a weight counts as no more
_ALWAYS_AFFORDABLE = 50_000


def repeated(records: Records, copies: Ints) -> tuple[Records, Ints]:
    """Each episode as often as its rows' `copies` (N,) say, and the number of the copy that each new row is in."""
    starts = records.starts()
    lengths = np.diff(starts, append=len(records)).repeat(copies[starts])
    rows = starts.repeat(copies[starts]).repeat(lengths) + _count_within(lengths)
    return records.take(rows), _count_within(copies[starts]).repeat(lengths)


def resampled(records: Records, rng: np.random.Generator) -> Records:
    """Unweighted records, in which episodes recur in proportion to their weights, by systematic resampling.

    The lightest episode is kept, if that is affordable. An episode's copies keep its number, so folds do not part them.
    """
    if records.weights is None:
        return records
    starts, weights = records.starts(), records.weights
    unit = max(weights.min(), weights.sum() / max(_GROWTH * len(records), _ALWAYS_AFFORDABLE))
    copies = np.diff(np.floor(np.cumsum(weights[starts] / unit) + rng.random()), prepend=0).astype(int)
    steps = np.arange(len(records)) if records.steps is None else records.steps
    numbered = replace(records, episodes=records.groups(), steps=steps, weights=None)
    return repeated(numbered, copies.repeat(np.diff(starts, append=len(records))))[0]


def thinned(records: Records, strata: Ints, rng: np.random.Generator) -> Records:
    """Unweighted records by rejection sampling: a row stays with the chance of its weight over its stratum's largest.

    Within each of the `strata` (N,) the rows that stay are a fair sample. No row is repeated, so none can
    foretell its own copy in another fold.
    """
    if records.weights is None or not records:
        return records
    largest = np.zeros(strata.max() + 1)
    np.maximum.at(largest, strata, records.weights)
    means = total_by(strata, records.weights) / np.bincount(strata).clip(1)
    largest = np.minimum(largest, _MOST_THINNING * means)
    stays = rng.random(len(records)) * largest[strata] < records.weights
    return replace(records, weights=None).take(stays)


def _count_within(lengths: Ints) -> Ints:
    """0, 1, … afresh for each of the runs with these `lengths`."""
    return np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
