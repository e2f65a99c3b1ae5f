"""The regression Q(s, a) of an outcome on the state and the action, cross-fitted.

    Q(s, a) = c_a + ψ(s)ᵀβ + ψ(s)ᵀβ_a + trees(s, a)

The ridge finds what is smooth from few rows, and boosted trees on its residuals find the jumps that it misses.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.records import Decisions
from rled.features.action_ridge import ActionRidge
from rled.features.actions import space_of
from rled.features.smooth import SmoothBasis
from rled.nuisance.cross_fit import CrossFit
from rled.nuisance.propensity import covers_folds
from rled.parallel import in_parallel
from rled.policies.scorers import BoostedScores
from rled.trees.boosting import regress_by_folds

_BLOCK_ROWS = 2500
_FEWEST_ROWS_FOR_TREES = 200
_TREES: dict[str, Any] = {"num_leaves": 8, "learning_rate": 0.2, "min_data_in_leaf": 20}


def fit_outcomes(
    basis: SmoothBasis, log: Decisions, targets: Floats, weights: Floats, folds: Ints, rows: Ints
) -> Floats:
    """Each row's held-out Q(s, ·) (N, A), learned from the sampled `rows` of the `targets` and `weights` (N,)."""
    n_actions = basis.schema.n_actions
    if not (covers_folds(folds, rows) and np.ptp(targets[rows])):
        return np.full((len(log), n_actions), np.average(targets, weights=weights))
    # In effective rows, so that a penalty means the same however uneven the weights are.
    masses = weights[rows] * weights[rows].sum() / (weights[rows] @ weights[rows])
    return _fit_responses(basis, log, targets[rows], masses, folds, rows)


def _fit_responses(
    basis: SmoothBasis, log: Decisions, outcomes: Floats, masses: Floats, folds: Ints, rows: Ints
) -> Floats:
    """In the actions' basis, so that neighbouring amounts and like combinations share their rows."""
    schema, sample, space = basis.schema, log.take(rows), space_of(basis.schema)
    features = np.vstack(in_parallel(lambda block: _features(basis, sample.states[block]), _blocks(len(sample))))
    n_linear = basis.amounts(sample.states[:1]).shape[1] + basis.linear(sample.states[:1]).shape[1]
    ridge = ActionRidge(features, [n_linear], features[:, :0], sample.actions, space.basis, masses, folds[rows])
    ridge.tune(outcomes)
    fitted = ridge.fit(outcomes)
    q = CrossFit(list(fitted.slopes), folds).held_out(lambda own, held: _predict(basis, own, log.states[held]))
    q += fitted.offsets[folds]
    if len(rows) >= _FEWEST_ROWS_FOR_TREES:
        inputs = np.hstack([schema.inputs(sample.states), space.codes[sample.actions]])
        forests = regress_by_folds(inputs, outcomes - q[rows, sample.actions], folds[rows], masses, **_TREES)
        trees = [BoostedScores(schema, forest, space.codes[space.anchors]) for forest in forests]
        q += CrossFit(trees, folds).held_out(lambda own, held: own(log.states[held])) @ space.interpolation(1).T
    return q


def _features(basis: SmoothBasis, states: Floats) -> Floats:
    """Without the constant."""
    return np.hstack([basis.amounts(states), basis(states)[:, 1:]])


def _predict(basis: SmoothBasis, slopes: Floats, states: Floats) -> Floats:
    return np.vstack([_features(basis, states[block]) @ slopes for block in _blocks(len(states))])


def _blocks(n_rows: int) -> Iterator[Ints]:
    return iter(np.array_split(np.arange(n_rows), -(-n_rows // _BLOCK_ROWS)))
