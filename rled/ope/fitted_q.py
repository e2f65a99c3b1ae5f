"""Fitted Q-evaluation (Le, Voloshin and Yue, 2019), whatever the model.

A model of V(s) = Q(s, π) is fitted to the Bellman equation on the rows that follow π, so that V̂ = mean V(s₀) is a
weighted sum Σ w_i·r_i of the rewards. A unit's influence is that of its own V(s₀), and its Σ w_i·δ_i.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.ope.estimate import Estimate
from rled.ope.logged import Logged
from rled.ope.targets import Target

_MEMORIES = (1, 2)


@dataclass(frozen=True, eq=False)
class Values:
    """V(s) and δ of each row."""

    values: Floats
    residuals: Floats


@dataclass(frozen=True, eq=False)
class FittedQ:
    """A model's numbers (N,) for each row: `on_all` the rows, and with the row's fold `held_out`.

    The Riesz weights are w = `state_weights` × `ratios`. `noise` is δ at the size that a fresh row's would have.
    `terms` are those of an `Estimate`, and `untried` is each row's share of π's decisions that the model guesses.
    """

    on_all: Values
    held_out: Values
    state_weights: Floats
    ratios: Floats
    noise: Floats
    terms: Mapping[str, Floats]
    untried: Floats

    @property
    def weights(self) -> Floats:
        return self.state_weights * self.ratios


class ValueModel(Protocol):
    @property
    def is_tried(self) -> Bools:
        """Where (N, A) the model has support."""
        ...

    @property
    def strata(self) -> Ints:
        """A number (N,) for each row, which it shares with those whose outcomes could have been its own."""
        ...

    def fit(self, parts: Sequence[tuple[Target | None, Bools]]) -> list[FittedQ]:
        """Each policy's model from the given rows (N,) alone. None stands for the logged behaviour."""
        ...

    def advantages(self, residuals: Floats) -> Floats:
        """The held-out mean (N, A) of δ under each action, so that Q = V + that."""
        ...

    def innovations(self, residuals: Floats) -> Floats:
        """δ (N,) less its mean among the rows that the model takes to be alike."""
        ...


def merged(logged: Logged, fits: Sequence[FittedQ], judges: Sequence[Bools]) -> FittedQ:
    """The mean of several policies' values, each fitted on its own rows and counted by their share of the episodes."""
    if len(fits) == 1:
        return fits[0]
    shares = [logged.weights[logged.starts] @ rows[logged.starts] for rows in judges]

    def own(arrays: Sequence[Floats]) -> Floats:
        return np.select(list(judges), list(arrays))

    def mean(arrays: Sequence[Floats]) -> Floats:
        return np.tensordot(shares, arrays, axes=1)

    return FittedQ(
        on_all=Values(own([fit.on_all.values for fit in fits]), own([fit.on_all.residuals for fit in fits])),
        held_out=Values(own([fit.held_out.values for fit in fits]), own([fit.held_out.residuals for fit in fits])),
        state_weights=mean([fit.state_weights for fit in fits]),
        ratios=own([fit.ratios for fit in fits]),
        noise=own([fit.noise for fit in fits]),
        terms={name: mean([fit.terms[name] for fit in fits]) for name in fits[0].terms},
        untried=mean([fit.untried for fit in fits]),
    )


def fitted_q_estimate(logged: Logged, fitted: FittedQ) -> Estimate:
    starts = logged.mean_at_starts(fitted.on_all.values)
    value = starts.value + fitted.weights @ fitted.on_all.residuals
    gaps = {f"ratios over {steps} earlier steps": memory_gap(logged, fitted, steps) for steps in _MEMORIES}
    estimate = starts + logged.weighted_sum(fitted.weights, fitted.noise)
    return replace(estimate, value=float(value), terms=fitted.terms, gaps=gaps)


def memory_gap(logged: Logged, fitted: FittedQ, steps: int) -> Estimate:
    """How far the estimate moves if importance ratios replace the model over the last `steps` (Yuan et al., 2021).

        w⁽⁰⁾ = w,    w⁽ᵏ⁾_t = ρ_t·γ·w⁽ᵏ⁻¹⁾_(t−1),    gap = Σ (w⁽ᵏ⁾ − w)·δ,

    where an episode's first row has its own share in place of γ·w_(t−1). As k grows this becomes per-decision
    doubly robust. The gap's mean is 0 if the states are Markov and the model is right.
    """
    is_linked = np.roll(logged.log.continues(), 1)
    weights = fitted.weights
    for _ in range(steps):
        arriving = np.roll(logged.discounts * weights, 1) * is_linked
        weights = fitted.ratios * np.where(logged.times == 0, logged.weights, arriving)
    # Where records stop early some weight has no row to go on to, and is spread as the model spreads it.
    kept_share = weights.sum() / (fitted.weights.sum() or 1)
    surpluses = weights - kept_share * fitted.weights
    gap = logged.weighted_sum(surpluses, fitted.noise)
    return replace(gap, value=float(surpluses @ fitted.on_all.residuals), weights=np.zeros(1))


def delayed_effects(logged: Logged, fitted: FittedQ, behaviour: FittedQ) -> Estimate:
    """What π's actions add to a final outcome other than through the next state, to first order.

        Σ_i (w_i − w_i/ρ_i)·Σ_{k>i} γ^(k−i)·δ_k,

    with the behaviour's residuals in the rest of row i's episode. Its mean is 0 if the states are Markov.
    """
    discounts = logged.gamma**logged.times
    surpluses = (fitted.weights - fitted.state_weights) / discounts.clip(1e-100)
    earlier = np.cumsum(surpluses) - surpluses
    weights = discounts * (earlier - earlier[logged.starts[logged.episodes]])
    return logged.weighted_sum(weights, behaviour.held_out.residuals)
