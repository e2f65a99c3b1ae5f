"""Seeded samples, for work that need not see every row. None depends on the order in which the rows come."""

import numpy as np

from rled.arrays import Ints
from rled.data.records import Decisions, Records

_FEWEST_PIECES = 100


def sample_rows(n_rows: int, most: int, rng: np.random.Generator | None = None) -> Ints:
    """All the rows' numbers or, if there are too many, `most` of them, in order. Without `rng` the seed is fixed."""
    if rng is None:
        return np.sort(np.random.default_rng(0).choice(n_rows, min(most, n_rows), replace=False))
    return np.sort(rng.permutation(n_rows)[:most])


def sample_units(decisions: Decisions, most_rows: int, rng: np.random.Generator) -> Ints:
    """The numbers of all the rows or, if there are too many, of those of whole units drawn at random.

    Units so large that a few would fill the sample give whole episodes instead, and such episodes give stretches.
    """
    rows = np.arange(len(decisions))
    if len(rows) <= most_rows:
        return rows
    largest = max(most_rows // _FEWEST_PIECES, 1)
    pieces = decisions.unit_numbers()
    if np.bincount(pieces).max() > largest:
        starts = decisions.starts()
        times = rows - starts.repeat(np.diff(starts, append=len(rows)))
        pieces = np.cumsum(times % largest == 0) - 1
    order = np.argsort(rng.permutation(pieces.max() + 1)[pieces], kind="stable")
    return np.sort(order[:most_rows])


def sampled(records: Records, most_rows: int, rng: np.random.Generator) -> Records:
    """The records of `sample_units`."""
    return records if len(records) <= most_rows else records.take(sample_units(records, most_rows, rng))
