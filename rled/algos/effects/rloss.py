"""Models of the actions' effects τ(s) (N, A), each fitted to the R-loss of Nie and Wager (2021):

    L(τ) = Σ_i w_i·(y_i − z_iᵀτ(s_i))²,    z_i = 1(A_i = ·) − b(·|s_i).

y is the outcome less its baseline E[y|s]. An error in the baseline or in b biases τ only through their product, and
a state in which the log always does the same says nothing.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.schema import Schema
from rled.features.ramps import Ramps
from rled.features.ridge import ridge_by_folds
from rled.policies.kinds import in_batches
from rled.policies.scorers import ForestScores, LinearScores, Scorer
from rled.trees.boosting import best_round, boosters_by_fold, forest_of

_PATIENCE = 10
_MOST_TREES = 600
_MOST_FEATURES = 1000


@dataclass(frozen=True, eq=False)
class RLoss:
    """`outcomes` y (N,), `contrasts` z (N, A), `weights` w (N,) with the mean 1, and the rows' `folds`.

    `binned` holds the states' inputs for LightGBM.
    """

    schema: Schema
    states: Floats
    outcomes: Floats
    contrasts: Floats
    weights: Floats
    folds: Ints
    binned: Any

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
    features = in_batches(lambda states: ramps(states) @ mixing, loss.schema, loss.states)
    centre = features.mean(axis=0)

    def design(rows: Ints) -> Floats:
        return ((features[rows] - centre)[:, :, None] * loss.contrasts[rows, None]).reshape(len(rows), -1)

    by_fold = ridge_by_folds(design, loss.outcomes, loss.weights, loss.folds).reshape(loss.n_folds, -1, n_actions)
    return [LinearScores(ramps, mixing @ weights, -centre @ weights) for weights in by_fold]


def boosted_effects(loss: RLoss, **parameters: Any) -> list[Scorer]:
    """For each fold, boosted trees for each action, stopped where the held-out loss is least."""
    n_actions, contrasts = loss.contrasts.shape[1], loss.contrasts
    if n_actions == 2 and np.allclose(contrasts.sum(axis=1), 0):  # the second's trees would mirror the first's
        contrasts = contrasts[:, :1]
    n_outputs = contrasts.shape[1]
    ridge = 10 * (loss.weights[:, None] * contrasts**2).mean() * n_actions / 2
    parameters |= {"objective": "none", "num_class": n_outputs, "metric": "None", "lambda_l2": ridge}
    boosters = boosters_by_fold(loss.binned, loss.folds, **parameters)
    trained = [_Rows.of(loss, contrasts, loss.folds != fold) for fold in range(loss.n_folds)]
    held_out = [_Rows.of(loss, contrasts, loss.folds == fold) for fold in range(loss.n_folds)]

    def step(fold: int) -> float:
        boosters[fold].update(fobj=trained[fold].gradients)
        return float(boosters[fold].eval_valid(held_out[fold].loss)[0][2])

    untreated = float(loss.weights @ loss.outcomes**2)
    if not (n_rounds := best_round(step, loss.n_folds, _MOST_TREES // n_outputs, _PATIENCE, untreated)):
        return []
    forests = [forest_of(booster, n_rounds) for booster in boosters]
    return [
        ForestScores(loss.schema, replace(forest, values=forest.values @ np.eye(n_outputs, n_actions)))
        for forest in forests
    ]


@dataclass(frozen=True, eq=False)
class _Rows:
    """The R-loss of some rows as LightGBM calls for it. Arrays are (A, N), which is how it lays out its own."""

    outcomes: Floats
    weights: Floats
    contrasts: Floats
    pulls: Floats
    curvatures: Floats

    @classmethod
    def of(cls, loss: RLoss, contrasts: Floats, rows: Bools) -> "_Rows":
        own, weights = np.ascontiguousarray(contrasts[rows].T), loss.weights[rows]
        pulls = (-weights * own).astype(np.float32)
        return cls(loss.outcomes[rows], weights, own, pulls, (weights * own**2).astype(np.float32))

    def gradients(self, effects: Floats, data: object) -> tuple[Floats, Floats]:
        slopes = self.pulls * self._residuals(effects).astype(np.float32)
        return slopes.T.reshape(effects.shape), self.curvatures.T.reshape(effects.shape)

    def loss(self, effects: Floats, data: object) -> tuple[str, float, bool]:
        return "R", float(self.weights @ self._residuals(effects) ** 2), False

    def _residuals(self, effects: Floats) -> Floats:
        return self.outcomes - np.einsum("na,an->n", effects.reshape(len(self.outcomes), -1), self.contrasts)
