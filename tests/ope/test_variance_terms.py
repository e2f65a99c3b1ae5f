"""Each named part of a standard error, against a closed form or a simulation."""

from dataclasses import replace

import numpy as np
import pytest

from rled.nuisance.nuisances import Nuisances
from rled.ope.estimate import Estimate
from rled.ope.estimators import assess, behaviour_value
from rled.ope.fitted_q import memory_gap
from rled.ope.sensitivity import robustness_value
from rled.ope.unseen import shared_noise, unseen_tail
from rled.plugin import Schema, Transitions
from rled.study.episodes import Episodes
from rled.study.study import Study
from rled.study.tabular_q import TabularQ
from rled.study.target import Target


def estimate(value=0.0, influences=(0.0, 0.0), weights=(0.5, 0.5), **parts):
    return Estimate(value, np.array(influences), np.array(weights), np.arange(len(weights)), **parts)


def assess_two_steps(states, actions, rewards, chances, finite=True, **fields):
    """Episodes of two steps, in which the second starts from the state 0 and earns nothing."""
    n, zeros = len(actions), np.zeros(len(actions))

    def woven(first, second):
        return np.column_stack([first, second]).ravel()

    log = Transitions(
        states=woven(states, zeros)[:, None],
        actions=woven(actions, np.arange(n) % 2),
        rewards=woven(rewards, zeros),
        next_states=np.zeros((2 * n, 1)),
        terminated=woven(zeros, zeros + 1),
        episodes=np.arange(n).repeat(2),
        **fields,
    )
    study = Study.of(Schema.numeric(["x"], [0, 1], finite), log, 1.0, 0)
    return assess(study, [Target(np.tile(chances, (2 * n, 1)))])[0]


def test_sampling_is_the_variance_of_the_units_means():
    rng = np.random.default_rng(0)
    units = np.arange(300) // 10
    rewards = rng.normal(size=30)[units] + rng.normal(size=300)
    zeros = np.zeros((300, 1))
    log = Transitions(
        states=zeros, actions=zeros[:, 0], rewards=rewards, next_states=zeros, terminated=zeros[:, 0] == 0, units=units
    )
    behaviour = behaviour_value(Study.of(Schema.numeric(["x"], [0]), log, 1.0, 0))
    assert behaviour.variances == pytest.approx({"sampling": rewards.reshape(30, 10).mean(axis=1).var(ddof=1) / 30})


def test_what_two_estimates_share_cancels_in_their_difference():
    first = estimate(terms={"shared": np.array([3.0, 1.0]), "own": np.array([2.0])})
    second = estimate(terms={"shared": np.array([3.0, 0.0])})
    assert (first - second).variances == {"sampling": 0, "shared": 1, "own": 4}


@pytest.mark.parametrize(("gap", "variance"), [(1.5, 0), (3, 6)])
def test_the_models_error_is_what_a_gap_holds_beyond_its_noise(gap, variance):
    noisy = estimate(gap, terms={"noise": np.ones(1)})
    assert estimate(gaps={"memory": noisy}).variances["model error"] == pytest.approx(variance)


def test_a_loss_that_only_other_rows_show_has_the_rule_of_three():
    """100 rows count, and none has the loss of 50, which 5% of the others have."""
    weights, residuals = np.repeat([0.01, 0], [100, 900]), np.repeat([0, -50.0], [955, 45])
    loadings = unseen_tail(estimate(weights=weights), residuals, np.zeros(1000, dtype=int))
    assert np.linalg.norm(loadings) == pytest.approx(np.sqrt(3) * 50 / 100, rel=0.02)
    assert not unseen_tail(estimate(weights=weights), residuals, np.repeat([0, 1], 500)).any()
    assert not unseen_tail(estimate(weights=weights), residuals[::-1], np.zeros(1000, dtype=int)).any()


def test_folds_share_noise_as_far_as_their_policies_differ():
    target = Target.cross_fitted([np.array([0, 0, 0, 0]), np.array([0, 0, 0, 1])], np.array([0, 0, 1, 1]), 2)
    target = replace(target, may_share_noise=True)
    clear, faint = (estimate(value, terms={"noise": np.ones(1)}) for value in (10.0, 1.0))
    assert shared_noise(target, clear, np.ones(4)).tolist() == [0.5] * 4
    assert shared_noise(target, faint, np.ones(4)).tolist() == [1] * 4


def counted(n_own):
    """State 1 has `n_own` rows of action 1, which pay 5. State 2 has 400 with the variance 1."""
    noise = np.tile([1.0, -1.0], 200)
    states = np.repeat([1, 1, 2], [n_own, 100 - n_own, 400])
    actions = np.repeat([1, 0, 1], [n_own, 100 - n_own, 400])
    found = assess_two_steps(states, actions, np.r_[np.full(n_own, 5.0), np.zeros(100 - n_own), noise], [0, 1])
    return found.estimators["fitted Q-evaluation"]


def test_a_lone_row_errs_as_other_rows_do():
    lone = counted(1)
    assert lone.variances["lone rows"] > 0 == counted(3).variances["lone rows"]
    assert lone.variances["lone rows"] <= lone.weights[0] ** 2 * 400 / 399


def test_smoothing_errs_by_as_much_as_it_moves_the_value():
    """Without it the value is exactly 0.2 × 5."""
    smoothed = counted(2)
    assert np.sqrt(smoothed.variances["smoothing"]) == pytest.approx(1 - smoothed.value, rel=1e-3)
    assert smoothed.value < 0.99


def test_an_untried_action_errs_as_a_row_does_times_its_share():
    assert np.sqrt(counted(0).variances["untried actions"]) == pytest.approx(0.2 * np.sqrt(400 / 1000), rel=1e-3)


def test_the_models_own_error_is_as_large_as_the_values_where_nothing_is_random():
    """Every second state is x + a, and pays its sine. So always 1 is worth the mean of sin(x + 1)."""
    rng = np.random.default_rng(0)
    starts, actions = rng.normal(size=300), rng.integers(2, size=(300, 2))
    states = np.column_stack([starts, starts + actions[:, 0]]).reshape(-1, 1)
    is_last = np.arange(600) % 2 == 1
    log = Transitions(
        states=states,
        actions=actions.ravel(),
        rewards=np.sin(states[:, 0]) * is_last,
        next_states=np.roll(states, -1),
        terminated=is_last,
        episodes=np.arange(600) // 2,
    )
    study = Study.of(Schema.numeric(["x"], [0, 1], finite=False), log, 1.0, 0)
    fitted = assess(study, [Target.constant(1, log, 2)])[0].estimators["fitted Q-evaluation"]
    bias = np.sqrt(fitted.variances["ridge bias"] + fitted.variances["dissent of the walk"])
    assert 0 < bias < 0.1
    assert fitted.value == pytest.approx(np.sin(starts + 1).mean(), abs=3 * bias)


def test_doubly_robust_takes_the_effect_of_a_random_policys_action_out_of_its_error():
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=2000)
    found = assess_two_steps(np.ones(2000), actions, 10 * actions + rng.normal(size=2000), [0.5, 0.5])
    assert found.method == "doubly robust"
    assert found.value.standard_error == pytest.approx(1 / np.sqrt(2000), rel=0.15)


def test_ratios_over_a_whole_episode_correct_a_model_that_forgets():
    """The second reward is the first action, which no state shows. Always 1 is worth 1; a Markov model says a half."""
    rng = np.random.default_rng(0)
    actions, steps = rng.integers(2, size=(4000, 2)), np.tile([0.0, 1], 4000)
    log = Transitions(
        states=steps[:, None],
        actions=actions.ravel(),
        rewards=actions[:, 0].repeat(2) * steps,
        next_states=np.ones((8000, 1)),
        terminated=steps == 1,
        episodes=np.arange(8000) // 2,
    )
    episodes = Episodes.of(Schema.numeric(["x"], [0, 1]), log, 1.0)
    plain = Nuisances.of(episodes.schema, episodes.log, 0)
    model = TabularQ(episodes, plain, range(len(episodes.schema.columns)))
    (fitted,) = model.fit([(Target.constant(1, log, 2), np.ones(8000, dtype=bool))])
    assert fitted.on_all.values[0] == pytest.approx(0.5, abs=0.03)
    assert memory_gap(episodes, fitted, 1).value == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("gain", [0.01, 0.5, 8])
def test_a_cause_as_strong_as_the_robustness_value_undoes_the_gain(gain):
    share = robustness_value(gain, 2.0)
    assert 2 * share / np.sqrt(1 - share) == pytest.approx(gain)


def test_each_folds_policy_is_judged_whole_and_not_mixed_step_by_step():
    """Only the same action twice pays. Always 0 and always 1 both earn 1; a mixture in each state would earn 1/2."""
    rng, n = np.random.default_rng(0), 400
    first, second = rng.integers(2, size=(2, n))
    log = Transitions(
        states=np.column_stack([0 * first, 1 + first]).reshape(-1, 1),
        actions=np.column_stack([first, second]).ravel(),
        rewards=np.column_stack([0 * first, first == second]).ravel(),
        next_states=np.column_stack([1 + first, 0 * first]).reshape(-1, 1),
        terminated=np.tile([False, True], n),
        episodes=np.arange(n).repeat(2),
    )
    target = Target.cross_fitted([np.zeros(2 * n), np.ones(2 * n)], (np.arange(n) % 2).repeat(2), 2)
    (found,) = assess(Study.of(Schema.numeric(["x"], [0, 1], True), log, 1.0, 0), [target])
    assert found.estimators["fitted Q-evaluation"].value == pytest.approx(1, abs=0.02)
