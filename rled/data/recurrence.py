"""Whether states recur, so that a table over them makes sense."""

import math
from collections.abc import Sequence

import numpy as np

from rled.arrays import Floats, count_distinct, row_blocks
from rled.data.index import Hashes
from rled.data.schema import Column

_FEW_VALUES = 64
_SMALL_GRID = 5000


def states_recur(columns: Sequence[Column], states: Floats, hashes: Hashes) -> bool:
    """Whether a table over states makes sense: most rows repeat another, or the columns span a small grid."""
    n_rows = len(states)
    if 2 * count_distinct(hashes) <= n_rows:
        return True
    sizes = []
    for column, values in zip(columns, states.T, strict=True):
        size = len(np.unique(values))
        is_few_integers = size <= _FEW_VALUES and are_whole(values)
        if not (column.categories is not None or is_few_integers or 2 * size <= n_rows):
            return False
        sizes.append(size)
    return math.prod(sizes) <= max(_SMALL_GRID, 4 * n_rows)


def are_whole(values: Floats) -> bool:
    return all(np.array_equal(values[rows], values[rows].round(), equal_nan=True) for rows in row_blocks(len(values)))
