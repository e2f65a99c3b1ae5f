"""Which states of a log count as one node: equal ones where states recur, else the leaves of regression trees."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from rled.arrays import Bools, Floats, Ints
from rled.data.index import hash_rows
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.evaluation.chains import NOWHERE, Chain
from rled.evaluation.rehearsal import Rehearsal
from rled.streams import draw_seed

_ROWS_A_LEAF = (6, 24, 96)
_MOST_LEAVES = 512
_MOST_ROWS = 30_000
_REFINEMENTS = 4
_THIN_SHARE = 0.03
_THIN_LEAF = 10
_DRIFT_SCALE = 10.0  # standard deviations; set on control tasks, with other seeds than the calibration's


@dataclass(frozen=True, eq=False)
class Choices:
    """What a policy would do in each row's state, and in its next state; and how it fares in a simulator."""

    actions: Ints
    next_actions: Ints
    rehearsal: Rehearsal | None = None


def chains_of(
    log: Transitions, choices: Choices | None, schema: Schema, gamma: float, rng: np.random.Generator
) -> list[Chain]:
    """One chain for recurring states, or several from fine to coarse. Without `choices`, of the logged behaviour."""
    follows = np.ones(len(log), dtype=bool) if choices is None else choices.actions == log.actions
    if schema.finite:
        return [Chain.of(*_exact_labels(log, choices), follows, log, gamma)]

    inputs, next_inputs = _ranked(schema.inputs(log.states), schema.inputs(log.next_states), rng)
    # Rows that chose the leaves would flatter them, so other rows are counted.
    shuffled = rng.permutation(np.flatnonzero(follows))
    shaping = shuffled[: min(len(shuffled) // 2, _MOST_ROWS)]
    if not len(shaping):
        return [Chain.of(*_exact_labels(log, choices), follows, log, gamma)]
    counts = follows.copy()
    counts[shaping] = False
    is_thin, next_is_thin = _thin_support(inputs, next_inputs, log, follows, rng)
    chains = []
    for rows_a_leaf in _ROWS_A_LEAF:
        leaves = min(len(shaping) // rows_a_leaf, _MOST_LEAVES * _ROWS_A_LEAF[0] // rows_a_leaf)
        tree = _value_tree(inputs[shaping], next_inputs[shaping], log.take(shaping), gamma, leaves, rng)
        labels = _leaves_with_rows(tree, np.vstack([inputs, next_inputs]), np.flatnonzero(counts & ~is_thin))
        labels[np.append(is_thin, next_is_thin)] = NOWHERE
        chains.append(Chain.of(labels[: len(log)], labels[len(log) :], counts, log, gamma))
    return chains


def drift_doubt(chain: Chain, log: Transitions, schema: Schema, starts: Ints) -> float:
    """From 0 to 1, how much of the value is in doubt because the policy steers out of the log's states.

    Pooling puts every arrival back among its node's rows. Summed over an episode, that displacement is the way
    that the policy would really have gone. It is measured in each numeric column, and in its distance from the mean.
    """
    if schema.finite:
        return 0.0
    leaving, reaching = chain.flows(starts)
    drifts = [0.0]
    for column, here, there in zip(schema.columns, log.states.T, log.next_states.T, strict=True):
        if column.categories is None and (spread := here.std()):
            here, there = (here - here.mean()) / spread, (there - here.mean()) / spread
            drifts += [leaving @ here - reaching @ there, leaving @ np.abs(here) - reaching @ np.abs(there)]
    return float(1 - np.exp(-np.abs(drifts).max() / _DRIFT_SCALE))


def _exact_labels(log: Transitions, choices: Choices | None) -> tuple[Ints, Ints]:
    hashes = np.append(hash_rows(log.states), hash_rows(log.next_states))
    if choices is not None:  # what is allowed may differ between visits, and the policy's action with it
        hashes = hash_rows(np.append(choices.actions, choices.next_actions)[:, None].astype(float), hashes)
    labels = np.unique(hashes, return_inverse=True)[1]
    return labels[: len(log)], labels[len(log) :]


def _ranked(inputs: Floats, next_inputs: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Inputs on one scale from 0 to 1, which also keeps large numbers apart in the trees' single precision."""
    sample = rng.permutation(len(inputs))[:_MOST_ROWS]
    ranks = np.empty((2, *inputs.shape), dtype=np.float32)
    for column in range(inputs.shape[1]):
        knots = np.unique(np.quantile([inputs[sample, column], next_inputs[sample, column]], np.linspace(0, 1, 257)))
        for side, values in enumerate((inputs, next_inputs)):
            ranks[side, :, column] = np.interp(values[:, column], knots, np.linspace(0, 1, len(knots)))
    return ranks[0], ranks[1]


def _value_tree(
    inputs: Floats, next_inputs: Floats, log: Transitions, gamma: float, n_leaves: int, rng: np.random.Generator
) -> DecisionTreeRegressor:
    """Fitted value iteration in which each step solves the leaves' chain exactly.

    The tree also predicts the next state, so that it tells apart what differs only some steps later.
    """
    tree = DecisionTreeRegressor(max_leaf_nodes=max(n_leaves, 2), min_samples_leaf=3, random_state=draw_seed(rng))
    geometry = (next_inputs - next_inputs.mean(axis=0)) / (np.sqrt(next_inputs.var(axis=0).sum()) or 1)
    targets = log.rewards
    for _ in range(_REFINEMENTS):
        tree.fit(inputs, np.column_stack([(targets - targets.mean()) / (targets.std() or 1), geometry]))
        chain = Chain.of(tree.apply(inputs), tree.apply(next_inputs), np.ones(len(log), dtype=bool), log, gamma)
        targets = log.rewards + gamma * chain.values(np.ones(len(log)), unknown=0)[chain.successors]
    return tree


def _leaves_with_rows(tree: DecisionTreeRegressor, inputs: Floats, counted: Ints) -> Ints:
    """The leaf of each row. One that by chance holds no `counted` row joins the next in the tree's order."""
    order = np.zeros(tree.tree_.node_count, dtype=np.int64)
    pending, position = [0], 0
    while pending:
        node = pending.pop()
        order[node], position = position, position + 1
        pending += [child for child in (tree.tree_.children_right[node], tree.tree_.children_left[node]) if child > 0]
    leaves = order[tree.apply(inputs)]
    filled = np.unique(leaves[counted])
    return np.searchsorted(filled, leaves).clip(max=len(filled) - 1)


def _thin_support(
    inputs: Floats, next_inputs: Floats, log: Transitions, follows: Bools, rng: np.random.Generator
) -> tuple[Bools, Bools]:
    """The states and next states in regions that the log reaches, but hardly ever leaves as the policy would."""
    reached = np.vstack([inputs[~follows], next_inputs[follows & ~log.terminated]])
    samples = [rows[rng.permutation(len(rows))[:_MOST_ROWS]] for rows in (reached, inputs[follows])]
    is_left = np.repeat([False, True], [len(sample) for sample in samples])
    tree = DecisionTreeClassifier(max_leaf_nodes=32, min_samples_leaf=_THIN_LEAF, random_state=draw_seed(rng))
    tree.fit(np.vstack(samples), is_left)
    leaves, n_nodes = tree.apply(np.vstack(samples)), tree.tree_.node_count
    is_thin = np.bincount(leaves, is_left, n_nodes) <= _THIN_SHARE * is_left.mean() * np.bincount(leaves, None, n_nodes)
    return is_thin[tree.apply(inputs)], is_thin[tree.apply(next_inputs)]
