"""What was seen of the window after each of some single decisions, whose outcomes take time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by

_N_PERIODS = 24
_MOST_TIMES = 20_000


@dataclass(frozen=True, eq=False)
class Periods:
    """A window cut at K + 1 `edges`. Period k is (edges[k], edges[k + 1]], and the first holds the time 0 too.

    `event_times` are a sorted sample of those in the window.
    """

    edges: Floats
    event_times: Floats

    @classmethod
    def of(cls, window: float, event_times: Floats, stop_times: Floats) -> "Periods":
        """Each holds few of the events and few of the stops. If there are few distinct times, each has one."""
        samples = [np.sort(times)[:: 1 + len(times) // _MOST_TIMES].copy() for times in (event_times, stop_times)]
        cuts = np.unique(np.concatenate(samples))
        if len(cuts) > _N_PERIODS:
            shares = np.arange(1, _N_PERIODS // 2 + 1) / (_N_PERIODS // 2 + 1)
            cuts = np.concatenate([np.quantile(times, shares, method="lower") for times in samples if len(times)])
        return cls(np.unique(np.append(cuts, [0, window])), samples[0])

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def window(self) -> float:
        return float(self.edges[-1])

    def number(self, times: Floats) -> Ints:
        """The period of each time."""
        return np.searchsorted(self.edges[1:-1], times)

    def share_passed(self, times: Floats, among: Floats, side: Literal["left", "right"] = "right") -> Floats:
        """Of the sorted times `among` that lie in the period of each of the `times`, the share up to it.

        With the `side` "left", those at the very time do not count. A period with none has passed.
        """
        firsts = np.append(0, np.searchsorted(among, self.edges[1:], "right"))
        numbers = self.number(times)
        passed = np.searchsorted(among, times, side) - firsts[numbers]
        counts = np.diff(firsts)[numbers]
        return np.where(counts > 0, passed / counts.clip(1), 1.0)


@dataclass(frozen=True, eq=False)
class FollowUp(ABC):
    """Each row was `watched` for so long (N,): until the window's end, its record's, or an event that ends it."""

    periods: Periods
    watched: Floats
    is_cost: bool = field(default=False, kw_only=True)

    @property
    @abstractmethod
    def has_ended(self) -> Bools:
        """Whether an event has settled each row's outcome."""

    @property
    @abstractmethod
    def seen(self) -> Floats:
        """The outcomes (N, M) so far. The first is the reward or, if it `is_cost`, its negative."""

    @abstractmethod
    def events_in(self, period: int) -> Floats:
        """What (N, M) was seen to happen in a period."""

    @abstractmethod
    def __getitem__(self, rows: Ints | Bools | slice) -> Self: ...

    def without_outcomes(self) -> "FollowUp":
        """Just how long each row was watched."""
        return Lifetimes(self.periods, self.watched, self.has_ended, is_chance=False)

    @cached_property
    def is_censored(self) -> Bools:
        return ~self.has_ended & (self.watched < self.periods.window)

    @cached_property
    def last_periods(self) -> Ints:
        return self.periods.number(self.watched)

    def exposures_in(self, period: int) -> Floats:
        """The share (N,) of a period's events that each row was in a position to have."""
        return np.where(self.last_periods == period, self._last_exposures, self.last_periods > period)

    def stops_in(self, period: int) -> Floats:
        """Whether (N,) each record stops in a period."""
        return 1.0 * (self.is_censored & (self.last_periods == period))

    def exposures_to_stops_in(self, period: int) -> Floats:
        """As `exposures_in`. An event at the very time of a stop is seen, and so comes first."""
        return np.where(self.last_periods == period, self._last_exposures_to_stops, self.last_periods > period)

    @cached_property
    def _last_exposures(self) -> Floats:
        return np.where(self.is_censored, self.periods.share_passed(self.watched, self.periods.event_times), 1.0)

    @cached_property
    def _last_exposures_to_stops(self) -> Floats:
        stops = np.sort(self.watched[self.is_censored])
        return np.where(self.is_censored, 1.0, self.periods.share_passed(self.watched, stops, "left"))


@dataclass(frozen=True, eq=False)
class Lifetimes(FollowUp):
    """The outcome is the time without an event in the window or, if `is_chance`, whether one `happened` (N,) in it."""

    happened: Bools
    is_chance: bool

    @classmethod
    def of(cls, durations: Floats, happened: Bools, window: float, is_chance: bool) -> "Lifetimes":
        """From how long (N,) each row was watched, which may be beyond the window."""
        happened, watched = happened & (durations <= window), durations.clip(max=window)
        periods = Periods.of(window, watched[happened], watched[~happened & (watched < window)])
        return cls(periods, watched, happened, is_chance)

    @property
    def has_ended(self) -> Bools:
        return self.happened

    @property
    def seen(self) -> Floats:
        return (1.0 * self.happened if self.is_chance else self.watched)[:, None]

    def events_in(self, period: int) -> Floats:
        return 1.0 * (self.happened & (self.last_periods == period))[:, None]

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, watched=self.watched[rows], happened=self.happened[rows])


@dataclass(frozen=True, eq=False)
class Accruals(FollowUp):
    """The outcomes are sums over any number of events: their `totals` (N, M), and their `amounts` (N, K, M) by period.

    `outcomes` are the places, among the log's further outcomes, of all but the first.
    """

    totals: Floats
    amounts: Floats
    outcomes: tuple[int, ...] = ()

    @classmethod
    def of(cls, watched: Floats, window: float, rows: Ints, delays: Floats, values: Floats) -> "Accruals":
        """From E events, each with its decision among the `rows`, its delay after that, and its `values` (E, M)."""
        watched = watched.clip(max=window)
        periods = Periods.of(window, delays, watched[watched < window])
        cells, shape = rows * len(periods) + periods.number(delays), (len(watched), len(periods))
        amounts = [total_by(cells, each, shape[0] * shape[1]).astype(np.float32).reshape(shape) for each in values.T]
        totals = np.column_stack([total_by(rows, each, len(watched)) for each in values.T])
        return cls(periods, watched, totals, np.stack(amounts, axis=-1))

    @property
    def has_ended(self) -> Bools:
        return np.zeros(len(self.watched), dtype=bool)

    @property
    def seen(self) -> Floats:
        return self.totals

    def events_in(self, period: int) -> Floats:
        return self.amounts[:, period].astype(float)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, watched=self.watched[rows], totals=self.totals[rows], amounts=self.amounts[rows])
