"""When a table's decisions were made, and what that means for their rewards and their discounts."""

from dataclasses import dataclass, field

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.findings import Finding, Severity
from rled.data.follow_up import FollowUp
from rled.io.faults import Faults
from rled.io.spans import Span
from rled.io.times.moments import Moments, elapsed

_LONG_GAP = 0.98  # a quantile
_MOST_TOO_RECENT = 0.75
_FEWEST_GAPS = 30


@dataclass(frozen=True, eq=False)
class Timing:
    """The decisions' `times`, if a column has them, and the `end` of the records. Arrays are in the table's order.

    Events give the `rewards` (N,), and perhaps further `outcomes`, by their names. `overlaps` (N,) is how soon another
    decision cuts each row's window short, or ∞.
    """

    times: Moments | None = None
    end: float = np.inf
    rewards: Floats | None = None
    outcomes: dict[str, Floats] = field(default_factory=dict)
    follow_up: FollowUp | None = None
    overlaps: Floats | None = None
    findings: list[Finding] = field(default_factory=list)

    def gaps(self, following: Ints, faults: Faults) -> Floats:
        """The time (N,) until the row that is `following`. Where there is none it is no less than usual."""
        assert self.times is not None
        times, has_next = self.times.values, following >= 0
        gaps = elapsed(times, np.where(has_next, times[following], self.end))
        is_early = np.zeros(len(gaps), dtype=bool)
        is_early[following[has_next & (gaps < 0)]] = True
        faults.add(is_early, self.times.column, "is before the time of the episode's step before")
        known = gaps[has_next & (gaps >= 0)]
        usual = np.median(known) if len(known) else 0.0
        return np.where(has_next & (gaps >= 0), gaps, np.fmax(gaps, usual))

    def length_of(self, span: Span, flag: str) -> float:
        assert self.times is not None
        return span.in_unit_of(self.times.column, self.times.are_dates, flag)

    def are_open(self, window: Span) -> Bools:
        """Whether each row's window reaches beyond the records."""
        assert self.times is not None
        return elapsed(self.times.values, self.end) < self.length_of(window, "--within")

    def may_await_next(self, gaps: Floats, actions: Ints, goes_on: Bools) -> tuple[Bools, list[Finding]]:
        """The decisions that are so recent that the next one might not have come yet, after the slowest action.

        Of these, only those with short gaps give a transition. Keeping just them would make all gaps look shorter. The
        `gaps` of the rows whose episode `goes_on` are weighted by one over the share of rows that could show them.
        """
        assert self.times is not None
        times, gaps, actions = self.times.values, gaps[goes_on], actions[goes_on]
        waits = np.sort(elapsed(times, self.end)[~np.isnan(times)])
        weights = 1 / (len(waits) - np.searchsorted(waits, gaps)).clip(_FEWEST_GAPS)
        common = np.flatnonzero(np.bincount(actions) >= _FEWEST_GAPS)
        subsets = [np.ones(len(gaps), dtype=bool), *(actions == each for each in common)]
        longest = max(
            np.quantile(gaps[rows], _LONG_GAP, weights=weights[rows], method="inverted_cdf") for rows in subsets
        )
        most = np.quantile(waits, _MOST_TOO_RECENT)
        message = "the gaps between decisions are too long beside the log, which so shows mostly the shorter ones"
        finding = Finding("long_gaps", Severity.WITHHOLDS_VERDICT, "the log", message, "Export a longer time")
        return elapsed(times, self.end) < min(longest, most), [finding] if longest > most else []


def spread_over_gap(gamma: float, gaps: Floats) -> Floats:
    """The mean discount (1 − γ^Δ)/(−Δ·ln γ) of what comes evenly until the next decision."""
    from scipy.special import exprel  # slow to import

    return np.asarray(exprel(gaps * np.log(gamma)))
