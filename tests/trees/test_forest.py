from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

from rled.trees.forest import Forest

RNG = np.random.default_rng(0)
ROWS, QUERIES = (RNG.normal(size=(n, 3)).astype(np.float32).astype(float) for n in (200, 700))


def regressor(max_depth, targets=ROWS[:, :2] ** 2):
    return DecisionTreeRegressor(max_depth=max_depth, random_state=0).fit(ROWS, targets)


def test_a_converted_forest_predicts_as_scikit_learn_does():
    model = RandomForestClassifier(5, random_state=0).fit(ROWS, ROWS.argmax(axis=1))
    np.testing.assert_allclose(Forest.from_sklearn(model).predict(QUERIES), model.predict_proba(QUERIES))


def test_a_weighted_sum_of_sums_adds_their_predictions():
    models = [regressor(None), regressor(2), regressor(1, np.ones((200, 2)))]
    full, shallow, leaf = map(Forest.from_sklearn, models)
    forest = Forest.weighted_sum([leaf, Forest.weighted_sum([full, shallow], [2.0, -1.0])], [3.0, 0.5])
    forest.check(3)
    expected = sum(weight * model.predict(QUERIES) for weight, model in zip([1, -0.5, 3], models, strict=True))
    np.testing.assert_allclose(forest.predict(QUERIES), expected)


@pytest.mark.parametrize("n_actions", [1, 3, 300])
def test_the_action_is_the_last_input(n_actions):
    model = regressor(None, ROWS.sum(axis=1))
    states = QUERIES[:100, :2]
    expected = [model.predict(np.column_stack([states, np.full(100, action)])) for action in range(n_actions)]
    np.testing.assert_array_equal(Forest.from_sklearn(model).predict_actions(states, n_actions).T, expected)


def test_no_rows_give_no_predictions():
    assert Forest.from_sklearn(regressor(2)).predict_actions(np.empty((0, 2)), 4).shape == (0, 4)


@pytest.mark.parametrize(
    ("name", "position", "value"),
    [
        ("children", 0, 0),
        ("children", 0, 6),
        ("children", -1, 4),
        ("children", -1, -1),
        ("features", 0, 3),
        ("features", 0, -2),
        ("roots", 0, 7),
    ],
)
def test_a_node_that_points_nowhere_is_refused(name, position, value):
    forest = Forest.from_sklearn(regressor(2))
    forest.check(3)
    damaged = getattr(forest, name).copy()
    damaged[position] = value
    with pytest.raises(ValueError, match="points nowhere"):
        replace(forest, **{name: damaged}).check(3)
