"""What stands in for a missing value, and which of a column's many categories are treated alike."""

import numpy as np

from rled.arrays import Floats
from rled.data.index import hash_rows
from rled.data.records import Demonstrations, Transitions
from rled.data.schema import MAX_INDICATORS, UNSEEN, Schema
from rled.models.categories import group_categories
from rled.policies.coding import Coding

_MOST_ROWS = 20_000
_ROWS_TO_KNOW_A_PAIR = 30


def fit_coding(
    schema: Schema, demonstrations: Demonstrations, log: Transitions, *, fill: bool = True, group: bool = True
) -> Coding:
    """With `fill`, gaps get their column's median. With `group`, many categories become a few groups."""
    fills, flagged = np.full(len(schema.columns), np.nan), np.zeros(len(schema.columns), dtype=bool)
    if fill:
        for states in (demonstrations.states, log.states):
            flagged |= np.isnan(states).any(axis=0)
        flagged |= np.isnan(log.next_states).any(axis=0, where=~log.terminated[:, None])
        sample = np.concatenate([rows.states[:: 1 + len(rows) // _MOST_ROWS] for rows in (demonstrations, log)])
        fills = np.where([column.categories is None for column in schema.columns], _medians(sample), UNSEEN)
    groups = {
        position: group_categories(position, len(column.categories), demonstrations, log, schema.n_actions)
        for position, column in enumerate(schema.columns)
        if group
        and column.categories
        and len(column.categories) > MAX_INDICATORS
        and not _names_states(schema, log, position)
    }
    return Coding(fills, np.flatnonzero(flagged), tuple(groups), tuple(groups.values()))


def _medians(states: Floats) -> Floats:
    """Of two middle values the lower, so that a finite state stays on its grid. An empty column gets 0."""
    ordered = np.sort(np.vstack([states, np.full(states.shape[1], np.nan)]), axis=0)  # NaN sorts last
    middles = ((~np.isnan(states)).sum(axis=0) - 1).clip(0) // 2
    return np.nan_to_num(ordered[middles, np.arange(states.shape[1])])


def _names_states(schema: Schema, log: Transitions, position: int) -> bool:
    """Whether a table over states needs the column whole: it moves with the state, or each state is well known."""
    if not schema.finite:
        return False
    moves = (log.states[:, position] != log.next_states[:, position]) & ~log.terminated
    return moves.any() or len(log) >= _ROWS_TO_KNOW_A_PAIR * schema.n_actions * len(np.unique(hash_rows(log.states)))
