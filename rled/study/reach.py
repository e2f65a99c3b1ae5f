"""How far into a window a log has watched each action's rows. Nothing is known of what comes later."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Bools, Floats
from rled.data.follow_up import FollowUp
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.features.actions import space_of

_FEWEST_WATCHED, _SHARE_OF_FEW = 10, 0.25
_NEGLIGIBLE = 0.05  # of the rows


@dataclass(frozen=True, eq=False)
class Reach:
    """The rows (N,) whose action the log `falls_short` for. Of the common ones, `action` has the least `time`."""

    falls_short: Bools
    time: float
    action: str | None

    @classmethod
    def of(cls, schema: Schema, log: Transitions, follow_up: FollowUp) -> "Reach":
        outline, window = space_of(schema).outline, follow_up.periods.window
        classes = outline.classes[log.actions]
        counts = np.bincount(classes)
        times = np.array([_reach(follow_up[classes == each]) for each in range(len(counts))])
        of_common = np.where(counts >= _NEGLIGIBLE * counts.max(), times, window)
        shortest = int(of_common.argmin())
        action = outline.names[shortest] if of_common[shortest] < window else None
        return cls(times[classes] < window, float(of_common[shortest]), action)


def _reach(follow_up: FollowUp) -> float:
    """The first time after which few records would go on, even with no event, while notably many rows are left.

    G is by the estimator of Kaplan and Meier, with the stops for its events.
    """
    count, watched = len(follow_up.watched), np.sort(follow_up.watched)
    times, n_stops = np.unique(follow_up.watched[follow_up.is_censored], return_counts=True)
    n_exposed = count - np.searchsorted(watched, times, "right") + n_stops
    chances: Floats = np.cumprod(1 - n_stops / n_exposed)
    shares_left = n_exposed / (count * np.append(1, chances)[:-1].clip(1e-300))
    is_beyond = (count * chances < min(_FEWEST_WATCHED, _SHARE_OF_FEW * count)) & (shares_left > _NEGLIGIBLE)
    return float(times[is_beyond].min(initial=follow_up.periods.window))
