"""The behaviour policy b(a|s) of a log, cross-fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.policies.scorers import ConstantScores, ForestScores, Scorer, SoftmaxScores, SummedScores
from rled.trees.boosting import boost_by_folds, dataset, forest_of
from rled.trees.forest import Forest

_MOST_CELLS = 200_000
_FEWEST_ROWS = 50
_TREES = {"num_leaves": 8, "learning_rate": 0.25, "min_data_in_leaf": 20, "lambda_l2": 5.0, "max_delta_step": 3.0}
_MOST_ROUNDS = 100
_SHRINKAGES = np.array([1.0, 0.75, 0.5, 0.25, 0.1, 0.03, 0.01])


@dataclass(frozen=True, eq=False)
class BehaviourModel:
    """Each row's `held_out` b(·|s) (N, A); and the `forests` of logits, which have the weight `trust` in it."""

    held_out: Floats
    forests: Sequence[Forest] = ()
    trust: float = 0.0

    def scorer(self, schema: Schema) -> Scorer:
        """b(·|s) in any state."""
        shares = ConstantScores(self.held_out.mean(axis=0))
        if not self.trust:
            return shares
        logits = ForestScores(schema, Forest.weighted_sum(self.forests, [1 / len(self.forests)] * len(self.forests)))
        return SummedScores((shares, SoftmaxScores(logits)), np.array([1 - self.trust, self.trust]))


def fit_behaviour(schema: Schema, decisions: Decisions, folds: Ints) -> BehaviourModel:
    """Boosted trees for each of the rows' `folds` (N,), which have not seen it.

    They are shrunk towards the actions' overall shares as far as held-out likelihood asks: in a trial, all the way.
    """
    rows, n_actions = np.arange(len(decisions)), schema.n_actions
    allowed = True if decisions.allowed is None else decisions.allowed
    counts = np.bincount(decisions.actions, decisions.weights, n_actions)
    offers = np.average(np.broadcast_to(allowed, (len(rows), n_actions)), axis=0, weights=decisions.weights)
    shares = _among(np.tile(counts / offers.clip(1e-12), (len(rows), 1)), allowed)
    sample = rows[:: 1 + len(rows) * n_actions // _MOST_CELLS]
    if len(sample) < _FEWEST_ROWS or np.count_nonzero(counts) < 2 or not np.ptp(folds[sample]):
        return BehaviourModel(shares)
    inputs, weights = schema.inputs(decisions.states), decisions.weights
    data = dataset(
        inputs[sample], decisions.actions[sample], None if weights is None else weights[sample] / weights.mean()
    )
    boosters, n_rounds = boost_by_folds(
        data, folds[sample], _MOST_ROUNDS, objective="multiclass", num_class=n_actions, **_TREES
    )
    guesses, forests = shares.copy(), [forest_of(booster, n_rounds) for booster in boosters]
    for fold, forest in zip(np.unique(folds[sample]), forests, strict=True):
        guesses[folds == fold] = softmax(forest.predict(inputs[folds == fold]), axis=1)
    guesses = _among(guesses, allowed)
    taken = np.outer(shares[rows, decisions.actions], _SHRINKAGES) + np.outer(
        guesses[rows, decisions.actions], 1 - _SHRINKAGES
    )
    likelihoods = np.log(taken).T @ (np.ones(len(rows)) if weights is None else weights / weights.mean())
    shrinkage = _SHRINKAGES[np.argmax(likelihoods >= likelihoods.max() - 2)]  # the simplest that is about as good
    return BehaviourModel(shrinkage * shares + (1 - shrinkage) * guesses, forests, float(1 - shrinkage))


def _among(masses: Floats, allowed: Bools | bool) -> Floats:
    masses = (masses + 1e-12) * allowed
    return masses / masses.sum(axis=1, keepdims=True)
