"""The weighted doubly robust estimator (Dudík et al., 2011; Jiang and Li, 2016; Thomas and Brunskill, 2016).

    V̂ = mean V(s₀) + Σ_t γᵗ·Σ_e w_{e,t}·(r + γ·V(s′) − Q(s, a)),    V(s) = Σ_a π(a|s)·Q(s, a),

with the weights of importance sampling and a cross-fitted Q. It is consistent if either b or Q is right, and given
b it does not need the states to be Markov. At horizon 1 it is augmented inverse probability weighting.
"""

from dataclasses import replace

import numpy as np

from rled.arrays import Floats
from rled.ope.estimate import Estimate
from rled.ope.importance import Importance
from rled.ope.sums import mean_at_starts


def doubly_robust_estimate(importance: Importance, values: Floats, residuals: Floats) -> Estimate:
    """From each row's V(s) and its r + γ·V(s′) − Q(s, a)."""
    return mean_at_starts(importance.episodes, values) + importance.weighted_sum(residuals)


def direct_estimate(importance: Importance, values: Floats, residuals: Floats) -> Estimate:
    """mean V(s₀) alone. Its error is taken to be the doubly robust one's, and the correction that it leaves out."""
    robust = doubly_robust_estimate(importance, values, residuals)
    value = mean_at_starts(importance.episodes, values).value
    return replace(robust, value=value, terms={"uncorrected": np.array([robust.value - value])})
