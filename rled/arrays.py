"""Names for the array types in signatures, whose shapes the docstrings give, and the small sums done on them."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

_CACHED_ROWS = 4096
_FEW_ROWS = 3


def row_blocks(n_rows: int) -> Iterator[slice]:
    """Rows that fit the processor's cache together, in which work column by column is far quicker."""
    return (slice(first, first + _CACHED_ROWS) for first in range(0, n_rows, _CACHED_ROWS))


def in_pieces(array: NDArray[Any], size: int) -> list[NDArray[Any]]:
    """Its rows in pieces of at most that `size`."""
    return [array[first : first + size] for first in range(0, len(array), size)]


def total_by(groups: Ints, values: Floats | Bools, size: int = 0) -> Floats:
    """The sum of the `values` in each of at least `size` groups."""
    return np.bincount(groups, values, size).astype(float, copy=False)


def centred_by(groups: Ints, values: Floats) -> Floats:
    """The `values` less the mean of their group."""
    return values - (total_by(groups, values) / np.bincount(groups).clip(1))[groups]


def unrevealing_quantiles(values: Floats, shares: Floats | Sequence[float], method: Any = "nearest") -> Floats:
    """Quantiles that are fit to be stored: one that few rows hold gives way to the middle of the gap above it.

    A row may count more than once, as a demonstration and in the log. The least value moves down instead.
    """
    distinct, counts = np.unique(values, return_counts=True)
    places = np.searchsorted(distinct, np.quantile(values, shares, method=method))
    gaps = np.diff(distinct) if len(distinct) > 1 else np.zeros(1)
    shifts = np.where(places == 0, -0.5, 0.5) * gaps[np.minimum(places, len(gaps) - 1)]
    return distinct[places] + np.where(counts[places] > _FEW_ROWS, 0, shifts)


def count_distinct(values: NDArray[np.integer]) -> int:
    """By sorting, which on a million integers is twenty times as fast as the hashing of np.unique."""
    return int(np.count_nonzero(np.diff(np.sort(values)))) + bool(len(values))


def among_allowed(scores: Floats, allowed: Bools | None) -> Floats:
    """Scores (…, A) with −∞ for each action that is not `allowed`. None allows all."""
    return scores if allowed is None else np.where(allowed, scores, -np.inf)


def greedy(scores: Floats, allowed: Bools | None) -> Ints:
    """The first of the allowed actions with the highest of the `scores` (…, A)."""
    return among_allowed(scores, allowed).argmax(axis=-1)
