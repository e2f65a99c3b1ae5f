"""Each estimator against a closed form, an exact value or another estimator."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rled.mdp.planning import evaluate_policy
from rled.mdp.sampling import sample_trajectories
from rled.ope.doubly_robust import doubly_robust_estimate
from rled.ope.estimators import assess, behaviour_value, value_interval
from rled.ope.importance import Importance, importance_estimate
from rled.ope.sums import mean_return_estimate
from rled.plugin import Schema, Transitions
from rled.study.study import Study
from rled.study.target import Target
from tests.support import random_mdp


def ragged(seed, count=40):
    """Complete episodes of 1 to 4 rows, with random ratios."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 5, count)
    episodes = np.arange(count).repeat(lengths)
    states, zeros = rng.normal(size=(len(episodes), 1)), 0 * episodes
    ends = np.diff(episodes, append=count) > 0
    log = Transitions(
        states=states, actions=zeros, rewards=states[:, 0] + 1, next_states=states, terminated=ends, episodes=episodes
    )
    return log, rng.choice([0, 0.5, 1, 2], len(episodes), p=[0.1, 0.3, 0.3, 0.3])


def logged_of(log, gamma=0.9):
    return Study.of(Schema.numeric(["x"], [0], finite=False), log, gamma, 0).episodes


@given(st.integers(0, 1000))
def test_importance_sampling_is_its_textbook_form_and_its_influences_are_its_derivatives(seed):
    log, ratios = ragged(seed)
    episodes = logged_of(log)
    padded_ratios, rewards = np.ones((40, 4)), np.zeros((40, 4))
    padded_ratios[episodes.numbers, episodes.times], rewards[episodes.numbers, episodes.times] = ratios, log.rewards

    def textbook(masses):
        products = masses[:, None] * padded_ratios.cumprod(axis=1)
        return 0.9 ** np.arange(4) @ ((products * rewards).sum(axis=0) / products.sum(axis=0))

    estimate = importance_estimate(Importance.of(episodes, ratios))
    assert estimate.value == pytest.approx(textbook(np.ones(40)))
    slopes = [(textbook(1 + 1e-6 * nudge) - textbook(1 - 1e-6 * nudge)) / 2e-6 for nudge in np.eye(40)]
    np.testing.assert_allclose(estimate.influences, slopes, atol=1e-6)


def test_the_estimators_reduce_to_one_another():
    log, ratios = ragged(0)
    episodes = logged_of(log)
    on_policy, importance = (
        importance_estimate(Importance.of(episodes, 0 * ratios + 1)),
        Importance.of(episodes, ratios),
    )
    np.testing.assert_allclose(on_policy.influences, mean_return_estimate(episodes).influences, atol=1e-12)
    without_model = doubly_robust_estimate(importance, 0 * ratios, log.rewards)
    assert without_model.value == pytest.approx(importance_estimate(importance).value)


def single(rewards):
    states = np.zeros((len(rewards), 1))
    return logged_of(
        Transitions(
            states=states, actions=states[:, 0], rewards=rewards, next_states=states, terminated=states[:, 0] == 0
        )
    )


def test_the_interval_is_students_for_symmetric_rewards_and_reaches_wilsons_for_clicks():
    episodes = single(np.arange(-5.0, 6))
    interval = mean_return_estimate(episodes).interval(0.9, episodes.bounds)
    assert (interval.ci_low, interval.ci_high) == pytest.approx(
        stats.ttest_1samp(range(-5, 6), 0).confidence_interval(0.9)
    )
    episodes = single(np.arange(2000) < 3)
    interval = mean_return_estimate(episodes).interval(0.9, episodes.bounds)
    assert interval.ci_high == pytest.approx(stats.binomtest(3, 2000).proportion_ci(0.9, "wilson").high, rel=0.01)


@pytest.mark.parametrize("finite", [True, False])
def test_fitted_q_covers_the_exact_value_with_intervals_that_are_not_idle(finite):
    mdp, hits, errors, widths = random_mdp(0), [], [], []
    chances = np.eye(3)[[0, 1, 2, 0, 1, 2]]
    truth = mdp.dynamics.start @ evaluate_policy(mdp.dynamics.continuation, mdp.rewards, mdp.gamma, chances)
    for seed in range(40):
        log = sample_trajectories(mdp, np.full((6, 3), 1 / 3), 200, 6, np.random.default_rng(seed))
        study = Study.of(replace(mdp.dynamics.schema, finite=finite), log, mdp.gamma, 0)
        (found,) = assess(study, [Target(chances[log.states[:, 0].astype(int)])])
        interval = value_interval(study, found.value, 0.9)
        assert found.method == "fitted Q-evaluation"
        hits.append(interval.ci_low < truth < interval.ci_high)
        errors.append(interval.estimate - truth)
        widths.append(interval.ci_high - interval.ci_low)
    assert np.mean(hits) >= 0.8
    assert np.median(widths) < 1.5 * 3.29 * np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize(("ends", "value"), [(False, 10), (True, 1.9)])
def test_an_episode_that_merely_stops_goes_on_earning(ends, value):
    states = np.tile([[0.0], [1.0]], (20, 1))
    log = Transitions(
        states=states,
        actions=[0] * 40,
        rewards=np.ones(40),
        next_states=1 - states,
        terminated=(states[:, 0] > 0) & ends,
        episodes=np.arange(40) // 2,
    )
    assert behaviour_value(Study.of(Schema.numeric(["x"], [0]), log, 0.9, 0)).value == pytest.approx(value)
