"""Reward-regularised classification for apprenticeship learning (Piot, Geist and Pietquin, 2014), on a network.

A classifier's scores Q imply a reward, R(s, a) = Q(s, a) − γ·V(s′). Asking that it be small ties the scores of
successive states together, which keeps a cloner on course in closed loop. This is the smooth form

    J = mean [V(s) − Q(s, a)] + λ·mean R(s, a)²,    V = log Σ_a exp Q,

where the paper has a hinge, a maximum and |R|, and boosts trees.
"""

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.features.maps import Standardised
from rled.nuisance.adam import Adam
from rled.nuisance.perceptron import Perceptron
from rled.policies.scorers import Scorer, SoftmaxScores

GAMMA, PENALTY = 0.99, 0.05
_BATCH = 256
_STEP_SIZE = 3e-3
_DECAY = 2e-3


def fit_rcal(
    schema: Schema, demonstrations: Decisions, seed: int, gamma: float, penalty: float, n_steps: int
) -> Scorer:
    """Each action's probability. `penalty` is λ. It takes `n_steps` of Adam."""
    rng, features = np.random.default_rng(seed), Standardised.of(schema, demonstrations.states)
    inputs, continues = features(demonstrations.states).astype(np.float32), demonstrations.continues()
    network = Perceptron.drawn(inputs.shape[1], schema.n_actions, rng)
    adam = Adam(network.parameters, _STEP_SIZE, _DECAY, n_steps)
    for _ in range(n_steps):
        rows = rng.integers(len(inputs), size=_BATCH) if len(inputs) > _BATCH else np.arange(len(inputs))
        goes_on = np.flatnonzero(continues[rows])
        layers = network.layers(inputs[np.append(rows, rows[goes_on] + 1)])
        slopes = objective(layers[-1], demonstrations.actions[rows], goes_on, gamma, penalty)[1]
        adam.update(network.gradients(layers, slopes))
    return SoftmaxScores(network.scorer(features, np.eye(schema.n_actions)))


def objective(q: Floats, actions: Ints, goes_on: Ints, gamma: float, penalty: float) -> tuple[float, Floats]:
    """J on N decisions, and its slopes in `q` (N + M, A): their states' Q, then that of the M states which follow.

    `goes_on` (M,) says which decisions those follow. With none, J is the cross-entropy.
    """
    count = len(actions)
    peaks = q.max(axis=1, keepdims=True)
    slopes = np.exp(q - peaks)
    totals = slopes.sum(axis=1, keepdims=True)
    slopes /= totals
    values, taken = (peaks + np.log(totals))[:, 0], q[np.arange(count), actions]
    rewards = taken[goes_on] - gamma * values[count:]

    slopes[count:] *= -2 * penalty * gamma * rewards[:, None]
    slopes[np.arange(count), actions] -= 1
    slopes[goes_on, actions[goes_on]] += 2 * penalty * rewards
    return float(((values[:count] - taken).sum() + penalty * rewards @ rewards) / count), slopes / count
