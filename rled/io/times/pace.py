"""The time between an episode's decisions, and the rows that are too recent to use."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.findings import Finding, Severity
from rled.io.faults import Faults
from rled.io.spec import Spec
from rled.io.times.moments import Moments, elapsed
from rled.io.times.timing import Timing

LONG_GAPS = Finding(
    "long_gaps",
    Severity.WITHHOLDS_VERDICT,
    "the log",
    "the gaps between decisions are too long beside the log, which so shows mostly the shorter ones",
    "Export a longer time",
)

_LONG_GAP = 0.98  # a quantile
_MOST_TOO_RECENT = 0.75
_FEWEST_GAPS = 30


@dataclass(frozen=True, eq=False)
class Pace:
    """The `waits` (N,) from the `times` to the records' end, and the `gaps` (N,) to the next decisions.

    Each is None unless a reward or a discount depends on it. A row with no next decision gets no less than a usual gap.
    """

    spec: Spec
    times: Moments | None = None
    waits: Floats | None = None
    gaps: Floats | None = None

    @classmethod
    def of(cls, timing: Timing, spec: Spec, following: Ints, faults: Faults) -> "Pace":
        """`following` (N,) is each row's next one, or -1."""
        times, has_next = timing.times, following >= 0
        if times is None:
            return cls(spec)
        waits = elapsed(times.values, timing.end)
        if not (has_next.any() and (spec.period or spec.events)):
            return cls(spec, times, waits)
        gaps = np.where(has_next, elapsed(times.values, times.values[following]), np.nan)
        is_early = np.zeros(len(gaps), dtype=bool)
        is_early[following[gaps < 0]] = True
        faults.add(is_early, times.column, "is before the time of the episode's step before")
        usual = np.median(gaps[gaps >= 0]) if (gaps >= 0).any() else 0.0
        return cls(spec, times, waits, np.where(gaps >= 0, gaps, np.fmax(waits, usual)))

    @property
    def elapsed(self) -> Floats | None:
        """The gaps in the unit that γ discounts for."""
        if self.times is None or self.gaps is None or self.spec.period is None:
            return None
        return self.gaps / self.times.length_of(self.spec.period, "--per")

    def discounted(self, values: Floats, column: str, gamma: float) -> Floats:
        """What comes evenly until the next decision counts (1 − γ^Δ)/(−Δ·ln γ). Events have their own discounts."""
        if self.elapsed is None or self.spec.events or self.spec.setting("reward_for", column) != "gap":
            return values
        from scipy.special import exprel  # slow to import

        return np.asarray(values * exprel(self.elapsed * np.log(gamma)))

    def too_recent(self, actions: Ints, goes_on: Bools, stops: Bools) -> tuple[dict[str, Bools], list[Finding]]:
        """The rows (N,) to leave out, for each reason. They go by their time alone, so the rest are a fair sample.

        Of the latest decisions, only those with short gaps have a next one. Keeping just them would shorten all gaps.
        """
        if self.times is None or self.waits is None:
            return {}, []
        reasons, waits = {}, self.waits
        if self.spec.window:
            reasons["its window is still open"] = waits < self.times.length_of(self.spec.window, "--within")
        if self.gaps is None or not (goes_on.any() and stops.any()):
            return reasons, []
        known = np.sort(waits[~np.isnan(waits)])
        longest = _long_gap(self.gaps[goes_on], actions[goes_on], known)
        most = float(np.quantile(known, _MOST_TOO_RECENT))
        reasons["so recent that the next decision may be still to come"] = waits < min(longest, most)
        return reasons, [LONG_GAPS] if longest > most else []


def _long_gap(gaps: Floats, actions: Ints, waits: Floats) -> float:
    """After the slowest action. Each gap counts by one over the number of the sorted `waits` that could show it."""
    weights = 1 / (len(waits) - np.searchsorted(waits, gaps)).clip(_FEWEST_GAPS)
    common = np.flatnonzero(np.bincount(actions) >= _FEWEST_GAPS)
    subsets = [np.ones(len(gaps), dtype=bool), *(actions == each for each in common)]
    return max(
        float(np.quantile(gaps[rows], _LONG_GAP, weights=weights[rows], method="inverted_cdf")) for rows in subsets
    )
