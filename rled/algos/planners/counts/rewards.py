"""What each step pays: r = f(s,a) + g(outcome), built up from the terms that best predict held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse

from rled.algos.planners.counts.dynamics import Model
from rled.algos.planners.counts.evidence_trees import N_FOLDS, FoldedForest
from rled.arrays import Floats, Ints
from rled.data.folds import deal
from rled.nuisance.counts import Tally
from rled.trees.boosting import regress_by_folds

_MAX_TERMS = 4
_MIN_GAIN = 0.01
_CLEAR_GAIN = 4.0  # in rows' worth of error, by which a long log shows a faint term
_SHRINKAGES = np.append(1e-6, 2.0 ** np.arange(-4, 8))
_RIDGES = 10.0 ** np.arange(-4, 3.5, 0.5)
_MAX_ROWS = 20_000
_MAX_FEATURES = 300
_TREES = 4
_SPLIT_COST = -2.0
_BINS = 12
_FEWEST_BOOSTED_ROWS = 100
_BOOSTING: dict[str, Any] = {"num_leaves": 16, "learning_rate": 0.3, "min_data_in_leaf": 5}


@dataclass(frozen=True, eq=False)
class Term:
    """A part of f (S·A,) and of g (S+1,), and its prediction for each row of the log (N,) with that row held out."""

    of_pairs: Floats | float
    of_outcomes: Floats | float
    held_out: Floats


@dataclass(frozen=True, eq=False)
class Rewards:
    """f (S·A,), g (S+1,), the squared error (S·A,) to expect of f, the terms' names, and their held-out R²."""

    of_pairs: Floats
    of_outcomes: Floats
    variances: Floats
    terms: list[str]
    explained: float

    def capped(self, tally: Tally, model: Model) -> "Rewards":
        """No step may promise more than the best in the log that, like it, ends the episode or goes on.

        Otherwise an error in the dynamics can pay a goal's prize over and over.
        """
        ends = np.append(tally.terminal, True)
        last, lowest = ends[tally.outcomes], tally.rewards.min()
        best = np.where(ends, *(tally.rewards.max(where=rows, initial=lowest) for rows in (last, ~last)))
        return replace(self, of_pairs=np.minimum(self.of_pairs, model.expect(best - self.of_outcomes)))


def fit_rewards(tally: Tally, rng: np.random.Generator) -> Rewards:
    n_pairs, n_actions = tally.demonstrated.size, tally.n_actions
    state_of, all_outcomes = np.arange(n_pairs) // n_actions, np.arange(tally.n_states + 1)
    outcome_inputs = np.pad(tally.inputs, ((0, 1), (0, 0)), constant_values=tally.inputs.min() - 1)
    outcome_inputs = np.column_stack([outcome_inputs, np.append(tally.terminal, True)])
    folds = deal(len(tally.pairs), N_FOLDS, rng)

    def of_pairs(fit: Callable[..., tuple[Floats, Floats]], units: Ints) -> Callable[[Floats], Term]:
        def term(residuals: Floats) -> Term:
            values, held_out = fit(units[tally.pairs], units.max() + 1, residuals)
            return Term(values[units], 0.0, held_out)

        return term

    def of_outcomes(fit: Callable[..., tuple[Floats, Floats]]) -> Callable[[Floats], Term]:
        return lambda residuals: Term(0.0, *fit(tally.outcomes, len(all_outcomes), residuals))

    def trees(inputs: Callable[[Ints], Floats]) -> Callable[..., tuple[Floats, Floats]]:
        return partial(_forest_means, inputs, folds, rng)

    candidates = {
        "mean by state": of_pairs(_group_means, state_of),
        "mean by state and action": of_pairs(_group_means, np.arange(n_pairs)),
        "mean by next state": of_outcomes(_group_means),
        "trees on the state": of_pairs(trees(tally.inputs.__getitem__), state_of),
        "trees on the state and action": of_pairs(trees(tally.pair_inputs), np.arange(n_pairs)),
        "trees on the next state": of_outcomes(trees(outcome_inputs.__getitem__)),
        "boosted trees": of_pairs(partial(_boosted_means, tally.pair_inputs, folds), np.arange(n_pairs)),
        "sum over columns": _additive(tally),
    }
    f, g = np.full(n_pairs, tally.rewards.mean()), np.zeros(len(all_outcomes))
    names: list[str] = []
    residuals = tally.rewards - tally.rewards.mean()
    negligible = 1e-10 * (residuals @ residuals)
    while len(names) < min(_MAX_TERMS, len(candidates)) and residuals @ residuals > negligible:
        terms, errors = {}, {}
        for name in [name for name in candidates if name not in names]:
            terms[name] = candidates[name](residuals)
            errors[name] = float(((residuals - terms[name].held_out) ** 2).sum())
            if errors[name] <= negligible and len(residuals) > _MAX_ROWS:
                break  # the slower candidates cannot do better
        name = min(errors, key=errors.__getitem__)
        if errors[name] > (1 - min(_MIN_GAIN, _CLEAR_GAIN / len(residuals))) * (residuals @ residuals):
            break
        f, g, residuals = f + terms[name].of_pairs, g + terms[name].of_outcomes, residuals - terms[name].held_out
        names.append(name)
    explained = float(1 - (residuals**2).mean() / (tally.rewards.var() or 1))
    return Rewards(f, g, (residuals**2).mean() / (1 + tally.logged.ravel()), names, explained)


def _group_means(groups: Ints, n_groups: int, targets: Floats) -> tuple[Floats, Floats]:
    """Each group's mean, shrunk towards 0 by the amount with the least leave-one-out error."""
    sums, counts = np.bincount(groups, targets, n_groups), np.bincount(groups, minlength=n_groups)
    others, n_others = sums[groups] - targets, counts[groups] - 1
    shrinkage = min(_SHRINKAGES, key=lambda k: ((targets - others / (n_others + k)) ** 2).sum())
    return sums / (counts + shrinkage), np.where(n_others > 0, others, 0) / (n_others + shrinkage)


def _forest_means(
    inputs: Callable[[Ints], Floats], folds: Ints, rng: np.random.Generator, units: Ints, n_units: int, targets: Floats
) -> tuple[Floats, Floats]:
    """The targets are put in bins, coarse and fine, and each bin stands for its mean."""
    rows = rng.permutation(len(units))[:_MAX_ROWS]
    sample = targets[rows]
    codings = [np.round((sample - sample.min()) / (np.ptp(sample) or 1) * _BINS)]
    if len(np.unique(sample)) > _BINS:
        codings.append(sample > sample.mean())
    classes = np.array([np.unique(coding, return_inverse=True)[1] for coding in codings])
    means = np.concatenate([np.bincount(bins, sample) / np.bincount(bins) for bins in classes])
    forest = FoldedForest.grow(inputs(units[rows]), classes, folds[rows], _TREES, _SPLIT_COST, rng)
    return forest.predict(inputs(np.arange(n_units))) @ means, forest.predict(inputs(units), folds) @ means


def _boosted_means(
    inputs: Callable[[Ints], Floats], folds: Ints, units: Ints, n_units: int, targets: Floats
) -> tuple[Floats, Floats]:
    """Regression trees, for rewards in which the state and the action interact."""
    if len(units) < _FEWEST_BOOSTED_ROWS:
        return np.zeros(n_units), np.zeros(len(units))
    forests = regress_by_folds(inputs(units[:_MAX_ROWS]), targets[:_MAX_ROWS], folds[:_MAX_ROWS], **_BOOSTING)
    means = np.array([forest.predict(inputs(np.arange(n_units)))[:, 0] for forest in forests])
    return means.mean(axis=0), means[folds, units]


def _additive(tally: Tally) -> Callable[[Floats], Term]:
    """Ridge regression on the action, each input, its values, and each input under each action."""
    n_actions = tally.n_actions
    spread = tally.inputs.std(axis=0)
    scaled = ((tally.inputs - tally.inputs.mean(axis=0)) / np.where(spread > 0, spread, 1))[:, :40]
    steps = [column[:, None] > np.unique(column)[:-1] for column in scaled.T if 2 < len(np.unique(column)) <= 32]
    of_states = np.hstack([scaled, *steps])[:, : _MAX_FEATURES // 2] * 1.0
    of_states[:, scaled.shape[1] :] *= 0.3
    width = max(0, min(scaled.shape[1], _MAX_FEATURES // n_actions - 1))
    crossed = sparse.kron(np.column_stack([np.ones(len(scaled)), 0.5 * scaled[:, :width]]), sparse.eye_array(n_actions))
    of_pairs = sparse.hstack([sparse.kron(of_states, np.ones((n_actions, 1))), crossed], format="csr")
    of_outcomes = sparse.csr_array(np.pad(of_states, ((0, 1), (0, 0))))
    design = sparse.hstack([of_pairs[tally.pairs], of_outcomes[tally.outcomes]], format="csr")
    spectrum, basis = linalg.eigh((design.T @ design).toarray())
    filters = 1 / (spectrum.clip(0)[:, None] + _RIDGES)
    chunks = range(0, design.shape[0], _MAX_ROWS)
    leverages = np.vstack([(design[i : i + _MAX_ROWS] @ basis) ** 2 @ filters for i in chunks])

    def term(residuals: Floats) -> Term:
        weights = basis @ (filters * (residuals @ design @ basis)[:, None])
        errors = (residuals[:, None] - design @ weights) / (1 - leverages).clip(1e-9)
        best = (errors**2).sum(axis=0).argmin()
        for_pairs, for_outcomes = np.split(weights[:, best], [of_pairs.shape[1]])
        return Term(of_pairs @ for_pairs, of_outcomes @ for_outcomes, residuals - errors[:, best])

    return term
