"""Where a log has not tried what a policy would do."""

import numpy as np

from rled.arrays import Floats
from rled.ope.logged import Logged

_FEWEST_TRIES = 5
_SHORTFALL = 4.0


def untried_share(logged: Logged, chances: Floats) -> float:
    """The share of the decisions `chances` (N, A) whose action the log all but never takes in such states.

    The decisions are ranked by the estimated b(a|s). Those count that come before the fifth which the log did take,
    unless so few tries are no surprise among that many rows: then the log is merely small, as the interval shows.
    """
    rows, actions = np.nonzero(chances)
    order = np.argsort(logged.behaviour[rows, actions], kind="stable")
    rows, actions = rows[order], actions[order]
    is_tried = logged.log.actions[rows] == actions
    count = np.searchsorted(np.cumsum(is_tried), _FEWEST_TRIES)
    is_surprise = count * is_tried.sum() >= _SHORTFALL * _FEWEST_TRIES * len(rows) or not is_tried.any()
    masses = chances[rows, actions] * logged.weights[rows]
    return round(float(1 - masses[count * is_surprise :].sum() / logged.weights.sum()), 9)
