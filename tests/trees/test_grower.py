"""The compiled trees against scikit-learn's, and against their own node arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from rled.errors import RledError
from rled.trees.forest import LEAF
from rled.trees.learners import CompiledTrees, SklearnTrees

SEEDS = st.integers(0, 10_000)


def grid_inputs(rows, n_actions):
    return np.column_stack([rows.repeat(n_actions, axis=0), np.tile(np.arange(n_actions), len(rows))])


def one_label_each(rng, n_cells, share=1.0):
    return np.eye(2)[rng.integers(2, size=n_cells)] * (rng.random(n_cells) * (rng.random(n_cells) < share))[:, None]


def impurities(inputs, weights):
    """Half the weighted Gini impurity of every cut, by brute force, best first."""
    found = []
    for column in inputs.T:
        for value in np.unique(column)[:-1]:
            sides = weights[column <= value].sum(axis=0), weights[column > value].sum(axis=0)
            found.append(sum(side.prod() / side.sum() for side in sides))
    return sorted(found)


def count_equal_splits(tree, reference, inputs, weights, node=0, twin=0):
    """Walk both trees down as far as no split ties, and require the same nodes."""
    if tree.features[node] == LEAF:
        # Rounding makes scikit-learn split some pure nodes further, to no effect.
        assert reference.children_left[twin] < 0 or not weights.sum(axis=0).all()
        assert tree.values[tree.children[node], 0] == 2 * reference.value[twin].argmax() - 1
        return 0
    best, second = [*impurities(inputs, weights), np.inf][:2]
    if second - best < 1e-9:
        return 0
    assert (tree.features[node], tree.thresholds[node]) == (reference.feature[twin], reference.threshold[twin])
    left = inputs[:, tree.features[node]] <= tree.thresholds[node]
    sides = [(left, 0, reference.children_left[twin]), (~left, 1, reference.children_right[twin])]
    return 1 + sum(
        count_equal_splits(tree, reference, inputs[rows], weights[rows], tree.children[node] + side, child)
        for rows, side, child in sides
    )


@pytest.mark.parametrize("max_depth", [None, 1, 4])
def test_the_tree_is_scikit_learns_wherever_no_split_ties(max_depth):
    n_equal = n_splits = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        rows = np.unique(rng.integers(-4, 4, size=(60, 3)) / 4, axis=0)
        inputs, weights = grid_inputs(rows, 3), one_label_each(rng, 3 * len(rows), share=0.8)
        tree, _ = CompiledTrees(rows, 3, max_depth).fit(weights, seed)
        inputs, weights = inputs[weights.any(axis=1)], weights[weights.any(axis=1)]
        reference = DecisionTreeClassifier(max_depth=max_depth, random_state=0)
        reference.fit(inputs, weights.argmax(axis=1), sample_weight=weights.sum(axis=1))
        n_equal += count_equal_splits(tree, reference.tree_, inputs, weights)
        n_splits += (tree.features != LEAF).sum()
    assert n_equal > 0.4 * n_splits


@given(SEEDS, st.integers(1, 3))
def test_both_learners_agree_on_cells_that_carry_both_labels(seed, max_depth):
    rng = np.random.default_rng(seed)
    rows = np.indices((5, 5)).reshape(2, -1).T.astype(float)
    weights = rng.random((100, 2))
    ours, theirs = (learner(rows, 4, max_depth).fit(weights, seed)[1] for learner in (CompiledTrees, SklearnTrees))
    np.testing.assert_array_equal(ours, theirs)


@given(SEEDS, st.sampled_from([1e-200, 1.0, 1e200]))
def test_a_full_tree_gives_each_cell_its_heavier_label_at_any_scale(seed, scale):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(50, 2))
    weights = rng.random((150, 2)) * (rng.random((150, 2)) < 0.6) * scale
    _, outputs = CompiledTrees(rows, 3, None).fit(weights, seed)
    seen = weights.any(axis=1)
    np.testing.assert_array_equal(outputs[seen], np.sign(weights[seen, 1] - weights[seen, 0]))


@given(SEEDS, st.sampled_from([1, 7, 900]), st.sampled_from([None, 1, 5]), st.sampled_from([0.02, 0.5, 1.0]))
def test_the_outputs_are_the_trees_predictions_also_on_cells_without_weight(seed, n_rows, max_depth, share):
    rng = np.random.default_rng(seed)
    neighbours = 1 + rng.integers(3, size=n_rows) * np.finfo(float).eps
    extremes = rng.choice([-1.7e308, 1.6e308, 1.7e308], size=n_rows)
    rows = np.column_stack([rng.normal(size=n_rows), rng.integers(5, size=n_rows), neighbours, extremes])
    tree, outputs = CompiledTrees(rows, 2, max_depth).fit(one_label_each(rng, 2 * n_rows, share), seed)
    tree.check(5)
    np.testing.assert_array_equal(outputs, tree.predict_actions(rows, 2).ravel())
    assert max_depth is None or len(tree.features) < 2 ** (max_depth + 1)


@pytest.mark.parametrize("learner", [CompiledTrees, SklearnTrees])
def test_no_weight_gives_one_negative_leaf(learner):
    tree, outputs = learner(np.eye(3), 2, None).fit(np.zeros((6, 2)), 0)
    assert tree.features.tolist() == [LEAF]
    assert outputs.tolist() == [-1] * 6


@pytest.mark.parametrize("weight", [np.nan, np.inf, 1e308])
def test_weights_without_a_finite_sum_are_refused(weight):
    with pytest.raises(RledError, match="overflow"):
        CompiledTrees(np.eye(2), 1, None).fit(np.array([[weight, 1.0], [1.0, weight]]), 0)


def test_a_tie_between_inputs_goes_by_the_seed_and_favours_none():
    learner = CompiledTrees(np.array([[0.0, 0.0], [1.0, 1.0]]), 2, None)
    weights = np.array([[1.0, 0], [0, 0], [0, 0], [0, 1.0]])
    chosen = [learner.fit(weights, seed)[0].features[0] for seed in range(300)]
    assert np.bincount(chosen, minlength=3).min() > 80
    assert chosen[:20] == [learner.fit(weights, seed)[0].features[0] for seed in range(20)]


def test_a_tree_as_deep_as_it_has_rows_fits_the_growers_stack():
    rows = np.arange(200.0)[:, None]
    labels = np.arange(200) % 2
    _, outputs = CompiledTrees(rows, 1, 10**30).fit(np.eye(2)[labels], 0)
    np.testing.assert_array_equal(outputs, 2 * labels - 1)
