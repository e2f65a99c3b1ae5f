"""Support: whether a log has tried an action in states like each row's.

The rows are ranked by the estimated chance of the action. It is untried in the first n of them, where n maximises
ε·n − (tries among those n). That is the set on which an isotonic regression of the tries on the ranks lies below ε,
so the model only orders the rows, and what was really done decides. Where an action has several columns, this holds of
each column, each pair of them, and so on up to all of them together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by
from rled.data.records import Transitions
from rled.features.actions import ActionSpace
from rled.nuisance.within import Within

_FEWEST_TRIES = 30  # ε is at most the rate that would give this many tries in the whole log
_RARITY = 10  # and at most the action's overall rate divided by this
_SURPRISE = 10  # tries that the overall rate would have given: with fewer, the log is merely small


@dataclass(frozen=True, eq=False)
class Gap:
    """Some `actions` (A,), under one `name`, that were all but never taken in states like those of `rows` (N,)."""

    name: str
    actions: Bools
    rows: Bools

    @cached_property
    def is_everywhere(self) -> bool:
        return bool(self.rows.all())

    def lies_within(self, other: "Gap") -> bool:
        return bool(other.actions[self.actions].all() and other.rows[self.rows].all())


@dataclass(frozen=True, eq=False)
class Support:
    """The `gaps` of a log of N rows and A actions, which are its `shape`."""

    gaps: Sequence[Gap]
    shape: tuple[int, int]

    @classmethod
    def of(cls, space: ActionSpace, propensities: Floats, taken: Ints, within: Within | None = None) -> "Support":
        """From held-out `propensities` (N, A) and the actions `taken` (N,). Each class of an action must be tried.

        Where rows are compared `within` groups, it must be tried in the row's own, unless that is small.
        """
        gaps = list(_between_amounts(space, taken))
        for partition in space.partitions:
            is_tried = tried_nearby(propensities @ partition.members, partition.classes[taken])
            if within and partition in space.by_column:
                is_tried &= _tried_within(within, propensities @ partition.members, partition.members[taken])
            for number in np.flatnonzero(~is_tried.all(axis=0)).tolist():
                gap = Gap(partition.names[number], partition.classes == number, ~is_tried[:, number])
                if not any(gap.lies_within(wider) for wider in gaps if wider.is_everywhere):
                    gaps.append(gap)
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
        if np.count_nonzero(taken == action) < _SURPRISE:
            is_tried[:, action] = True
            continue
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


def _between_amounts(space: ActionSpace, taken: Ints) -> Iterator[Gap]:
    """Runs of neighbouring amounts with far fewer rows than their share of the grid, by more than chance."""
    for lever, levels in space.amounts:
        counts = np.bincount(levels[taken], minlength=len(lever.levels))
        expected = counts[np.arange(len(counts)) != lever.spike].sum() / len(counts)
        is_thin = counts < min(expected / _RARITY, _FEWEST_TRIES)
        for first, end in np.flatnonzero(np.diff(is_thin, prepend=False, append=False)).reshape(-1, 2):
            if expected * (end - first) >= _SURPRISE:
                actions = (first <= levels) & (levels < end)
                yield Gap(space.name_of(lever, first, end - 1), actions, np.ones(len(taken), dtype=bool))


def _tried_within(within: Within, propensities: Floats, tries: Floats) -> Bools:
    """From the `propensities` (N, C) of some classes, and whether (N, C) each row tried them."""
    is_tried = np.tile(within.centred(tries).any(axis=0) | tries.all(axis=0), (len(tries), 1))
    for numbers in within.groupings:
        counts, expected = (
            np.column_stack([total_by(numbers, each) for each in own.T]) for own in (tries, propensities)
        )
        fewest = np.minimum(expected / _RARITY, _FEWEST_TRIES * np.bincount(numbers)[:, None] / len(numbers))
        is_tried &= ((counts >= fewest) | (expected < _SURPRISE))[numbers]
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
