"""The weighted doubly robust estimator (Jiang and Li, 2016; Thomas and Brunskill, 2016).

    V̂ = mean V(s₀) + Σ_t γᵗ·Σ_e w_{e,t}·δ_{e,t},

with the weights of importance sampling and a cross-fitted V. It is consistent if either b or V is right, and given
b it does not need the states to be Markov. At horizon 1 it is augmented inverse probability weighting.
"""

from rled.ope.estimate import Estimate
from rled.ope.fitted_q import Values
from rled.ope.importance import Importance


def doubly_robust_estimate(importance: Importance, fitted: Values) -> Estimate:
    logged, correction = importance.logged, importance.weighted_sum(fitted.residuals)
    shares, firsts = logged.weights[logged.starts], fitted.values[logged.starts]
    influences = shares * (firsts - shares @ firsts) + correction.influences
    return Estimate(float(shares @ firsts) + correction.value, influences, correction.weights)
