"""The regression Q(s, a) of an outcome on the state and the action, cross-fitted.

    Q(s, a) = c_a + ψ(s)ᵀβ + ψ(s)ᵀβ_a + trees(s, a)

The ridge finds what is smooth from few rows, and boosted trees on its residuals find the jumps that it misses.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rled.arrays import Floats, Ints, total_by
from rled.data.records import Decisions
from rled.features.action_ridge import ActionRidge
from rled.features.actions import space_of
from rled.features.ridge import FoldSums
from rled.features.smooth import SmoothBasis
from rled.nuisance.cross_fit import CrossFit, cross_fit
from rled.nuisance.propensity import covers_folds
from rled.parallel import in_parallel
from rled.policies.scorers import BoostedScores
from rled.trees.boosting import regress_by_folds

_MOST_INTERACTIONS = 240
_INTERACTION_SCALE = 0.5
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
    sample, outcomes = log.take(rows), targets[rows]
    if basis.schema.levers:
        return _fit_responses(basis, log, outcomes, masses, folds, rows)
    slopes = _fit_slopes(basis, sample, outcomes, masses, folds[rows])
    q = CrossFit(slopes, folds).held_out(lambda own, held: _predict(basis, own, log.states[held]))

    residuals = outcomes - q[rows, sample.actions]
    levels = cross_fit(lambda kept: _action_means(sample.actions, residuals, masses * kept, n_actions), folds[rows])
    q += np.array(levels.models)[folds]
    if len(rows) >= _FEWEST_ROWS_FOR_TREES:
        inputs = np.column_stack([basis.schema.inputs(sample.states), sample.actions])
        forests = regress_by_folds(inputs, outcomes - q[rows, sample.actions], folds[rows], masses, **_TREES)
        q += CrossFit(forests, folds).held_out(
            lambda forest, held: forest.predict_actions(basis.schema.inputs(log.states[held]), n_actions)
        )
    return q


def _fit_responses(
    basis: SmoothBasis, log: Decisions, outcomes: Floats, masses: Floats, folds: Ints, rows: Ints
) -> Floats:
    """The same in the actions' basis, so that neighbouring amounts and like combinations share their rows."""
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


def _fit_slopes(basis: SmoothBasis, sample: Decisions, outcomes: Floats, masses: Floats, folds: Ints) -> list[Floats]:
    """For each fold β + β_a (K, A). Features and outcomes are centred within each action, which leaves out c_a."""
    n_actions = basis.schema.n_actions
    features = np.vstack(in_parallel(lambda block: _features(basis, sample.states[block]), _blocks(len(sample))))
    for action in np.unique(sample.actions):
        own = sample.actions == action
        features[own] -= np.average(features[own], axis=0, weights=masses[own] + 1e-300)
    centred = outcomes - _action_means(sample.actions, outcomes, masses, n_actions, prior_rows=1e-9)[sample.actions]

    n_shared = features.shape[1]
    n_own = min(_MOST_INTERACTIONS // n_actions, n_shared)

    def design(rows: Ints) -> Floats:
        one_hot = _INTERACTION_SCALE * np.eye(n_actions)[sample.actions[rows]]
        interactions = (features[rows, :n_own, None] * one_hot[:, None]).reshape(len(rows), -1)
        return np.hstack([features[rows], interactions])

    sums = FoldSums.of(design, centred, masses, folds)
    n_linear = basis.amounts(sample.states[:1]).shape[1] + basis.linear(sample.states[:1]).shape[1]
    ends = sorted({n_linear, n_shared} - {0, n_shared + n_own * n_actions})
    slopes = []
    for coefficients in sums.held_out_coefficients(ends) if n_shared else np.zeros((folds.max() + 1, 0)):
        own = np.tile(coefficients[:n_shared, None], n_actions)
        own[:n_own] += _INTERACTION_SCALE * coefficients[n_shared:].reshape(n_own, n_actions)
        slopes.append(own)
    return slopes


def _features(basis: SmoothBasis, states: Floats) -> Floats:
    """Without the constant."""
    return np.hstack([basis.amounts(states), basis(states)[:, 1:]])


def _predict(basis: SmoothBasis, slopes: Floats, states: Floats) -> Floats:
    return np.vstack([_features(basis, states[block]) @ slopes for block in _blocks(len(states))])


def _action_means(actions: Ints, values: Floats, masses: Floats, n_actions: int, prior_rows: float = 0.1) -> Floats:
    """Each action's mean (A,). One that has no rows gets the mean of all."""
    overall = masses @ values / (masses.sum() or 1)
    sums = total_by(actions, masses * values, n_actions) + prior_rows * overall
    return sums / (total_by(actions, masses, n_actions) + prior_rows)


def _blocks(n_rows: int) -> Iterator[Ints]:
    return iter(np.array_split(np.arange(n_rows), -(-n_rows // _BLOCK_ROWS)))
