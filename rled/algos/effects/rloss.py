"""Models of the actions' effects τ(s) (N, A), each fitted to the R-loss of Nie and Wager (2021):

    L(τ) = Σ_i w_i·(y_i − z_iᵀτ(s_i))²,    z_i = 1(A_i = ·) − b(·|s_i).

y is the outcome less its baseline E[y|s]. An error in the baseline or in b biases τ only through their product, and
a state in which the log always does the same says nothing.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.schema import Schema
from rled.features.ramps import Ramps
from rled.features.ridge import FoldSums
from rled.policies.scorers import ForestScores, LinearScores, Scorer
from rled.trees.boosting import booster_on, dataset, forest_of

_PATIENCE = 10
_MOST_TREES = 600
_MOST_FEATURES = 1000


@dataclass(frozen=True, eq=False)
class RLoss:
    """`outcomes` y (N,), `contrasts` z (N, A), `weights` w (N,) with the mean 1, and the rows' `folds`."""

    schema: Schema
    states: Floats
    outcomes: Floats
    contrasts: Floats
    weights: Floats
    folds: Ints

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    def in_basis(self, basis: Floats) -> "RLoss":
        """For effects that are the K coefficients of the actions' `basis` (A, K)."""
        return replace(self, contrasts=self.contrasts @ basis)

    def explained(self, effects: Floats) -> Floats:
        """zᵀτ of each row."""
        return (self.contrasts * effects).sum(axis=1)


def ridge_effects(loss: RLoss, ramps: Ramps, mixing: Floats) -> list[Scorer]:
    """For each fold, τ linear in the features ramps·`mixing`, with the ridge that the marginal likelihood prefers."""
    n_actions = loss.contrasts.shape[1]
    mixing = mixing[:, : _MOST_FEATURES // n_actions]
    features = np.vstack([ramps(rows) @ mixing for rows in np.array_split(loss.states, 1 + len(loss.states) // 20_000)])
    centre = features.mean(axis=0)
    sums = FoldSums(loss.n_folds, mixing.shape[1] * n_actions)
    for rows in np.array_split(np.arange(len(features)), 1 + len(features) // 10_000):
        design = ((features[rows] - centre)[:, :, None] * loss.contrasts[rows, None]).reshape(len(rows), -1)
        sums.add(design, loss.outcomes[rows], loss.weights[rows], loss.folds[rows])
    by_fold = sums.held_out_coefficients().reshape(loss.n_folds, -1, n_actions)
    return [LinearScores(ramps, mixing @ weights, -centre @ weights) for weights in by_fold]


def boosted_effects(loss: RLoss, **parameters: Any) -> list[Scorer]:
    """For each fold, boosted trees for each action, stopped where the held-out loss is least."""
    inputs, n_actions = loss.schema.inputs(loss.states), loss.contrasts.shape[1]
    # With two actions the second's trees would mirror the first's.
    contrasts = (
        loss.contrasts[:, :1] if n_actions == 2 and np.allclose(loss.contrasts.sum(axis=1), 0) else loss.contrasts
    )
    n_outputs, whole = contrasts.shape[1], dataset(inputs, np.zeros(len(inputs)))
    trained = [np.flatnonzero(loss.folds != fold) for fold in range(loss.n_folds)]
    held_out = [np.flatnonzero(loss.folds == fold) for fold in range(loss.n_folds)]
    curvatures = loss.weights[:, None] * contrasts**2
    parameters |= {"num_class": n_outputs, "metric": "None", "lambda_l2": 10 * curvatures.mean() * n_actions / 2}
    boosters = [booster_on(whole.subset(rows).construct(), **parameters) for rows in trained]
    for booster, rows in zip(boosters, held_out, strict=True):
        booster.add_valid(whole.subset(rows).construct(), "held out")

    def residuals(effects: Floats, rows: Ints) -> Floats:
        return loss.outcomes[rows] - (effects.reshape(len(rows), -1) * contrasts[rows]).sum(axis=1)

    def gradients(rows: Ints, effects: Floats, _: object) -> tuple[Floats, Floats]:
        slopes = -(loss.weights[rows] * residuals(effects, rows))[:, None] * contrasts[rows]
        return slopes.reshape(effects.shape), curvatures[rows].reshape(effects.shape)

    losses = [float(loss.weights @ loss.outcomes**2)]
    while len(losses) - np.argmin(losses) <= _PATIENCE and len(losses) * n_outputs <= _MOST_TREES:
        losses.append(0.0)
        for booster, rows, others in zip(boosters, trained, held_out, strict=True):
            booster.update(fobj=partial(gradients, rows))
            (result,) = booster.eval_valid(
                lambda effects, _, rows=others: ("R", loss.weights[rows] @ residuals(effects, rows) ** 2, False)
            )
            losses[-1] += result[2]
    if not np.argmin(losses):
        return []
    forests = [forest_of(booster, int(np.argmin(losses))) for booster in boosters]
    return [
        ForestScores(loss.schema, replace(forest, values=forest.values @ np.eye(n_outputs, n_actions)))
        for forest in forests
    ]
