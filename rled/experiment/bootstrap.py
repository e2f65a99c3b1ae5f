"""Seeded percentile bootstrap intervals."""

from collections.abc import Callable

import numpy as np

from rled.arrays import Floats, Ints

N_RESAMPLES = 2000
_MAX_DRAWS_AT_ONCE = 1_000_000


def bootstrap_interval(
    statistic: Callable[[Ints], Floats], n_units: int, level: float, rng: np.random.Generator
) -> tuple[float, float]:
    """The interval of `statistic`, which maps resamples of unit numbers (R, n_units) to R values.

    One unit says nothing about the spread, and gives NaN.
    """
    if n_units < 2:
        return np.nan, np.nan
    n_chunks = min(N_RESAMPLES, 1 + N_RESAMPLES * n_units // _MAX_DRAWS_AT_ONCE)
    values = [statistic(rng.integers(n_units, size=(N_RESAMPLES // n_chunks, n_units))) for _ in range(n_chunks)]
    low, high = np.quantile(np.concatenate(values), [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)
