"""What every estimator returns, and the one way from that to an interval."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from rled.arrays import Floats
from rled.ope.logged import Logged
from rled.ope.results import Interval

_LEAST_FREEDOM = 4


@dataclass(frozen=True, eq=False)
class Estimate:
    """To first order the `value` errs by the sum of the independent episodes' `influences` (E,).

    `weights` (N,) say how it depends on each row's reward. `unseen_variance` is for errors that no residual shows.
    It `may_fall` or `may_rise` by so much through decisions about which the log says nothing at all.
    """

    value: float
    influences: Floats
    weights: Floats
    unseen_variance: float = 0.0
    may_fall: float = 0.0
    may_rise: float = 0.0

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Paired: what an episode does to both cancels."""
        return self + Estimate(
            -other.value, -other.influences, -other.weights, other.unseen_variance, other.may_rise, other.may_fall
        )

    @property
    def standard_error(self) -> float:
        count = len(self.influences)
        return float(np.sqrt(self.influences.var() * count**2 / max(count - 1, 1) + self.unseen_variance))

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size. Negative weights, which extrapolate, make it small."""
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights or 1))

    def with_variance(self, more: float) -> "Estimate":
        return replace(self, unseen_variance=self.unseen_variance + more)

    def unknown_for(self, share: float, bounds: tuple[float, float]) -> "Estimate":
        """With no assumption about a `share` of the decisions (Manski, 1990)."""
        value = float(np.clip(self.value, *bounds))
        return replace(self, may_fall=share * (value - bounds[0]), may_rise=share * (bounds[1] - value))

    def interval(self, logged: Logged, level: float, bounds: tuple[float, float]) -> Interval:
        """The values μ with (μ − value)² ≤ t²·(se² + max(κ·(μ − value), 0)), within the `bounds`.

        κ is the errors' skew, so the variance grows towards the long tail. For a click rate that end is Wilson's,
        and for symmetric rewards both ends are Student's.
        """
        value = float(np.clip(self.value, *bounds))
        leverages = logged.per_episode(np.abs(self.weights)) ** 2
        freedom = leverages.sum() ** 2 / (leverages @ leverages or 1) - 1
        if not self.weights.any() and not self.standard_error:
            return Interval(value, max(value - self.may_fall, bounds[0]), min(value + self.may_rise, bounds[1]), level)
        if len(self.influences) < 2:
            return Interval(value, *bounds, level)
        t = stdtrit(max(freedom, min(_LEAST_FREEDOM, len(self.influences) - 1)), (1 + level) / 2)
        shift = t**2 * self._skew(logged.log.rewards) / 2
        margin = np.hypot(t * self.standard_error, shift)
        low = value + min(shift - margin, -t * self.standard_error) - self.may_fall
        high = value + max(shift + margin, t * self.standard_error) + self.may_rise
        return Interval(value, float(max(low, bounds[0])), float(min(high, bounds[1])), level)

    def _skew(self, rewards: Floats) -> float:
        """The influences' third moment over their second.

        The rows that count may hold no click at all. The fewer they hold, the more all the log's rewards stand in.
        """
        own, centred = self.influences - self.influences.mean(), rewards - rewards.mean()
        unit = max(np.abs(centred).max(), np.abs(own).max()) or 1.0  # so that cubes neither overflow nor vanish
        squares = self.weights**2
        n_events = squares[rewards != np.median(rewards)].sum() * squares.sum() / (squares @ squares or 1)
        second, third = (
            ((own / unit) ** power).sum()
            + (self.weights**power).sum() * ((centred / unit) ** power).mean() / (1 + n_events) ** 2
            for power in (2, 3)
        )
        return float(unit * third / (second or 1))
