"""Weighted sums over a log's rows, as estimates with their influences."""

from dataclasses import replace

import numpy as np

from rled.arrays import Floats
from rled.ope.estimate import Estimate
from rled.study.episodes import Episodes


def weighted_sum(episodes: Episodes, weights: Floats, residuals: Floats) -> Estimate:
    """Σ w·δ, for residuals (N,) whose mean is about 0."""
    sums = episodes.per_unit(weights * residuals)
    shares = episodes.per_unit(episodes.weights[episodes.starts], episodes.starts)
    return Estimate(float(sums.sum()), sums - shares * sums.sum(), weights, episodes.units, crossed=episodes.crossed)


def mean_at_starts(episodes: Episodes, values: Floats) -> Estimate:
    """The mean of the `values` (N,) of the episodes' first rows."""
    shares = np.where(episodes.times == 0, episodes.weights, 0)
    return replace(weighted_sum(episodes, shares, values), weights=np.zeros(len(values)))


def mean_return_estimate(episodes: Episodes) -> Estimate:
    """The behaviour's value where episodes are complete: V̂ = mean Σ_t γᵗ·r_t."""
    return weighted_sum(episodes, episodes.weights * episodes.discounts_from_start, episodes.log.rewards)
