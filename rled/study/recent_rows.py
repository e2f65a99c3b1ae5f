"""Signs that a dated log's latest rewards are unfinished. A true fall looks the same, so only its owner can tell."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from rled.arrays import Bools, Floats, Ints, count_distinct, total_by
from rled.data.folds import renumbered

_TAILS = (0.02, 0.05, 0.1, 0.2)  # shares of the rows
_N_BLOCKS = 12
_FEWEST_EPISODES = 30  # among the latest rows, for a normal approximation
_CLEAR = 3.6  # standard errors
_NOTABLE_FALL = 0.2
_STEEP_FALL = 0.5  # since ordinary growth lowers the failures too
_ON_THE_EDGE, _FEWEST_ON_THE_EDGE, _FEWEST_VALUES = 0.1, 30, 6


@dataclass(frozen=True)
class Fall:
    """The latest `share` of the rows, of one class of actions or of all, show only this `ratio` of what is usual."""

    share: float
    ratio: float
    of_class: int | None


@dataclass(frozen=True, eq=False)
class DatedRewards:
    """Each row's time, reward, class of actions, step in its episode, and episode (N,)."""

    times: Floats
    rewards: Floats
    classes: Ints
    steps: Ints
    episodes: Ints

    def fall(self) -> Fall | None:
        """In the rewards' size, or in how far they lie from a usual one, which may be what stands until an event."""
        distinct = np.unique(self.rewards)
        defaults = distinct if len(distinct) == 2 else [np.quantile(self.rewards, 0.5, method="lower")]
        sizes = [
            (np.abs(self.rewards), _NOTABLE_FALL),
            *((np.abs(self.rewards - each), _STEEP_FALL) for each in defaults if each),
        ]
        for of_class, (values, least), share in product([None, *np.unique(self.classes).tolist()], sizes, _TAILS):
            rows = np.flatnonzero((self.classes == of_class) | (of_class is None))
            is_late = self.times[rows] >= np.quantile(self.times[rows], 1 - share)
            if (ratio := self._clear_ratio(rows, values[rows], is_late, 1 - least)) is not None:
                return Fall(float(is_late.mean()), ratio, of_class)
        return None

    def share_at_the_bound(self) -> float | None:
        """The share of the rows whose reward no later row exceeds, if there are many and they trace a falling edge.

        So it is where the reward is a lifetime so far: all who are still there have the time since their decision.
        """
        ordered = self.rewards[np.lexsort([-self.rewards, -self.times])]
        on_edge = ordered[(ordered >= np.maximum.accumulate(ordered)) & (ordered < ordered.max())]
        are_many = len(on_edge) >= max(_ON_THE_EDGE * len(ordered), _FEWEST_ON_THE_EDGE)
        is_edge = are_many and len(np.unique(on_edge)) >= _FEWEST_VALUES and not self.steps.any()
        return len(on_edge) / len(ordered) if is_edge else None

    def _clear_ratio(self, rows: Ints, values: Floats, is_late: Bools, most: float) -> float | None:
        """The late rows' sum over what earlier ones of their step and action suggest, if that is clearly the lowest.

        Good and bad spells are part of chance, and the changes between successive blocks of time show their size.
        """
        strata, is_early = self.steps[rows] * (self.classes.max() + 1) + self.classes[rows], ~is_late
        counts = total_by(strata, is_early)
        expected = (total_by(strata, values * is_early) / counts.clip(1))[strata]
        due, earlier = expected[is_late].sum(), expected[is_early].sum()
        if not due or count_distinct(self.episodes[rows[is_late]]) < _FEWEST_EPISODES:
            return None
        ratio, times = float(values[is_late & (counts[strata] > 0)].sum() / due), self.times[rows[is_early]]
        blocks = renumbered(np.searchsorted(np.quantile(times, np.arange(1, _N_BLOCKS) / _N_BLOCKS), times))
        ratios = total_by(blocks, values[is_early]) / total_by(blocks, expected[is_early]).clip(1e-300)
        if len(ratios) < 2 or ratio > min(most, ratios.min()):
            return None
        residuals = (values - expected)[is_early]
        of_episodes = total_by(self.episodes[rows[is_early]], residuals)
        dispersion = max(residuals @ residuals, of_episodes @ of_episodes) / earlier
        of_spells = max(np.mean(np.diff(ratios) ** 2) / 2 - dispersion * len(ratios) / earlier, 0)
        of_spells *= max(is_early.sum() / len(ratios) / is_late.sum(), 1)
        variance = dispersion * (1 / due + 1 / earlier) + of_spells
        return ratio if 1 - ratio > _CLEAR * np.sqrt(variance) else None
