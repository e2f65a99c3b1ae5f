"""A small network for the effects τ(s), which can follow a peak that moves with the state.

It minimises Σ w·(y − g(s) − zᵀτ(s))², where the further output g takes up what the baseline missed.
"""

from itertools import pairwise

import numpy as np

from rled.algos.effects.rloss import RLoss
from rled.arrays import Floats
from rled.data.sampling import sample_rows
from rled.features.ramps import Ramps
from rled.nuisance.adam import Adam
from rled.policies.network import NetworkScores
from rled.policies.scorers import Scorer

_WIDTH = 32
_BATCH = 192
_N_STEPS, _CHECK_EVERY, _PATIENCE = 1000, 50, 6
_STEP_SIZE = 8e-3
_DECAY = 12.0  # over the number of rows
_MOST_ROWS = 50_000


def network_effects(loss: RLoss, ramps: Ramps, mixing: Floats) -> list[Scorer]:
    """For each fold, on the inputs ramps·`mixing`, stopped where the held-out loss is least. All train side by side."""
    rng, rows = np.random.default_rng(0), sample_rows(len(loss.states), _MOST_ROWS)
    inputs = ramps(loss.states[rows]) @ mixing
    centre, scales = inputs.mean(axis=0), inputs.std(axis=0).clip(0.3)
    inputs = ((inputs - centre) / scales).astype(np.float32)
    contrasts = np.column_stack([loss.contrasts[rows], np.ones(len(rows))]).astype(np.float32)
    outcomes, weights, folds = (
        loss.outcomes[rows].astype(np.float32),
        loss.weights[rows].astype(np.float32),
        loss.folds[rows],
    )
    parameters = []
    for n_in, n_out in pairwise([inputs.shape[1], _WIDTH, _WIDTH, contrasts.shape[1]]):
        parameters.append((rng.normal(size=(loss.n_folds, n_in, n_out)) / np.sqrt(n_in)).astype(np.float32))
        parameters.append(np.zeros((loss.n_folds, 1, n_out), np.float32))
    parameters[-2] *= 0.1
    trained = [np.flatnonzero(folds != fold) for fold in range(loss.n_folds)]
    batches = np.stack([rng.choice(own, (_N_STEPS, _BATCH)) for own in trained], axis=1)
    adam = Adam(parameters, _STEP_SIZE, _DECAY / len(rows), _N_STEPS)
    losses, best = [], parameters
    for step, batch in enumerate(batches, 1):
        adam.update(gradients(parameters, inputs[batch], contrasts[batch], outcomes[batch], weights[batch]))
        if step % _CHECK_EVERY == 0:
            outputs = _layers(parameters, inputs)[-1][folds, np.arange(len(rows))]
            losses.append(weights @ (outcomes - (outputs * contrasts).sum(axis=1)) ** 2)
            if losses[-1] == min(losses):
                best = [np.where(np.abs(part) < 1e-9, 0, part).astype(float) for part in parameters]
            elif len(losses) - np.argmin(losses) > _PATIENCE:
                break
    return [
        _scorer(ramps, mixing / scales, centre / scales, [part[fold] for part in best]) for fold in range(loss.n_folds)
    ]


def gradients(
    parameters: list[Floats], inputs: Floats, contrasts: Floats, outcomes: Floats, weights: Floats
) -> list[Floats]:
    """Of each fold's mean of w·(y − zᵀoutputs)²/2. Each array has an axis for the folds, and then one for the rows."""
    *layers, outputs = _layers(parameters, inputs)
    errors = weights * ((outputs * contrasts).sum(axis=2) - outcomes) / outcomes.shape[1]
    slopes, result = errors[:, :, None] * contrasts, list[Floats]()
    for layer, own in zip(layers[::-1], parameters[-2::-2], strict=True):
        result = [layer.transpose(0, 2, 1) @ slopes, slopes.sum(axis=1, keepdims=True), *result]
        slopes = (slopes @ own.transpose(0, 2, 1)) * (layer > 0)
    return result


def _layers(parameters: list[Floats], inputs: Floats) -> list[Floats]:
    layers = [inputs]
    for weights, offsets in zip(parameters[:-2:2], parameters[1::2], strict=False):
        layers.append(np.maximum(layers[-1] @ weights + offsets, 0))
    return [*layers, layers[-1] @ parameters[-2] + parameters[-1]]


def _scorer(ramps: Ramps, mixing: Floats, centre: Floats, parameters: list[Floats]) -> Scorer:
    first, second, last = parameters[::2]
    offsets = parameters[1][0] - centre @ first, parameters[3][0], parameters[5][0, :-1]
    return NetworkScores(ramps, (mixing @ first, second, last[:, :-1]), offsets)
