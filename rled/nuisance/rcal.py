"""Reward-regularised classification for apprenticeship learning (Piot, Geist and Pietquin, 2014), on a network.

A classifier's scores Q imply a reward, R(s, a) = Q(s, a) − γ·V(s′). Asking that it be small ties the scores of
successive states together, which keeps a cloner on course in closed loop. This is the smooth form

    J = mean [V(s) − Q(s, a)] + λ·mean R(s, a)²,    V = log Σ_a exp Q,

where the paper has a hinge, a maximum and |R|, and boosts trees.
"""

from itertools import pairwise

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.features.maps import Standardised
from rled.nuisance.adam import Adam
from rled.policies.network import NetworkScores
from rled.policies.scorers import Scorer, SoftmaxScores

_WIDTH = 64
_BATCH = 256
_STEP_SIZE = 3e-3
_DECAY = 2e-3


def fit_rcal(
    schema: Schema,
    demonstrations: Decisions,
    seed: int,
    gamma: float = 0.99,
    penalty: float = 0.05,
    n_steps: int = 1200,
) -> Scorer:
    """Each action's probability. `penalty` is λ. It takes `n_steps` of Adam."""
    rng, features = np.random.default_rng(seed), Standardised.of(schema, demonstrations.states)
    inputs, successors = (
        features(demonstrations.states).astype(np.float32),
        np.where(demonstrations.continues(), np.arange(len(demonstrations)) + 1, -1),
    )
    parameters = []
    for n_in, n_out in pairwise([inputs.shape[1], _WIDTH, _WIDTH, schema.n_actions]):
        parameters += [(rng.normal(size=(n_in, n_out)) / np.sqrt(n_in)).astype(np.float32), np.zeros(n_out, np.float32)]
    adam = Adam(parameters, _STEP_SIZE, _DECAY, n_steps)
    for _ in range(n_steps):
        rows = (
            rng.integers(len(demonstrations), size=_BATCH)
            if len(demonstrations) > _BATCH
            else np.arange(len(demonstrations))
        )
        adam.update(objective(parameters, inputs, demonstrations.actions, rows, successors[rows], gamma, penalty)[1])
    arrays = [np.where(np.abs(part) < 1e-12, 0, part).astype(float) for part in parameters]
    return SoftmaxScores(NetworkScores(features, tuple(arrays[::2]), tuple(arrays[1::2])))


def objective(
    parameters: list[Floats], inputs: Floats, actions: Ints, rows: Ints, successors: Ints, gamma: float, penalty: float
) -> tuple[float, list[Floats]]:
    """J on some `rows`, and its gradients. A successor of -1 means that the row has none."""
    count, goes_on = len(rows), np.flatnonzero(successors >= 0)
    layers = [inputs[np.append(rows, successors[goes_on])]]
    for weights, offsets in zip(parameters[:-2:2], parameters[1::2], strict=False):
        layers.append(np.maximum(layers[-1] @ weights + offsets, 0))
    q = layers[-1] @ parameters[-2] + parameters[-1]
    values, taken = np.logaddexp.reduce(q, axis=1), q[np.arange(count), actions[rows]]
    rewards = taken[goes_on] - gamma * values[count:]

    slopes = np.exp(q - values[:, None])
    slopes[count:] *= -2 * penalty * gamma * rewards[:, None]
    slopes[np.arange(count), actions[rows]] -= 1
    slopes[goes_on, actions[rows[goes_on]]] += 2 * penalty * rewards
    slopes /= count
    gradients: list[Floats] = []
    for layer, weights in zip(layers[::-1], parameters[-2::-2], strict=True):
        gradients = [layer.T @ slopes, slopes.sum(axis=0), *gradients]
        slopes = (slopes @ weights.T) * (layer > 0)
    return float(((values[:count] - taken).sum() + penalty * rewards @ rewards) / count), gradients
