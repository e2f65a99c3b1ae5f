"""Fitted Q-iteration (Ernst, Geurts and Wehenkel, 2005) on a ridge and boosted trees. docs/parts.md gives it.

Each backup regresses the λ-return of Peng and Williams (1996) on (s, a):

    y_t = r_t + γ·[(1 − λ)·max Q(s_(t+1), ·) + λ·y_(t+1)].

That is the value of acting as the log does in the share λ of the later steps, so it never counts on a long walk out of
the log's states (Kozuno et al., 2021). The ridge makes a backup cheap and finds what is smooth, and now and then trees
are fitted to the steps that it misses. Each row's Q(s′, ·) comes from the fit without its fold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rled.algos.base import Algorithm, Fit, Need, Problem, given
from rled.algos.fitted_q.afterstates import Afterstates
from rled.algos.fitted_q.layers import StateLayer
from rled.arrays import Floats, Ints, among_allowed
from rled.data.records import Transitions
from rled.data.sampling import sample_units
from rled.data.schema import Schema
from rled.features.action_ridge import ActionRidge, Coefficients
from rled.features.actions import space_of
from rled.features.screening import relevant_columns
from rled.nuisance.cross_fit import CrossFit
from rled.nuisance.twins import Twins
from rled.parallel import in_parallel
from rled.policies.kinds import GreedyPolicy, in_batches
from rled.policies.network import NetworkScores
from rled.policies.scorers import BoostedScores, ColumnScores, ConstantScores, Scorer, SummedScores, mapped, mean_of
from rled.settings import Count
from rled.study.confounding import Confounding
from rled.study.episodes import Episodes
from rled.trees.boosting import regress_by_folds

_MOST_CELLS = 300_000  # rows × actions
_MOST_COLUMNS, _FEW_COLUMNS = 12, 6
_COLUMN_LEAD = 1.5
_FEWEST_ROWS_FOR_TREES = 200
_MOST_TWINS = 12_000
_TREES: dict[str, Any] = {"num_leaves": 16, "learning_rate": 0.2, "min_data_in_leaf": 10}


@dataclass(frozen=True, eq=False)
class LearnedQ:
    """Q as a `scorer`, and each row's `held_out` Q (N, A).

    The model's own error recurs at each later step of an episode, where noise averages out. `doubt` is the systematic
    share of the held-out Bellman residuals times the number of those steps: above 1, that error is the larger one.
    """

    scorer: Scorer
    held_out: Floats
    doubt: float


@dataclass(frozen=True)
class FittedQ(Algorithm):
    """Each of `n_rounds` makes up to `n_backups` with the ridge, and then fits the trees anew."""

    n_rounds: Count = 4
    n_backups: Count = 8
    n_hinges: Count = 200

    needs = Need.TRANSITIONS
    takes_amounts = takes_elapsed = takes_weights = takes_context = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        problem, study = problem.studied(rng, _MOST_CELLS // len(space_of(problem.schema).anchors))
        confounding = Confounding.of(study, problem.schema, given(problem.transitions))
        weighted = replace(problem, transitions=confounding.weighted_log)
        return Fit(GreedyPolicy(self.iterate(weighted, study.folds, rng).scorer, None), in_reward_units=True)

    def iterate(self, problem: Problem, folds: Ints, rng: np.random.Generator) -> LearnedQ:
        """On a log whose weights undo its confounding."""
        schema, whole = problem.schema, given(problem.transitions)
        rows = sample_units(whole, _MOST_CELLS // len(space_of(schema).anchors), rng)
        log = whole.take(rows).shaped(problem.gamma)
        columns = _columns(schema, log, rng)
        model = _Model(
            schema, log, folds[rows], StateLayer.of(schema, log.states, columns, self.n_hinges, rng), columns, rng
        )
        episodes = Episodes(schema, log, problem.gamma)
        steps = schema.horizon.length if schema.horizon else self.n_backups
        decay = episodes.trace_decay
        bootstrapped = episodes.discounts * (1 - decay * log.continues())
        for number in problem.progress(range(self.n_rounds), "fitted Q-iteration"):
            for backup in range(min(steps, self.n_backups)):
                next_values = model.next_values().clip(*episodes.next_value_bounds)
                targets = episodes.sums_to_go(log.rewards + bootstrapped * next_values, decay)
                # The first targets are the rewards alone, which may have little in common with values.
                model.fit_ridge(targets, retune=backup == (0 if number else min(steps - 1, 2)) or not model.is_tuned)
            model.fit_trees(targets)
        scorer, by_fold = model.scorers()
        held_out = CrossFit(by_fold, np.minimum(folds, len(by_fold) - 1)).held_out(
            lambda own, held: in_batches(own, schema, whole.states[held])
        )
        residuals = log.rewards + episodes.discounts * model.next_values() - held_out[rows, log.actions]
        return LearnedQ(scorer, held_out, model.systematic_share(residuals) * (episodes.n_decisions - 1))


def _columns(schema: Schema, log: Transitions, rng: np.random.Generator) -> list[int]:
    """The step, and then the columns that matter."""
    columns = [] if schema.step_column is None else [schema.step_column]
    columns += relevant_columns(log, _MOST_COLUMNS, rng, _COLUMN_LEAD).tolist()
    if len(schema.columns) <= _FEW_COLUMNS:
        columns += range(len(schema.columns))
    return list(dict.fromkeys(columns))


class _Model:
    """Q as a ridge plus trees, for each fold, with its values in the next states of the fold's own rows."""

    def __init__(
        self,
        schema: Schema,
        log: Transitions,
        folds: Ints,
        layer: StateLayer,
        columns: Sequence[int],
        rng: np.random.Generator,
    ) -> None:
        self._schema, self._log, self._folds, self._layer, self._columns = schema, log, folds, layer, list(columns)
        masses = log.weights_or_ones()
        self._masses = masses * masses.sum() / (masses @ masses)  # in effective rows
        self._rows = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        space = space_of(schema)
        # What is not linear in the action's basis is computed at a few anchors, and interpolated.
        self._mixing, self._codes = space.interpolation(3), space.codes
        self._anchors = space.anchors
        self._here, there = in_parallel(layer, [log.states, log.next_states])
        self._afterstates = Afterstates.fit(layer, self._here, there, log, self._masses, folds, rng)
        self._pairs = np.vstack(in_parallel(self._logged_pairs, self._rows))[np.argsort(np.concatenate(self._rows))]
        self._next_features = in_parallel(self._with_pairs, [there[rows] for rows in self._rows])
        ends = [layer.layer.n_linear, layer.n_plain]
        del there  # a long log's features are the largest thing that a fit holds
        self._ridge = ActionRidge(self._here, ends, self._pairs, log.actions, space.basis, self._masses, folds)
        self._is_open = np.bincount(log.actions, minlength=schema.n_actions) > 0
        if log.next_allowed is not None:
            offered = log.next_allowed & self._is_open
            self._is_open = np.where(offered.any(axis=1, keepdims=True), offered, self._is_open)
        self._by_ridge = np.zeros((len(log), schema.n_actions))
        self._by_trees: Floats = np.zeros_like(self._by_ridge)
        self._trees: list[Scorer] = []
        self.is_tuned = False

    def _with_pairs(self, units: Floats) -> tuple[Floats, Floats]:
        return units, self._pairs_of(units)

    def _logged_pairs(self, rows: Ints) -> Floats:
        mixing = self._mixing[self._log.actions[rows]].astype(np.float32)
        return np.einsum("nap,na->np", self._pairs_of(self._here[rows]), mixing)

    def _pairs_of(self, units: Floats) -> Floats:
        return (
            self._afterstates(units)
            if self._afterstates and len(units)
            else np.zeros(
                (len(units), len(self._anchors), len(self._afterstates.hinges.offsets) if self._afterstates else 0)
            )
        )

    def _everywhere(self, at_anchors: Scorer) -> Scorer:
        return mapped(at_anchors, self._mixing.T)

    def next_values(self) -> Floats:
        """max Q(s′, ·) (N,), among the actions that are on offer and that the log has taken."""
        return among_allowed(self._by_ridge + self._by_trees, self._is_open).max(axis=1)

    def systematic_share(self, residuals: Floats) -> float:
        """The most that it may be, of the rows' `residuals` (N,), by their twins in the columns that Q reads."""
        rows = sample_units(self._log, _MOST_TWINS, np.random.default_rng(0))
        places = np.column_stack([self._here[rows, : self._layer.layer.n_linear], np.zeros(len(rows))])
        classes = space_of(self._schema).outline.classes[self._log.actions[rows]]
        units = self._log.unit_numbers()
        units = units if units.any() else self._folds  # a lone unit's folds are its stretches
        return Twins.within(classes, places, units[rows]).most_systematic_share(residuals[rows])

    def fit_ridge(self, targets: Floats, retune: bool) -> None:
        if retune:
            self._ridge.tune(targets)
            self.is_tuned = True
        self._fitted: Coefficients = self._ridge.fit(targets)
        slopes, of_pairs = self._fitted.slopes.astype(np.float32), self._fitted.of_pairs.astype(np.float32)

        def update(fold: int) -> None:
            units, pairs = self._next_features[fold]
            by_pairs = pairs.reshape(len(units) * len(self._anchors), pairs.shape[2]) @ of_pairs[fold]
            by_pairs = by_pairs.reshape(len(units), len(self._anchors)) @ self._mixing.T
            self._by_ridge[self._rows[fold]] = units @ slopes[fold] + by_pairs + self._fitted.offsets[fold]

        in_parallel(update, range(len(self._rows)))

    def fit_trees(self, targets: Floats) -> None:
        """To what the ridge leaves of the `targets` in rows that it has not seen, with the action as a category."""
        log, fitted = self._log, self._fitted
        if len(log) < _FEWEST_ROWS_FOR_TREES or not (self._columns and self._folds.any() and all(map(len, self._rows))):
            return

        def by_ridge(fold: int, rows: Ints) -> Floats:
            q = self._here[rows] @ fitted.slopes[fold].astype(np.float32) + fitted.offsets[fold]
            by_pairs = self._pairs[rows] @ fitted.of_pairs[fold].astype(np.float32)
            return q[np.arange(len(rows)), log.actions[rows]] + by_pairs

        residuals = targets - CrossFit(range(len(self._rows)), self._folds).held_out(by_ridge)
        narrow = Schema(tuple(self._schema.columns[i] for i in self._columns), self._schema.actions)
        codes = self._codes
        inputs = np.hstack([narrow.inputs(log.states[:, self._columns]), codes[log.actions]])
        forests = regress_by_folds(inputs, residuals, self._folds, self._masses, **_TREES)
        self._trees = [
            self._everywhere(ColumnScores(np.array(self._columns), BoostedScores(narrow, forest, codes[self._anchors])))
            for forest in forests
        ]
        self._by_trees = CrossFit(self._trees, self._folds).held_out(lambda trees, rows: trees(log.next_states[rows]))

    def scorers(self) -> tuple[Scorer, list[Scorer]]:
        """The mean of the folds' Q, and each one's own."""
        fitted, n_folds = self._fitted, len(self._rows)
        shares = [np.full(n_folds, 1 / n_folds), *np.eye(n_folds)]
        scorers: list[Scorer] = []
        for own in shares:
            slopes, offsets = np.tensordot(own, fitted.slopes, axes=1), own @ fitted.offsets
            first = self._layer.layer
            parts: list[Scorer] = [NetworkScores(self._layer.ramps, (first.weights, slopes), (first.offsets, offsets))]
            if not len(slopes):
                parts = [ConstantScores(offsets)]
            if self._afterstates:
                parts.append(self._everywhere(self._afterstates.scorer(own @ fitted.of_pairs)))
            if self._trees:
                parts.append(mean_of([trees for trees, share in zip(self._trees, own, strict=True) if share]))
            scorers.append(SummedScores(tuple(parts), np.ones(len(parts))))
        return scorers[0], scorers[1:]
