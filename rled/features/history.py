"""Summaries of an episode so far. Where the columns do not tell who a case is, what happened to it earlier may."""

from collections.abc import Mapping, Sequence

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.context import Context
from rled.data.records import Transitions
from rled.data.schema import Column, Schema


def decision_summaries(schema: Schema, log: Transitions, actions: Ints, columns: Sequence[int]) -> Context:
    """Of the given `actions` and state `columns` in the rows before each one in its episode."""
    lengths = _running_totals(log, np.ones(len(log)))
    after = {"the number of earlier decisions": lengths}
    for action in actions:
        is_taken = 1.0 * (log.actions == action)
        after[f"how often {schema.actions[action]} was taken"] = _running_totals(log, is_taken)
        after[f"whether {schema.actions[action]} was taken last"] = is_taken
    for position in columns:
        centred = log.states[:, position] - log.states[:, position].mean()
        after[f"the previous {schema.names[position]}"] = centred
        after[f"the mean earlier {schema.names[position]}"] = _running_totals(log, centred) / lengths
    return _known_one_row_later(log, after)


def earlier_actions(schema: Schema, log: Transitions, actions: Ints, most_steps: int) -> Context:
    """Whether each of the `actions` was taken 1, 2, … `most_steps` decisions ago, in that order."""
    positions = _running_totals(log, np.ones(len(log)))
    after = {
        f"whether {schema.actions[action]} was taken {lag + 1} decisions ago": (
            np.roll(log.actions == action, lag) * (positions > lag) * 1.0
        )
        for lag in range(most_steps)
        for action in actions
    }
    return _known_one_row_later(log, after)


def outcome_summaries(log: Transitions, residuals: Floats) -> Context:
    """Of the earlier outcomes. The mean of the `residuals` (N,) stands in for theirs, which a policy would shift."""
    lengths = _running_totals(log, np.ones(len(log)))
    after = {
        "the last reward": log.rewards - log.rewards.mean(),
        "how well the episode has gone": _running_totals(log, residuals) / (lengths + 1),
    }
    return _known_one_row_later(log, after)


def _running_totals(log: Transitions, values: Floats) -> Floats:
    """The sum (N,) over each row and those before it in its episode."""
    starts = log.starts()
    sums = np.cumsum(values)
    return sums - (sums - values)[starts].repeat(np.diff(starts, append=len(log)))


def _known_one_row_later(log: Transitions, after: Mapping[str, Floats]) -> Context:
    """From the values `after` each row. All are 0 at an episode's start."""
    next_values = np.column_stack(list(after.values()))
    values = np.roll(next_values, 1, axis=0)
    values[log.starts()] = 0
    return Context(tuple(map(Column, after)), values, next_values)
