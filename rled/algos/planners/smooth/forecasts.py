"""Ensembles that forecast what follows a decision: ridge regression for what is smooth, and trees for the rest."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from rled.algos.planners.smooth.ensemble_ridge import EnsembleRidge, design
from rled.algos.planners.smooth.halves import N_MEMBERS, READS
from rled.arrays import Floats, Ints
from rled.data.records import Decisions
from rled.data.sampling import sample_rows
from rled.features.hinges import Hinges
from rled.streams import draw_seed
from rled.trees.forest import Forest

_TREE_ROWS = 20_000  # of which a member reads half; the ridge reads every row
_REACH = 3.0  # how many of its own widths beyond the log's range a column may go


@dataclass(frozen=True, eq=False)
class Query:
    """N decisions as a `member` sees them: the ridge's `features`, the `expected` next states, the trees' `inputs`."""

    member: int
    states: Floats
    actions: Ints
    features: Floats
    expected: Floats
    inputs: Floats


@dataclass(frozen=True, eq=False)
class Moves:
    """Decisions after which the episode went on, with their `next_states` and their `blocks`."""

    rows: Decisions
    next_states: Floats
    blocks: Ints


class Drift:
    """The expected change of each number."""

    def __init__(self, hinges: Hinges, moves: Moves) -> None:
        self.hinges, self.schema = hinges, hinges.standardised.schema
        self.numeric = np.array([column.categories is None for column in self.schema.columns])
        changes = (moves.next_states - moves.rows.states) * self.numeric
        self.ridge = EnsembleRidge.fit(hinges, moves.rows, changes, moves.blocks)

    def query(self, member: int, states: Floats, actions: Ints) -> Query:
        """Trees also see the expected next state, on which rewards and endings often depend most simply."""
        features = design(self.hinges, states)
        expected = states + self.ridge.predict(member, features, actions)
        parts = self.hinges.standardised(states), self.hinges.standardised(expected)
        inputs = np.column_stack([*parts, actions[:, None] == np.arange(self.schema.n_actions)])
        return Query(member, states, actions, features, expected, inputs)


class Mean:
    """The expectation of one number, such as the reward: a blend of ridge and a tree, weighed on held-out rows."""

    def __init__(self, drift: Drift, rows: Decisions, targets: Floats, blocks: Ints, rng: np.random.Generator):
        self.lowest, self.highest = (float(targets.min()), float(targets.max())) if len(rows) else (0.0, 0.0)
        self.tree_share, self.explained = 0.0, 1.0
        if self.lowest == self.highest:
            return
        targets = (targets - self.lowest) / (self.highest - self.lowest)
        self._ridge = EnsembleRidge.fit(drift.hinges, rows, targets[:, None], blocks)
        self._trees: list[Forest] = []
        sample = sample_rows(len(rows), _TREE_ROWS, rng)
        rows, targets, held_out = rows.take(sample), targets[sample], np.zeros((2, len(sample)))
        for member, read in enumerate(READS[:, blocks[sample]]):
            query = drift.query(member, rows.states, rows.actions)
            grown_on = read | ~read.any()  # a few rows can all fall in the other half
            self._trees.append(grow(self._tree_inputs(query)[grown_on], targets[grown_on, None], rng))
            held_out += ~read * self._parts(query) / (N_MEMBERS / 2)
        errors, gaps = targets - held_out[0], held_out[1] - held_out[0]
        self.tree_share = float(np.clip(errors @ gaps / (gaps @ gaps or 1.0), 0, 1))
        self.explained = float(1 - np.mean((errors - self.tree_share * gaps) ** 2) / (targets.var() or 1.0))

    def __call__(self, query: Query) -> Floats:
        if self.lowest == self.highest:
            return np.full(len(query.actions), self.lowest)
        blend = np.array([1 - self.tree_share, self.tree_share]) @ self._parts(query)
        return self.lowest + (self.highest - self.lowest) * blend

    def _tree_inputs(self, query: Query) -> Floats:
        """With the ridge's forecast among its inputs, a tree can follow a boundary that is not along an axis."""
        return np.hstack([query.inputs, self._ridge.predict(query.member, query.features, query.actions).clip(0, 1)])

    def _parts(self, query: Query) -> Floats:
        inputs = self._tree_inputs(query)
        return np.stack([inputs[:, -1], self._trees[query.member].predict(inputs)[:, 0]])


@dataclass(frozen=True, eq=False)
class _Donors:
    """Logged rows in the order of the `tree`'s leaves, which give the first of their rows and their count.

    For each row, the drift's `errors`, and the new `categories` (NaN for a column that kept its own, or has none).
    """

    tree: Forest
    errors: Floats
    categories: Floats


class Noise:
    """Draws next states, by borrowing the drift's error and the changes of category from a similar logged row.

    That gives noise of the right size and shape, with columns that move together.
    """

    def __init__(self, drift: Drift, moves: Moves, rng: np.random.Generator) -> None:
        self._drift, self._members = drift, []
        if moves.rows:
            self._bounds = _bounds(moves.next_states)
            sample = sample_rows(len(moves.rows), _TREE_ROWS, rng)
            for member, read in enumerate(READS[:, moves.blocks[sample]]):
                own = sample[read | ~read.any()]
                self._members.append(self._sort(member, moves.rows.take(own), moves.next_states[own], rng))

    def __call__(self, query: Query, luck: Floats) -> Floats:
        """Next states (N, D). `luck` (N,), in [0, 1), picks the rows."""
        if not self._members:
            return query.states
        donors = self._members[query.member]
        first, count = donors.tree.predict(query.inputs).T
        picked = (first + luck * count).astype(int)
        numbers, categories = (query.expected + donors.errors[picked]).clip(*self._bounds), donors.categories[picked]
        return np.where(self._drift.numeric, numbers, np.where(np.isnan(categories), query.states, categories))

    def _sort(self, member: int, rows: Decisions, next_states: Floats, rng: np.random.Generator) -> _Donors:
        schema, numeric = self._drift.schema, self._drift.numeric
        query = self._drift.query(member, rows.states, rows.actions)
        errors, changed = (next_states - query.expected) * numeric, (next_states != rows.states) & ~numeric
        new_names = schema.inputs(next_states) * changed[:, schema.input_columns()]
        traits = np.column_stack([errors, np.abs(errors), new_names])
        spreads = traits.std(axis=0)
        varied = traits[:, spreads > 0] / spreads[spreads > 0] if spreads.any() else traits
        tree = grow(query.inputs, varied, rng)
        numbered = replace(tree, values=np.arange(len(tree.values), dtype=float)[:, None])
        leaves = numbered.predict(query.inputs.astype(np.float32))[:, 0].astype(int)  # as scikit-learn saw them
        counts, order = np.bincount(leaves), np.argsort(leaves, kind="stable")
        spans = np.column_stack([counts.cumsum() - counts, counts]).astype(float)
        return _Donors(replace(tree, values=spans), errors[order], np.where(changed, next_states, np.nan)[order])


def grow(inputs: Floats, targets: Floats, rng: np.random.Generator) -> Forest:
    """A tree that splits only where `targets` (N, O), of like spreads, differ by more than noise would make them.

    Under noise alone a split's gain is about χ² with O degrees of freedom; the bar is its tail over all splits tried.
    """
    count, n_outputs = targets.shape
    log_splits = np.log(inputs.size)
    chance_gain = n_outputs + 2 * np.sqrt(n_outputs * log_splits) + log_splits
    bar = targets.var(axis=0).mean() * chance_gain / (count * n_outputs)
    model = DecisionTreeRegressor(min_samples_leaf=3, min_impurity_decrease=bar, random_state=draw_seed(rng))
    return Forest.from_sklearn(model.fit(inputs, targets))


def _bounds(states: Floats) -> tuple[Floats, Floats]:
    """Limits for each column. An extreme that the log reaches again and again is a wall, such as an empty stock."""
    lowest, highest = states.min(axis=0), states.max(axis=0)
    reach = _REACH * (highest - lowest)
    is_open = [(states == extreme).sum(axis=0) <= 2 for extreme in (lowest, highest)]
    return lowest - reach * is_open[0], highest + reach * is_open[1]
