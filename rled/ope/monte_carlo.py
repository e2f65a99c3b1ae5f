"""The logged behaviour's value where episodes are complete: the mean of their returns, V̂ = mean Σ_t γᵗ·r_t."""

from rled.ope.estimate import Estimate
from rled.ope.logged import Logged


def mean_return_estimate(logged: Logged) -> Estimate:
    return logged.weighted_sum(logged.weights * logged.gamma**logged.times, logged.log.rewards)
