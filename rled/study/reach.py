"""How far into a window a log has watched each action's rows. Nothing is known of what comes later."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Bools, Floats, total_by
from rled.data.follow_up import FollowUp
from rled.data.records import Transitions
from rled.data.sampling import sample_rows
from rled.data.schema import Schema
from rled.features.actions import space_of
from rled.features.covariates import covariates_of
from rled.study.calendar import Calendar

_FEWEST_WATCHED, _SHARE_OF_FEW = 10, 0.25
_NEGLIGIBLE = 0.05  # of the rows
_MOST_OF_WINDOW = 0.8
_OFTEN = 0.3  # a segment whose events come early leaves few to watch
_TENTHS = np.arange(1, 10) / 10
_MOST_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Reach:
    """The rows (N,) whose action the log `falls_short` for. Of the common ones, `action` has the least `time`."""

    falls_short: Bools
    time: float
    action: str | None

    @classmethod
    def of(cls, schema: Schema, log: Transitions) -> "Reach":
        """A log whose rewards come at once reaches all the way."""
        if log.follow_up is None:
            return cls(np.zeros(len(log), dtype=bool), np.inf, None)
        follow_up = log.follow_up.without_outcomes()
        outline, window = space_of(schema).outline, follow_up.periods.window
        classes = outline.classes[log.actions]
        counts = np.bincount(classes)
        times = np.array([_reach(follow_up[classes == each]) for each in range(len(counts))])
        of_common = np.where(counts >= _NEGLIGIBLE * counts.max(), times, window)
        shortest = int(of_common.argmin())
        action = outline.names[shortest] if of_common[shortest] < window else None
        return cls(times[classes] < window, float(of_common[shortest]), action)


def in_unwatched_segments(schema: Schema, log: Transitions, follow_up: FollowUp) -> Bools:
    """The rows with a label, or in a tenth of a column's numbers, of which none was watched for most of the window.

    So it is with a product that was launched late. Many must have been, if they were like the others.
    """
    if not follow_up.is_censored.any():
        return np.zeros(len(log), dtype=bool)
    schema, log = covariates_of(schema, log)
    is_far = follow_up.watched >= _MOST_OF_WINDOW * follow_up.periods.window
    is_unwatched, is_open = np.zeros(len(log), dtype=bool), is_far | follow_up.is_censored
    for position in Calendar.among(log.states, follow_up, sample_rows(len(log), _MOST_ROWS)).other_columns:
        values = log.states[:, position]
        edges = np.unique(values) if schema.columns[position].categories else np.quantile(values, _TENTHS)
        bins = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
        is_due = total_by(bins, is_open) * is_far[is_open].mean() >= _FEWEST_WATCHED
        is_left = total_by(bins, is_open) > _OFTEN * np.bincount(bins)
        is_unwatched |= (is_due & is_left & (total_by(bins, is_far) == 0))[bins]
    return is_unwatched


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
