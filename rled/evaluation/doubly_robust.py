"""The doubly robust estimate of Jiang and Li (2016), for a policy that takes one action in each state."""

import numpy as np

from rled.arrays import Bools, Floats
from rled.data.records import Transitions
from rled.evaluation.chains import Chain

MAX_WEIGHT = 100.0
"""Over a long episode the product of ratios is huge or zero, and one row would decide the estimate."""

_FOLDS = 20


def doubly_robust_terms(
    log: Transitions, follows: Bools, chain: Chain, unknown: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each episode, the model's V(s_0) and the correction Σ_t γᵗ·ρ_t·(r_t + γ·V(s_{t+1}) − V(s_t)).

    ρ_t is the product of 1/μ(a|s) up to t for as long as the log `follows` the policy, and 0 from then on. An
    episode's V comes from a model without its fold of the episodes.
    """
    assert log.action_probabilities is not None
    episodes = log.groups()
    folds = (rng.permutation(episodes.max() + 1) % _FOLDS)[episodes]
    values = np.array([chain.values((folds[chain.rows] != fold).astype(float), unknown) for fold in range(_FOLDS)])
    here = values[folds, chain.origins]
    surprises = log.rewards + chain.gamma * values[folds, chain.successors] - here

    goes_on = log.continues()
    rows = np.flatnonzero(np.diff(episodes, prepend=-1))
    model, corrections = here[rows], np.zeros(len(rows))
    running, ratios, discount = np.arange(len(rows)), np.ones(len(rows)), 1.0
    while len(rows):
        ratios = np.minimum(ratios * follows[rows] / log.action_probabilities[rows], MAX_WEIGHT)
        corrections[running] += discount * ratios * surprises[rows]
        kept = goes_on[rows] & (ratios > 0)
        rows, running, ratios, discount = rows[kept] + 1, running[kept], ratios[kept], discount * chain.gamma
    return model, corrections
