"""Sorting each input's values into at most 256 ordered bins, once for all the trees of a fit."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints

MAX_BINS = 256


@dataclass(frozen=True, eq=False)
class Bins:
    """Each row's bin `codes` (N, F), and the `lowest` and `highest` value (F, B) in each of B bins.

    An input with at most 256 distinct values has a bin for each, so trees on it are exact.
    """

    codes: Ints
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Bins":
        codes = np.empty(rows.shape, dtype=np.uint8)
        lowest, highest = np.zeros((2, rows.shape[1], MAX_BINS))
        for i, column in enumerate(rows.T):
            ordered = np.sort(column)
            tops = np.unique(ordered)
            if len(tops) > MAX_BINS:
                tops = np.unique(ordered[np.arange(1, MAX_BINS + 1) * len(ordered) // MAX_BINS - 1])
            codes[:, i] = np.searchsorted(tops, column)
            highest[i, : len(tops)] = tops
            lowest[i, : len(tops)] = ordered[np.append(0, np.searchsorted(ordered, tops[:-1], side="right"))]
        n_bins = int(codes.max(initial=0)) + 1
        return cls(codes, lowest[:, :n_bins].copy(), highest[:, :n_bins].copy())

    def crossed_with(self, other: "Bins") -> "Bins":
        """The bins of every row here followed by every row of `other`, which varies faster."""
        n_bins = max(self.lowest.shape[1], other.lowest.shape[1])

        def stacked(ours: Floats, theirs: Floats) -> Floats:
            both = np.zeros((len(ours) + len(theirs), n_bins))
            both[: len(ours), : ours.shape[1]], both[len(ours) :, : theirs.shape[1]] = ours, theirs
            return both

        codes = np.hstack([self.codes.repeat(len(other.codes), axis=0), np.tile(other.codes, (len(self.codes), 1))])
        return Bins(codes, stacked(self.lowest, other.lowest), stacked(self.highest, other.highest))
