"""Sorting each input's values into at most 256 ordered bins, once for all the trees of a fit."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints
from rled.compiled import compiled

MAX_BINS = 256


@dataclass(frozen=True, eq=False)
class Bins:
    """The `lowest` and `highest` value (B,) in each bin of F inputs, and the bins of N rows.

    Input f has the bins from `starts[f]` up to `starts[f + 1]`, and row i is in the bin `starts[f] + codes[f, i]`.
    An input with at most 256 distinct values has a bin for each, so trees on it are exact.
    """

    codes: Ints
    starts: Ints
    lowest: Floats
    highest: Floats

    @classmethod
    def of_cells(cls, rows: Floats, n_actions: int) -> "Bins":
        """The bins of the cells u·A + a, whose inputs are row u of `rows` (U, F−1) and then the action a."""
        codes = np.empty((rows.shape[1] + 1, len(rows), n_actions), dtype=np.uint8)
        lowest, highest = [], []
        for i, column in enumerate([*rows.T, np.arange(n_actions, dtype=float)]):
            values = np.ascontiguousarray(column)
            bottoms, tops = _edges(np.sort(values))
            codes[i] = _codes(values, tops)[:, None] if i < rows.shape[1] else _codes(values, tops)
            lowest.append(bottoms)
            highest.append(tops)
        starts = np.cumsum([0, *map(len, highest)], dtype=np.uint32)
        return cls(codes.reshape(len(codes), -1), starts, np.concatenate(lowest), np.concatenate(highest))


@compiled
def _edges(ordered: Floats) -> tuple[Floats, Floats]:
    """Each bin's lowest and highest value.

    Where values must share bins, a common one still gets its own, and the rows of the others are spread evenly.
    """
    run_ends, n_runs = np.empty(len(ordered) + 1, dtype=np.int64), 0
    run_ends[0] = 0
    for i in range(1, len(ordered) + 1):
        run_ends[n_runs + 1] = i
        n_runs += i == len(ordered) or ordered[i] != ordered[i - 1]
    common = len(ordered) / MAX_BINS if n_runs > MAX_BINS else 0.0
    n_common = n_rare_rows = 0
    for run in range(n_runs):
        length = run_ends[run + 1] - run_ends[run]
        n_common, n_rare_rows = n_common + (length > common), n_rare_rows + length * (length <= common)

    bottoms, tops = np.zeros(MAX_BINS), np.zeros(MAX_BINS)
    n_bins = first = 0
    for run in range(n_runs):
        end = run_ends[run + 1]
        is_common = end - run_ends[run] > common
        is_full = (end - first) * (MAX_BINS - n_bins - n_common) >= n_rare_rows
        if run + 1 == n_runs or (n_bins + 1 < MAX_BINS and (is_common or is_full or run_ends[run + 2] - end > common)):
            bottoms[n_bins], tops[n_bins] = ordered[first], ordered[end - 1]
            n_common, n_rare_rows = n_common - is_common, n_rare_rows - (end - first) * (not is_common)
            n_bins, first = n_bins + 1, end
    return bottoms[: max(1, n_bins)], tops[: max(1, n_bins)]


@compiled
def _codes(values: Floats, tops: Floats) -> Ints:
    """np.searchsorted(tops, values), by a bisection of fixed length that leaves the processor nothing to guess."""
    padded, codes = np.full(MAX_BINS, np.inf), np.empty(len(values), dtype=np.uint8)
    for code in range(len(tops)):
        padded[code] = tops[code]
    for i in range(len(values)):
        code = 0
        for stride in (128, 64, 32, 16, 8, 4, 2, 1):
            code += stride * (padded[np.uint8(code + stride - 1)] < values[i])
        codes[i] = code
    return codes
