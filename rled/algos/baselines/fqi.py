"""Fitted Q-iteration on extremely randomised trees (Ernst, Geurts and Wehenkel, 2005)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor

from rled.algos.base import Algorithm, Fit, Need, Problem, given
from rled.arrays import Floats, Ints, among_allowed
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import ForestScores
from rled.settings import Count
from rled.streams import draw_seed
from rled.trees.forest import Forest
from rled.trees.precision import Rescaling

_MAX_LEAVES = 2000


@dataclass(frozen=True)
class FQI(Algorithm):
    """Q(·, a) is a forest's regression of r + γ·max Q(s′, ·) on the rows with the action a.

    Growing trees costs far more than refreshing their leaves. So each of `n_rounds` grows them once, on the
    current targets, and then makes `n_sweeps` backups through their fixed leaves. An action that the log never
    takes is never preferred.
    """

    n_trees: Count = 20
    min_leaf: Count = 2
    n_rounds: Count = 10
    n_sweeps: Count = 10
    max_rows: Count = 100_000

    needs = Need.TRANSITIONS
    groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        schema, log = problem.schema, given(problem.transitions)
        if len(log) > self.max_rows:
            log = log.take(np.sort(rng.choice(len(log), self.max_rows, replace=False)))
        rescaling = Rescaling.of(schema.inputs(log.states))
        inputs, next_inputs = (rescaling(schema.inputs(states)) for states in (log.states, log.next_states))
        rows = {action: np.flatnonzero(log.actions == action) for action in np.unique(log.actions)}
        closed = np.zeros((len(log), len(rows)), bool) if log.next_allowed is None else ~log.next_allowed[:, list(rows)]
        closed[closed.all(axis=1)] = False  # the log says nothing of what is on offer, so any action stands in
        unit = float(np.ptp(log.rewards) or abs(log.rewards[0]) or 1)  # scikit-learn does not split tiny targets
        targets, discounts = log.rewards, problem.gamma * ~log.terminated

        for _ in problem.progress(range(self.n_rounds), "fitted Q-iteration"):
            scaled = (targets - targets.mean()) / unit
            forests = [self._grow(inputs, scaled, taken, next_inputs, rng) for taken in rows.values()]
            for _ in range(self.n_sweeps):
                next_q = np.column_stack([forest.at_next_states(targets) for forest in forests])
                previous, targets = targets, log.rewards + discounts * among_allowed(next_q, ~closed).max(axis=1)

        # Every action starts from a floor below all targets, and a logged action's forest lifts it from there.
        floor, one_hot = targets.min() - unit, np.eye(schema.n_actions)
        parts = [forest.predicting(targets - floor, one_hot[a]) for a, forest in zip(rows, forests, strict=True)]
        total = Forest.weighted_sum([*parts, _constant(np.full(schema.n_actions, floor))], [1.0] * (len(parts) + 1))
        diagnostics = {"log_rows_used": len(log), "last_change_in_q": float(np.abs(targets - previous).max())}
        return Fit(
            GreedyPolicy(ForestScores(schema, rescaling.undone(total)), draw_seed(rng)),
            diagnostics,
            in_reward_units=True,
        )

    def _grow(
        self, inputs: Floats, targets: Floats, rows: Ints, next_inputs: Floats, rng: np.random.Generator
    ) -> "_Averager":
        min_leaf = max(self.min_leaf, len(rows) // _MAX_LEAVES)
        model = ExtraTreesRegressor(self.n_trees, min_samples_leaf=min_leaf, random_state=draw_seed(rng))
        model.fit(inputs[rows], targets[rows])
        members = _leaves(model, inputs[rows]).T.tocsr()
        means = sparse.diags_array(1 / members.sum(axis=1)) @ members
        return _Averager(Forest.from_sklearn(model), rows, means, _leaves(model, next_inputs))


@dataclass(frozen=True, eq=False)
class _Averager:
    """Trees with L leaves in all, the `means` (L, n) over their n `rows`, and the leaves `reached` (N, L) by s′."""

    forest: Forest
    rows: Ints
    means: sparse.csr_array
    reached: sparse.csr_array

    def at_next_states(self, targets: Floats) -> Floats:
        return self.reached @ self._leaf_values(targets)

    def predicting(self, targets: Floats, outputs: Floats) -> Forest:
        return replace(self.forest, values=np.outer(self._leaf_values(targets), outputs))

    def _leaf_values(self, targets: Floats) -> Floats:
        return self.means @ targets[self.rows] / len(self.forest.roots)


def _leaves(model: ExtraTreesRegressor, inputs: Floats) -> sparse.csr_array:
    """Indicators (N, L) of the leaves that each row reaches, numbered as in `Forest.from_sklearn`."""
    columns, n_leaves, narrow = [], 0, inputs.astype(np.float32)
    for estimator in model.estimators_:
        tree = Forest.from_sklearn(estimator)
        numbered = replace(tree, values=np.arange(len(tree.values), dtype=float)[:, None])
        columns.append(n_leaves + numbered.predict(narrow)[:, 0].astype(np.int32))
        n_leaves += len(tree.values)
    leaves = np.column_stack(columns).ravel()
    starts = np.arange(len(inputs) + 1) * len(columns)
    return sparse.csr_array((np.ones(len(leaves)), leaves, starts), (len(inputs), n_leaves))


def _constant(values: Floats) -> Forest:
    return Forest(np.array([-1], np.int32), np.zeros(1), np.zeros(1, np.int32), values[None], np.zeros(1, np.int64))
