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


def unit_shares(schema: Schema, log: Transitions, actions: Ints) -> tuple[Context, Floats]:
    """How often each row's unit starts an episode with each of the `actions`; and the same without the row's episode.

    Given its unit's shares, a row's action is independent of whatever else the unit's rows share (Mundlak, 1978;
    Arkhangelsky and Imbens, 2024).
    """
    starts, units = log.starts(), log.unit_numbers()
    is_taken = 1.0 * (log.actions[starts, None] == actions)
    counts = np.zeros((units.max() + 1, len(actions)))
    np.add.at(counts, units[starts], is_taken)
    sizes = np.bincount(units[starts], minlength=len(counts))[units, None].clip(1)
    own = is_taken.repeat(np.diff(starts, append=len(log)), axis=0)
    others = (counts[units] - own + is_taken.mean(axis=0)) / sizes
    shares = counts[units] / sizes
    columns = tuple(Column(f"the unit's share of {schema.actions[action]}") for action in actions)
    return Context(columns, shares, shares), others
