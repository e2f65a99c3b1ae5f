"""Weighted per-decision importance sampling (Precup, Sutton and Singh, 2000).

    V̂ = Σ_t γᵗ·Σ_e w_{e,t}·r_{e,t},    w_{e,t} = ρ_{e,0}·…·ρ_{e,t} / Σ_e′ ρ_{e′,0}·…·ρ_{e′,t}.

An episode that has ended keeps its product, and earns 0. With ρ = 1 this is the plain mean of the returns.
"""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats
from rled.ope.estimate import Estimate
from rled.study.episodes import Episodes

_LARGEST_LOG = 100.0
_LEAST_DISCOUNT = 0.05


@dataclass(frozen=True, eq=False)
class Importance:
    """Each row's product of ratios (N,), and for each step the episodes' `totals` and `effective_episodes` (T,)."""

    episodes: Episodes
    products: Floats
    totals: Floats
    effective_episodes: Floats

    @classmethod
    def of(cls, episodes: Episodes, ratios: Floats) -> "Importance":
        sums = np.cumsum([np.log(np.where(ratios != 0, np.abs(ratios), 1)), ratios == 0, ratios < 0], axis=1)
        logs, zeros, signs = sums - np.column_stack([[0, 0, 0], sums])[:, episodes.starts[episodes.numbers]]
        products = (
            episodes.weights * np.exp(logs.clip(-_LARGEST_LOG, _LARGEST_LOG)) * (zeros < 0.5) * episodes.is_unbroken
        )
        products *= (-1.0) ** signs.round()  # ratios for amounts may be negative
        totals, squares = (_by_step(episodes, products**power) for power in (1, 2))
        return cls(episodes, products, totals, totals**2 / squares.clip(1e-300))

    def overlap(self) -> tuple[float, float]:
        """Over the steps that matter, the fewest effective episodes and the mean product farthest from its due, 1."""
        times = self.episodes.times
        matters = np.bincount(times, self.episodes.discounts_from_start) >= _LEAST_DISCOUNT * np.bincount(times)
        totals = self.totals[matters]
        return float(self.effective_episodes[matters].min()), float(
            totals[np.abs(np.log(totals.clip(1e-300))).argmax()]
        )

    def weighted_sum(self, values: Floats) -> Estimate:
        """Σ_t γᵗ·Σ_e w_{e,t}·values, with the influences of a sum of ratios."""
        episodes, times = self.episodes, self.episodes.times
        scales = 1 / np.where(self.totals > 1e-200, self.totals, np.inf)
        shares = self.products * scales[times]
        weights = shares * episodes.discounts_from_start
        means = np.bincount(times, weights * values)
        after = np.append(np.cumsum((scales * means)[::-1])[::-1], 0)
        influences = episodes.per_unit(weights * values - shares * means[times])
        influences -= episodes.per_unit(
            self.products[episodes.lasts] * after[times[episodes.lasts] + 1], episodes.lasts
        )
        return Estimate(float(weights @ values), influences, weights, episodes.units, crossed=episodes.crossed)


def importance_estimate(importance: Importance) -> Estimate:
    return importance.weighted_sum(importance.episodes.log.rewards)


def _by_step(episodes: Episodes, values: Floats) -> Floats:
    """The sum at each step over all episodes, where one that is over keeps its last value."""
    over = np.bincount(episodes.times[episodes.lasts] + 1, values[episodes.lasts], episodes.times.max() + 2)
    return np.bincount(episodes.times, values) + over.cumsum()[:-1]
