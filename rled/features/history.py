"""Summaries of an episode so far. Where the columns do not tell who a case is, what happened to it earlier may."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.context import Context
from rled.data.records import Transitions
from rled.data.schema import Column, Label, Schema

N_EARLIER = "the number of earlier decisions"


@dataclass(frozen=True)
class Summary:
    """The last, total or mean of a `column`, or of 1, over an episode's earlier rows. It is 0 at the episode's start.

    With the number of an `action`, the rows that took another count as 0.
    """

    name: str
    kind: Literal["last", "total", "mean"]
    action: int | None = None
    column: str | None = None

    def after(self, starts: Bools, taken: Ints, values: Floats | None) -> Floats:
        """Its value (N,) once each row is known, where rows are in order and `starts` marks each episode's first."""
        terms = np.ones(len(starts)) if values is None else values
        if self.action is not None:
            terms = terms * (taken == self.action)
        if self.kind == "last":
            return terms
        totals = running_totals(starts, terms)
        return totals if self.kind == "total" else totals / running_totals(starts, np.ones(len(starts)))


def summaries_of(actions: Mapping[int, Label], columns: Sequence[str], reward: str | None = None) -> list[Summary]:
    summaries = [Summary(N_EARLIER, "total")]
    for action, label in actions.items():
        summaries.append(Summary(f"how often {label} was taken", "total", action))
        summaries.append(Summary(f"whether {label} was taken last", "last", action))
        if reward:
            summaries.append(Summary(f"the total {reward} after {label}", "total", action, reward))
    for column in [*columns, reward] if reward else columns:
        summaries.append(Summary(f"the previous {column}", "last", column=column))
        summaries.append(Summary(f"the mean earlier {column}", "mean", column=column))
    return summaries


def decision_summaries(schema: Schema, log: Transitions, actions: Ints, columns: Sequence[int]) -> Context:
    """Of the given `actions` and of the state `columns`, centred on their means."""
    centred = {schema.names[i]: log.states[:, i] - log.states[:, i].mean() for i in columns}
    summaries = summaries_of({action: schema.actions[action] for action in actions.tolist()}, list(centred))
    starts = _is_start(log)
    return _context(
        log, {each.name: each.after(starts, log.actions, centred.get(each.column or "")) for each in summaries}
    )


def earlier_actions(schema: Schema, log: Transitions, actions: Ints, most_steps: int) -> Context:
    """Whether each of the `actions` was taken 1, 2, … `most_steps` decisions ago, in that order, as booleans."""
    positions = running_totals(_is_start(log), np.ones(len(log)))
    after = {
        f"whether {schema.actions[action]} was taken {lag + 1} decisions ago": (
            np.roll(log.actions == action, lag) & (positions > lag)
        )
        for lag in range(most_steps)
        for action in actions
    }
    return _context(log, after)


def outcome_summaries(log: Transitions, residuals: Floats) -> Context:
    """Of the earlier outcomes. The mean of the `residuals` (N,) stands in for theirs, which a policy would shift."""
    starts = _is_start(log)
    lengths = running_totals(starts, np.ones(len(log)))
    after = {
        "the last reward": log.rewards - log.rewards.mean(),
        "how well the episode has gone": running_totals(starts, residuals) / (lengths + 1),
    }
    return _context(log, after)


def earlier_totals(log: Transitions, values: Floats) -> Floats:
    """The sums (N, K) of some `values` (N, K) over the rows before each one in its episode."""
    return np.column_stack([running_totals(_is_start(log), own) for own in values.T]) - values


def running_totals(starts: Bools, values: Floats) -> Floats:
    """The sum (N,) over each row and those before it in its episode."""
    sums, firsts = np.cumsum(values), np.flatnonzero(starts)
    return sums - (sums - values)[firsts].repeat(np.diff(firsts, append=len(values)))


def one_row_later(starts: Bools, after: Floats) -> Floats:
    """What is known before each row, from what is known `after` it."""
    values = np.roll(after, 1, axis=0)
    values[starts] = 0
    return values


def _is_start(log: Transitions) -> Bools:
    is_start = np.zeros(len(log), dtype=bool)
    is_start[log.starts()] = True
    return is_start


def _context(log: Transitions, after: Mapping[str, Floats]) -> Context:
    next_values = np.column_stack(list(after.values()))
    return Context(tuple(map(Column, after)), one_row_later(_is_start(log), next_values), next_values)
