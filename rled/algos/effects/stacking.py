"""Weights for several models of the effects, by their held-out R-loss (Breiman, 1996; Nie and Wager, 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx

from rled.algos.effects.rloss import RLoss
from rled.arrays import Floats
from rled.features.ridge import ridge_by_evidence
from rled.policies.scorers import Scorer

_SWEEPS = 100
_MOST_WEIGHT = 1.5
_RIDGE_BESIDE_AN_EXPERT = 4.0


@dataclass(frozen=True, eq=False)
class Member:
    """A `scorer`, and its `held_out` scores (N, A).

    An adviser, such as the expert's clone, is worth something before any evidence: its weight has a half-normal
    prior of the scale `prior`, and is its posterior mean. Other weights are least squares, at 0 or above.
    """

    name: str
    scorer: Scorer
    held_out: Floats
    prior: float | None = None
    is_expert: bool = False


def stack(loss: RLoss, members: Sequence[Member]) -> tuple[Floats, Floats]:
    """The members' weights, and a constant effect (A,) for each action that is shrunk as the evidence asks.

    Where there is an expert to fall back on, it has the benefit of the doubt: its weight gains one standard error, and
    a fitted weight loses one.
    """
    has_expert = any(member.is_expert for member in members)
    design = np.column_stack([loss.contrasts, *(loss.explained(member.held_out) for member in members)])
    gram, moment = design.T @ (design * loss.weights[:, None]), (loss.weights * loss.outcomes) @ design
    total, n_actions = loss.weights @ loss.outcomes**2, loss.schema.n_actions
    constant = slice(n_actions)
    ridge, noise = ridge_by_evidence(gram[constant, constant], moment[constant], total, len(design))
    # Whatever the evidence says of them together, no constant is held much nearer to 0 than its own standard error.
    ridge = min(ridge, max(float(np.median(gram.diagonal()[constant])), 1e-3))
    ridge *= _RIDGE_BESIDE_AN_EXPERT if has_expert else 1
    solver, weights = np.linalg.inv(gram[constant, constant] + ridge * np.eye(n_actions)), np.zeros(len(gram))
    for _ in range(_SWEEPS):
        weights[constant] = solver @ (moment[constant] - gram[constant, n_actions:] @ weights[n_actions:])
        for j, member in enumerate(members, n_actions):
            precision = gram[j, j] + (noise / member.prior**2 if member.prior else 1e-12)
            mean = (moment[j] - gram[j] @ weights + gram[j, j] * weights[j]) / precision
            weights[j] = (
                _mean_above_zero(mean, np.sqrt(noise / precision))
                if member.prior
                else np.clip(mean - has_expert * np.sqrt(noise / precision), 0, _MOST_WEIGHT)
            )
    for j, member in enumerate(members, n_actions):
        if member.is_expert and member.prior:
            weights[j] += np.sqrt(noise / (gram[j, j] + noise / member.prior**2))
    return weights[n_actions:], weights[constant]


def _mean_above_zero(mean: float, spread: float) -> float:
    """E[X | X > 0] for a normal X."""
    return max(mean + spread * np.sqrt(2 / np.pi) / erfcx(-mean / (spread * np.sqrt(2) + 1e-300)), 0.0)
