"""Fitted Q-evaluation (Le, Voloshin and Yue, 2019), whatever the model.

A model of V(s) = Q(s, π) is fitted to the Bellman equation on the rows that follow π, so that V̂ = mean V(s₀) is a
weighted sum Σ w_i·r_i of the rewards. An episode's influence is its own V(s₀) and its Σ w_i·δ_i. At horizon 1 this
is the direct method, a regression adjustment.
"""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats
from rled.ope.estimate import Estimate
from rled.ope.logged import Logged


@dataclass(frozen=True, eq=False)
class Values:
    """V(s) and δ of each row."""

    values: Floats
    residuals: Floats


@dataclass(frozen=True, eq=False)
class FittedQ:
    """The model `on_all` rows with its `weights` w (N,), and each row's numbers from one that `held_out` its fold.

    `unsupported` is the share of π's decisions at which the model knows that it guesses. `state_weights` are
    w/ρ, where the model has them.
    """

    on_all: Values
    held_out: Values
    weights: Floats
    unseen_variance: float
    unsupported: float = 0.0
    state_weights: Floats | None = None


def fitted_q_estimate(logged: Logged, fitted: FittedQ) -> Estimate:
    shares, firsts = logged.weights[logged.starts], fitted.on_all.values[logged.starts]
    corrections = logged.per_episode(fitted.weights * fitted.on_all.residuals)
    influences = shares * (firsts - shares @ firsts - corrections.sum()) + corrections
    return Estimate(float(shares @ firsts + corrections.sum()), influences, fitted.weights, fitted.unseen_variance)


def delayed_effects(logged: Logged, fitted: FittedQ, behaviour: FittedQ) -> Estimate:
    """What π's actions add to a final outcome other than through the next state, to first order.

        Σ_i (w_i − w_i/ρ_i)·Σ_{k>i} γ^(k−i)·δ_k,

    with the behaviour's residuals in the rest of row i's episode. Its mean is 0 if the states are Markov.
    """
    assert fitted.state_weights is not None
    discounts = logged.gamma**logged.times
    surpluses = (fitted.weights - fitted.state_weights) / discounts.clip(1e-100)
    earlier = np.cumsum(surpluses) - surpluses
    weights = discounts * (earlier - earlier[logged.starts[logged.episodes]])
    terms = logged.per_episode(weights * behaviour.held_out.residuals)
    return Estimate(float(terms.sum()), terms - terms.mean(), weights)
