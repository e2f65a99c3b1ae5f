"""Fitted Q-evaluation (Le, Voloshin and Yue, 2019), whatever the model.

A model of V(s) = Q(s, π) is fitted to the Bellman equation on the rows that follow π, so that V̂ = mean V(s₀) is a
weighted sum Σ w_i·r_i of the rewards. A unit's influence is that of its own V(s₀), and its Σ w_i·δ_i.
"""

from dataclasses import replace

import numpy as np

from rled.ope.estimate import Estimate
from rled.ope.sums import mean_at_starts, weighted_sum
from rled.study.episodes import Episodes
from rled.study.values import FittedValues

_MEMORIES = (1, 2)


def fitted_q_estimate(episodes: Episodes, fitted: FittedValues) -> Estimate:
    starts = mean_at_starts(episodes, fitted.on_all.values)
    value = starts.value + fitted.weights @ fitted.on_all.residuals + fitted.shift
    gaps = {f"ratios over {steps} earlier steps": memory_gap(episodes, fitted, steps) for steps in _MEMORIES}
    estimate = starts + weighted_sum(episodes, fitted.weights, fitted.noise)
    return replace(estimate, value=float(value), terms=fitted.terms, gaps=gaps)


def memory_gap(episodes: Episodes, fitted: FittedValues, steps: int) -> Estimate:
    """How far the estimate moves if importance ratios replace the model over the last `steps` (Yuan et al., 2021).

        w⁽⁰⁾ = w,    w⁽ᵏ⁾_t = ρ_t·γ·w⁽ᵏ⁻¹⁾_(t−1),    gap = Σ (w⁽ᵏ⁾ − w)·δ,

    where an episode's first row has its own share in place of γ·w_(t−1). As k grows this becomes per-decision
    doubly robust. The gap's mean is 0 if the states are Markov and the model is right.
    """
    is_linked = np.roll(episodes.log.continues(), 1)
    weights = fitted.weights
    for _ in range(steps):
        arriving = np.roll(episodes.discounts * weights, 1) * is_linked
        weights = fitted.ratios * np.where(episodes.times == 0, episodes.weights, arriving)
    # Where records stop early some weight has no row to go on to, and is spread as the model spreads it.
    kept_share = weights.sum() / (fitted.weights.sum() or 1)
    surpluses = weights - kept_share * fitted.weights
    gap = weighted_sum(episodes, surpluses, fitted.noise)
    return replace(gap, value=float(surpluses @ fitted.on_all.residuals), weights=np.zeros(1))


def delayed_effects(episodes: Episodes, fitted: FittedValues, behaviour: FittedValues) -> Estimate:
    """What π's actions add to a final outcome other than through the next state, to first order.

        Σ_i (w_i − w_i/ρ_i)·Σ_{k>i} γ^(k−i)·δ_k,

    with the behaviour's residuals in the rest of row i's episode. Its mean is 0 if the states are Markov.
    """
    discounts = episodes.discounts_from_start
    surpluses = (fitted.weights - fitted.state_weights) / discounts.clip(1e-100)
    earlier = np.cumsum(surpluses) - surpluses
    weights = discounts * (earlier - earlier[episodes.starts[episodes.numbers]])
    return weighted_sum(episodes, weights, behaviour.held_out.residuals)
