import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from rled.algos.base import Problem
from rled.algos.baselines.clone import Clone
from rled.nuisance.cloners import fit_forest, fit_logistic
from rled.plugin import Demonstrations, Schema

SCHEMA = Schema.numeric("abcd", range(4), finite=False)
STATES, FRESH = np.random.default_rng(0).normal(size=(2, 200, 4))


@pytest.mark.parametrize(
    ("rule", "classifier"),
    [(lambda states: states.sum(axis=1) > 0, "linear"), (lambda states: abs(states[:, 0]) > 0.7, "forest")],
)
def test_the_classifier_that_suits_the_expert_is_chosen(rule, classifier):
    problem = Problem(SCHEMA, 0.9, Demonstrations(states=STATES, actions=rule(STATES)))
    fit = Clone(n_trees=10).fit(problem, np.random.default_rng(0))
    assert fit.diagnostics["classifier"] == classifier
    assert np.mean(fit.policy.act(FRESH) == rule(FRESH)) > 0.9


@pytest.mark.parametrize("shown", [[1, 3], [0, 2, 3]])
def test_probabilities_are_scikit_learns_and_zero_for_actions_never_shown(shown):
    decisions = Demonstrations(states=STATES, actions=np.take(shown, STATES[:, : len(shown)].argmax(axis=1)))
    forest = RandomForestClassifier(10, random_state=7).fit(STATES, decisions.actions).predict_proba(STATES)
    linear = LogisticRegression().fit(scale(STATES), decisions.actions).predict_proba(scale(STATES))
    for ours, theirs in [(fit_forest(SCHEMA, decisions, 7, 10), forest), (fit_logistic(SCHEMA, decisions, 7), linear)]:
        np.testing.assert_allclose(ours(STATES), theirs @ np.eye(4)[shown], atol=1e-6)


@pytest.mark.parametrize("n_rows", [1, 2, 7])
def test_an_expert_with_one_action_is_copied(n_rows):
    problem = Problem(SCHEMA, 0.9, Demonstrations(states=STATES[:n_rows], actions=[2] * n_rows))
    assert set(Clone(n_trees=3).fit(problem, np.random.default_rng(0)).policy.act(FRESH)) == {2}
