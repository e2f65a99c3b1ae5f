"""A simulator learned from the log: an ensemble that steps states forward and says where it is guessing."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.tree import DecisionTreeRegressor

from rled.algos.base import Problem
from rled.algos.guided.action_ridge import Moments, choose_penalties, fit_weights
from rled.arrays import Bools, Floats, Ints
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.policies.hinges import Hinges
from rled.streams import draw_seed
from rled.trees.forest import Forest

N_MEMBERS = 8
_N_HINGES = 128
_CHUNK_ROWS = 20_000
_TREE_ROWS = 10_000
_KNOWN_QUANTILE = 0.99
_REACH = 3.0  # how many of its own widths beyond the log's range a column may go
_LINEAR_DISCOUNT = 1e-3  # linear terms extrapolate well, so they pay this share of a hinge's penalty
# Rows of a Hadamard matrix and their complements: each member reads four of the log's eight blocks.
_HALVES = np.array(
    [[bin(row & block).count("1") % 2 == side for block in range(8)] for row in (1, 2, 4, 7) for side in (0, 1)]
)


@dataclass(frozen=True, eq=False)
class Step:
    """What follows N decisions. `doubts` run from 0, where the log has many like it, towards 1."""

    next_states: Floats
    rewards: Floats
    survivals: Floats
    doubts: Floats


@dataclass(frozen=True, eq=False)
class _Encoding:
    """Features φ(s) of a state, and the outputs of a transition: its reward and each number's change, standardised."""

    hinges: Hinges
    numeric: Bools
    means: Floats
    scales: Floats

    @classmethod
    def of(cls, schema: Schema, log: Transitions, rng: np.random.Generator) -> "_Encoding":
        numeric = np.array([column.categories is None for column in schema.columns])
        hinges = Hinges.of(schema, log.states, min(_N_HINGES, len(log) // 4), rng)
        raw = cls(hinges, numeric, np.zeros(1), np.ones(1)).outputs(log)
        return cls(hinges, numeric, raw.mean(axis=0), np.where(np.ptp(raw, axis=0) > 0, raw.std(axis=0), 1.0))

    def features(self, states: Floats) -> Floats:
        return np.column_stack([np.ones(len(states)), self.hinges(states)])

    def outputs(self, log: Transitions) -> Floats:
        changes = (log.next_states - log.states)[:, self.numeric]
        return (np.column_stack([log.rewards, changes]) - self.means) / self.scales

    def penalty_shape(self) -> Floats:
        n_inputs, n_hinges = self.hinges.directions.shape
        return np.repeat([_LINEAR_DISCOUNT, 1.0], [1 + n_inputs, n_hinges])


@dataclass(frozen=True, eq=False)
class _Member:
    """Ridge `weights` (A, K, O) for the smooth part, and a tree whose leaves hold logged rows, for all the rest.

    A step borrows the errors and the changes of category of a random row in its leaf. That gives noise of the
    right size and shape, with columns that move together. Rewards and endings are the leaf's means.
    """

    weights: Floats
    tree: Forest
    leaf_starts: Ints
    leaf_errors: Floats
    leaf_survivals: Floats
    errors: Floats
    categories: Floats


class Simulator:
    """N_MEMBERS models, each fitted on half of the log, so that their spread is about the error of their mean."""

    def __init__(self, problem: Problem, log: Transitions, rng: np.random.Generator) -> None:
        self.schema = problem.schema
        blocks = _deal_blocks(log, rng)
        sample = log.take(_sample(np.arange(len(log)), 5 * _TREE_ROWS, rng))
        self._encoding = _Encoding.of(self.schema, sample, rng)
        halves = self._moments(problem, log, blocks)
        shape = self._encoding.penalty_shape()
        penalties = choose_penalties((halves[0], halves[1]), shape)
        self._members = []
        for member in problem.progress(range(N_MEMBERS), "fitting the model"):
            rows = log.take(_sample(np.flatnonzero(_HALVES[member, blocks]), _TREE_ROWS, rng))
            self._members.append(self._fit_member(fit_weights(halves[member], penalties, shape), rows, rng))

        self._whiteners = _whiteners(halves[0].grams + halves[1].grams)
        leverages = self._leverages(self._encoding.features(sample.states), sample.actions)
        self._known_leverage = np.quantile(leverages / (1 - leverages), _KNOWN_QUANTILE)  # each row left out
        self._offers = _fit_offers(self.schema, sample, rng)
        self._bounds = _bounds(log)
        self.reward_range = float(log.rewards.min()), float(log.rewards.max())

    def allowed(self, states: Floats) -> Bools:
        """The actions (N, A) that the log suggests are on offer."""
        if self._offers is None:
            return np.ones((len(states), self.schema.n_actions), dtype=bool)
        shares = self._offers.predict(self.schema.inputs(states))
        return shares >= shares.max(axis=1, keepdims=True) / 2

    def step(self, states: Floats, actions: Ints, luck: Floats) -> Step:
        """The members take N_MEMBERS equal runs of the rows in turn. `luck` (N,), in [0, 1), picks the noise."""
        features = self._encoding.features(states)
        runs = zip(*(np.split(part, N_MEMBERS) for part in (states, features, actions, luck)), strict=True)
        steps = [self._step_member(member, *run) for member, run in zip(self._members, runs, strict=True)]
        next_states, rewards, survivals = (np.concatenate(part) for part in zip(*steps, strict=True))
        doubts = 1 - self._known_leverage / np.maximum(self._leverages(features, actions), self._known_leverage)
        return Step(next_states.clip(*self._bounds), rewards.clip(*self.reward_range), survivals, doubts)

    def cautious(self, step: Step) -> Floats:
        """Rewards that sink to the lowest on record as doubt grows.

        If all logged rewards are one positive number, all that can go wrong is an ending, so they sink to zero.
        """
        lowest, highest = self.reward_range
        floor = lowest if lowest < highest else min(lowest, 0.0)
        return step.rewards + step.doubts * (floor - step.rewards)

    def hopeful(self, step: Step) -> Floats:
        """Rewards that rise to the highest on record as doubt grows."""
        lowest, highest = self.reward_range
        return step.rewards + step.doubts * (2 * highest - lowest - step.rewards)

    def _step_member(
        self, member: _Member, states: Floats, features: Floats, actions: Ints, luck: Floats
    ) -> tuple[Floats, Floats, Floats]:
        encoding = self._encoding
        smooth = _predict(member.weights, features, actions)
        leaves = member.tree.predict(self._tree_inputs(states, actions, smooth))[:, 0].astype(int)
        first, end = member.leaf_starts[leaves], member.leaf_starts[leaves + 1]
        donors = first + (luck * (end - first)).astype(int)
        errors = member.errors[donors]
        errors[:, 0] = member.leaf_errors[leaves]
        outputs = (smooth + errors) * encoding.scales + encoding.means
        next_states, categories = states.copy(), member.categories[donors]
        next_states[:, encoding.numeric] += outputs[:, 1:]
        next_states[:, ~encoding.numeric] = np.where(np.isnan(categories), states[:, ~encoding.numeric], categories)
        return next_states, outputs[:, 0], member.leaf_survivals[leaves]

    def _moments(self, problem: Problem, log: Transitions, blocks: Ints) -> list[Moments]:
        """Each member's sums, from one pass over the whole log."""
        size, n_outputs = len(self._encoding.penalty_shape()), len(self._encoding.means)
        sums = np.zeros((N_MEMBERS, self.schema.n_actions, size, size + n_outputs))
        cells = log.actions * N_MEMBERS + blocks
        order = np.argsort(cells, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)
        for run in problem.progress(runs, "reading the log"):
            for start in range(0, len(run), _CHUNK_ROWS):
                rows = log.take(run[start : start + _CHUNK_ROWS])
                features = self._encoding.features(rows.states)
                moments = np.hstack([features.T @ features, features.T @ self._encoding.outputs(rows)])
                sums[_HALVES[:, blocks[run[0]]], rows.actions[0]] += moments
        return [Moments(member[:, :, :size], member[:, :, size:]) for member in sums]

    def _fit_member(self, weights: Floats, rows: Transitions, rng: np.random.Generator) -> _Member:
        encoding = self._encoding
        smooth = _predict(weights, encoding.features(rows.states), rows.actions)
        errors = encoding.outputs(rows) - smooth
        inputs = self._tree_inputs(rows.states, rows.actions, smooth)
        is_name = ~encoding.numeric[self.schema.input_columns()]
        names = self.schema.inputs(rows.next_states)[:, is_name]
        changed = (rows.next_states != rows.states)[:, ~encoding.numeric]
        targets = np.column_stack([errors, np.abs(errors[:, 1:]), rows.terminated, names, changed])
        tree = _grow(inputs, (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 0.05), rng)
        tree = replace(tree, values=np.arange(len(tree.values), dtype=float)[:, None])
        leaves = tree.predict(inputs.astype(np.float32))[:, 0].astype(int)
        sizes, order = np.bincount(leaves), np.argsort(leaves, kind="stable")
        return _Member(
            weights,
            tree,
            np.append(0, sizes.cumsum()),
            np.bincount(leaves, errors[:, 0]) / sizes,
            np.bincount(leaves, ~rows.terminated) / sizes,
            errors[order],
            np.where(changed, rows.next_states[:, ~encoding.numeric], np.nan)[order],
        )

    def _tree_inputs(self, states: Floats, actions: Ints, smooth: Floats) -> Floats:
        """The state, the action and the expected next state, on which an ending usually depends."""
        encoding = self._encoding
        expected = states.copy()
        expected[:, encoding.numeric] += (smooth * encoding.scales + encoding.means)[:, 1:]
        standardised = encoding.hinges.standardised
        return np.column_stack([standardised(states), standardised(expected), np.eye(self.schema.n_actions)[actions]])

    def _leverages(self, features: Floats, actions: Ints) -> Floats:
        """φᵀ(ΦᵀΦ + I)⁻¹φ over the logged rows with the same action: about one over the number of similar rows."""
        leverages, narrow = np.empty(len(actions)), features.astype(np.float32)
        for action in np.unique(actions):
            whitened = narrow[actions == action] @ self._whiteners[action]
            leverages[actions == action] = np.einsum("ij,ij->i", whitened, whitened)
        return leverages


def _predict(weights: Floats, features: Floats, actions: Ints) -> Floats:
    return (features @ weights)[actions, np.arange(len(actions))]


def _whiteners(grams: Floats) -> list[Floats]:
    identity = np.eye(grams.shape[1])
    return [
        solve_triangular(np.linalg.cholesky(gram + identity), identity, lower=True).T.astype(np.float32)
        for gram in grams
    ]


def _deal_blocks(log: Transitions, rng: np.random.Generator) -> Ints:
    """Each row's block, of N_MEMBERS. Given its state, a row's outcome is independent of its neighbours'."""
    return rng.permutation(len(log)) % N_MEMBERS


def _sample(rows: Ints, limit: int, rng: np.random.Generator) -> Ints:
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))


def _grow(inputs: Floats, targets: Floats, rng: np.random.Generator) -> Forest:
    """A tree that splits only where standardised `targets` (N, O) differ by more than noise would make them."""
    count, n_outputs = targets.shape
    tests = np.log(inputs.size)
    chance_gain = n_outputs + 2 * np.sqrt(n_outputs * tests) + tests
    model = DecisionTreeRegressor(
        min_samples_leaf=5, min_impurity_decrease=chance_gain / (count * n_outputs), random_state=draw_seed(rng)
    )
    return Forest.from_sklearn(model.fit(inputs, targets))


def _fit_offers(schema: Schema, log: Transitions, rng: np.random.Generator) -> Forest | None:
    if log.allowed is None:
        return None
    model = DecisionTreeRegressor(min_samples_leaf=3, max_leaf_nodes=256, random_state=draw_seed(rng))
    return Forest.from_sklearn(model.fit(schema.inputs(log.states), log.allowed))


def _bounds(log: Transitions) -> tuple[Floats, Floats]:
    """Limits for each column. An extreme that the log reaches again and again is a wall, such as an empty stock."""
    states = log.next_states
    lowest, highest = states.min(axis=0), states.max(axis=0)
    reach = _REACH * (highest - lowest)
    walls = [(states == extreme).sum(axis=0) > 2 for extreme in (lowest, highest)]
    return lowest - reach * ~walls[0], highest + reach * ~walls[1]
