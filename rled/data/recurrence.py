"""Whether states recur, so that a table over them makes sense."""

import math
from collections.abc import Sequence

import numpy as np

from rled.arrays import Floats, count_distinct, row_blocks
from rled.data.index import Hashes, distinct
from rled.data.records import Transitions
from rled.data.schema import Column, Schema

_FEW_VALUES = 64
_SMALL_GRID = 5000
VISITS = 4  # to a state, on average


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


def columns_of_few_values(states: Floats) -> list[int]:
    return [i for i, values in enumerate(states.T) if len(np.unique(values)) ** 2 <= len(states)]


def recur_and_move(schema: Schema, log: Transitions, columns: Sequence[int]) -> bool:
    """Whether these columns alone make states that recur, and between which episodes move other than by their step."""
    moving = [i for i in columns if i != schema.step_column]
    if not (log.next_states[:, moving] != log.states[:, moving])[~log.terminated].any():
        return False
    return VISITS * len(distinct(log.states[:, list(columns)])[0]) <= len(log)
