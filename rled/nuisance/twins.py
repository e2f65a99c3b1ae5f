"""How much of a model's residuals is its own error, and not noise (the nearest-neighbour test of lack of fit).

Two rows of different units that are alike in state and action share the model's error there, and nothing else. So the
correlation of their residuals is that error's share of the residuals' variance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from rled.arrays import Floats, Ints

N_NEIGHBOURS = 8
SLACK = 1.0  # a neighbour may be twice as far as the true one, which makes the search many times faster
_STANDARD_ERRORS = 2.0
_TAIL = 0.01  # of the residuals at each end, which are pulled in


@dataclass(frozen=True, eq=False)
class Twins:
    """`pairs` (2, M) of rows, each with its nearest row of another unit."""

    pairs: Ints

    @classmethod
    def among(cls, rows: Ints, neighbours: Ints, units: Ints) -> "Twins":
        """From the `neighbours` (M, k) of some `rows` (M,), as positions among those. `units` (N,) are all rows'."""
        is_other = units[rows[neighbours]] != units[rows, None]
        nearest = rows[neighbours[np.arange(len(rows)), is_other.argmax(axis=1)]]
        return cls(np.array([rows, nearest])[:, is_other.any(axis=1)])

    @classmethod
    def within(cls, classes: Ints, places: Floats, units: Ints) -> "Twins":
        """Among the rows of each of the `classes` (N,), by their `places` (N, F)."""
        pairs = []
        for rows in (np.flatnonzero(classes == each) for each in np.unique(classes)):
            ranks = range(1, 1 + min(N_NEIGHBOURS, len(rows)))
            pairs.append(cls.among(rows, KDTree(places[rows]).query(places[rows], ranks, SLACK)[1], units).pairs)
        return cls(np.hstack(pairs))

    def most_systematic_share(self, residuals: Floats) -> float:
        """The largest that the pairs leave plausible. Few pairs cannot show that a model is right."""
        return min(self.systematic_share(residuals) + _STANDARD_ERRORS / max(self.pairs.shape[1], 1) ** 0.5, 1.0)

    def systematic_share(self, residuals: Floats) -> float:
        """Of the `residuals` (N,), from 0 to 1."""
        if not self.pairs.size:
            return 0.0
        paired = residuals[self.pairs]
        paired = paired.clip(*np.quantile(paired, [_TAIL, 1 - _TAIL]))
        first, second = paired - paired.mean()
        return max(float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1)), 0.0)
