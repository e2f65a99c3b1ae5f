"""Support: whether a log has tried an action in states like each row's.

The rows are ranked by the estimated chance of the action. It is untried in the first n of them, where n maximises
ε·n − (tries among those n). That is the set on which an isotonic regression of the tries on the ranks lies below ε,
so the model only orders the rows, and what was really done decides.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by
from rled.data.records import Transitions
from rled.features.actions import ActionSpace

_FEWEST_TRIES = 30  # ε is at most the rate that would give this many tries in the whole log
_RARITY = 10  # and at most the action's overall rate divided by this
_SURPRISE = 10  # tries that the overall rate would have given: with fewer, the log is merely small


@dataclass(frozen=True, eq=False)
class Gap:
    """Some `actions` (A,), under one `name`, that were all but never taken in states like those of `rows` (N,)."""

    name: str
    actions: Bools
    rows: Bools


@dataclass(frozen=True, eq=False)
class Support:
    """The `gaps` of a log of N rows and A actions, which are its `shape`."""

    gaps: Sequence[Gap]
    shape: tuple[int, int]

    @classmethod
    def of(cls, space: ActionSpace, propensities: Floats, taken: Ints) -> "Support":
        """From held-out `propensities` (N, A) and the actions `taken` (N,). Each class of an action must be tried."""
        gaps = []
        for partition in space.partitions:
            is_tried = tried_nearby(propensities @ partition.members, partition.classes[taken])
            for number in np.flatnonzero(~is_tried.all(axis=0)).tolist():
                gaps.append(Gap(partition.names[number], partition.classes == number, ~is_tried[:, number]))
        return cls(gaps, (len(taken), propensities.shape[1]))

    @cached_property
    def is_tried(self) -> Bools:
        """(N, A)"""
        is_tried = np.ones(self.shape, dtype=bool)
        for gap in self.gaps:
            is_tried[np.ix_(gap.rows, gap.actions)] = False
        return is_tried

    def take(self, rows: Ints) -> "Support":
        gaps = [replace(gap, rows=gap.rows[rows]) for gap in self.gaps if gap.rows[rows].any()]
        return Support(gaps, (len(rows), self.shape[1]))


def tried_nearby(propensities: Floats, taken: Ints) -> Bools:
    """Whether (N, A) each action has support, from held-out `propensities` (N, A) and the actions `taken` (N,)."""
    is_tried = np.zeros(propensities.shape, dtype=bool)
    for action in np.intersect1d(taken, np.arange(propensities.shape[1])):
        # Equal estimates share a rank, so that the order of the rows cannot matter.
        ranks = np.unique(propensities[:, action], return_inverse=True)[1]
        sizes = np.bincount(ranks).cumsum()
        tries = total_by(ranks, taken == action).cumsum()
        rate = tries[-1] / len(taken)
        shortfalls = min(rate / _RARITY, _FEWEST_TRIES / len(taken)) * sizes - tries
        last = shortfalls.argmax()
        is_gap = shortfalls[last] > 0 and rate * sizes[last] >= _SURPRISE
        is_tried[:, action] = ranks > last if is_gap else True
    return is_tried


def tried_exactly(states: Ints, log: Transitions, n_actions: int) -> Bools:
    """Whether (N, A) each action has support where the numbered `states` (N,) recur, and so resemble no others."""
    is_tried = np.zeros((states.max() + 1, n_actions), dtype=bool)
    rows = slice(None) if log.recorded is None else log.recorded
    is_tried[states[rows], log.actions[rows]] = True
    return is_tried[states] & was_possible(log, n_actions)


def was_possible(log: Transitions, n_actions: int) -> Bools:
    """False (N, A) for the other actions of a row whose own was certain, such as a manual override."""
    is_own = log.actions[:, None] == np.arange(n_actions)
    return is_own | (True if log.action_probabilities is None else (log.action_probabilities != 1)[:, None])


def may_lack_by_chance(sizes: Ints, taken: Ints, n_actions: int) -> Bools:
    """Whether (N, A) a row's group, with these `sizes` (N,), is too small for an action's absence to mean anything."""
    return np.outer(sizes, np.bincount(taken, minlength=n_actions) / len(taken)) < _SURPRISE
