"""Support: whether a log has tried an action in states like each row's.

The rows are ranked by the estimated chance of the action. It is untried in the first n of them, where n maximises
ε·n − (tries among those n). That is the set on which an isotonic regression of the tries on the ranks lies below ε,
so the model only orders the rows, and what was really done decides.
"""

from collections.abc import Sequence

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by
from rled.features.actions import Partition

_FEWEST_TRIES = 30  # ε is at most the rate that would give this many tries in the whole log
_RARITY = 10  # and at most the action's overall rate divided by this
_SURPRISE = 10  # tries that the overall rate would have given: with fewer, the log is merely small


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


def tried_in_each_partition(partitions: Sequence[Partition], propensities: Floats, taken: Ints) -> Bools:
    """The same where actions share evidence: each of an action's labels and bands of amounts must have been tried."""
    return np.all(
        [tried_nearby(propensities @ each.members, each.classes[taken])[:, each.classes] for each in partitions], axis=0
    )


def tried_exactly(states: Ints, taken: Ints, n_actions: int) -> Bools:
    """The same where the numbered `states` (N,) recur, and only a row's own state is like it."""
    is_tried = np.zeros((states.max() + 1, n_actions), dtype=bool)
    is_action = taken < n_actions
    is_tried[states[is_action], taken[is_action]] = True
    return is_tried[states]


def may_lack_by_chance(sizes: Ints, taken: Ints, n_actions: int) -> Bools:
    """Whether (N, A) a row's group, with these `sizes` (N,), is too small for an action's absence to mean anything."""
    return np.outer(sizes, np.bincount(taken, minlength=n_actions) / len(taken)) < _SURPRISE
