"""The columns that all but say when a record stops, as the decision's date does, or an id that rises with it.

Given such a column the chance of still being watched is 0 or 1, so no row could stand for another. A model that read
it freely would go uncorrected in just the rows that are unfinished.
"""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints, centred_by
from rled.data.follow_up import FollowUp

_NEARLY_ALL = 0.8  # of the variance of the ranks
_N_BINS = 10
_FEWEST_STOPS = 100


@dataclass(frozen=True, eq=False)
class Calendar:
    """The positions of the `other_columns`; and the ranks (N,) of the one that is most like a `date`, if any is."""

    other_columns: list[int]
    date: Floats | None

    @classmethod
    def among(cls, states: Floats, follow_up: FollowUp, sample: Ints) -> "Calendar":
        """A column may fix the stop, or follow from it as a weekday does."""
        stopped = sample[follow_up.is_censored[sample]]
        if len(stopped) < _FEWEST_STOPS or not np.ptp(follow_up.watched[stopped]):
            return cls(list(range(states.shape[1])), None)
        stops, periods = _ranks(follow_up.watched[stopped]), follow_up.last_periods[stopped]
        others, dates = [], {}
        for position, ranks in enumerate(map(_ranks, states[stopped].T)):
            fixes, follows = _explained(stops, (_N_BINS * ranks).astype(int)), _explained(ranks, periods)
            if max(fixes, follows) < _NEARLY_ALL:
                others.append(position)
            elif (link := np.corrcoef(stops, ranks)[0, 1] ** 2) >= _NEARLY_ALL:
                dates[position] = link
        return cls(others, _ranks(states[:, max(dates, key=dates.__getitem__)]) if dates else None)


def _ranks(values: Floats) -> Floats:
    """From 0 up to below 1. Equal values share theirs."""
    return np.searchsorted(np.sort(values), values) / len(values)


def _explained(values: Floats, bins: Ints) -> float:
    return float(1 - centred_by(bins, values).var() / values.var()) if np.ptp(values) else 0.0
