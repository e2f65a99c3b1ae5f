"""Estimates from logs against closed forms and exact values."""

from dataclasses import replace

import numpy as np
import pytest

from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.evaluation.chains import Chain
from rled.evaluation.comparison import compare_on
from rled.evaluation.doubly_robust import doubly_robust_terms
from rled.evaluation.estimates import Judge
from rled.evaluation.rehearsal import Rehearsal
from rled.mdp.planning import evaluate_policy, solve
from rled.mdp.sampling import sample_trajectories
from tests.support import random_mdp

UNIFORM = np.full((6, 3), 1 / 3)


def table_policy(actions):
    return lambda states, allowed: actions[states[:, 0].astype(int)]


def true_value(mdp, probabilities):
    return mdp.dynamics.start @ evaluate_policy(mdp.dynamics.continuation, mdp.rewards, mdp.gamma, probabilities)


def judge_of(mdp, n_episodes=300, horizon=10, behaviour=UNIFORM, seed=0, n_draws=60):
    log = sample_trajectories(mdp, behaviour, n_episodes, horizon, np.random.default_rng(seed))
    return Judge(log, mdp.dynamics.schema, mdp.gamma, seed, n_draws=n_draws)


@pytest.mark.parametrize(("terminated", "value"), [(False, 10), (True, 1)])
def test_an_episode_that_merely_stops_goes_on_earning(terminated, value):
    states, zeros = np.zeros((50, 1)), np.zeros(50)
    log = Transitions(
        states=states, actions=zeros, rewards=zeros + 1, next_states=states, terminated=np.full(50, terminated)
    )
    result = Judge(log, Schema.numeric(["s"], [0]), 0.9, 0).evaluate(table_policy(np.zeros(1, dtype=int)))
    assert (result.estimate, result.ci_low, result.ci_high) == pytest.approx((value,) * 3)


def test_intervals_hold_the_exact_values_and_are_not_idle():
    hits, widths = [], []
    for seed in range(40):
        mdp, actions = random_mdp(seed), np.random.default_rng(seed).integers(3, size=6)
        result = judge_of(mdp, seed=seed).evaluate(table_policy(actions))
        own, logged = true_value(mdp, np.eye(3)[actions]), true_value(mdp, UNIFORM)
        pairs = [(result, own), (result.doubly_robust, own), (result.behaviour, logged), (result.gain, own - logged)]
        hits.append([interval.ci_low <= truth <= interval.ci_high for interval, truth in pairs])
        widths.append((result.ci_high - result.ci_low) * (1 - mdp.gamma))
    assert np.mean(hits, axis=0).min() >= 0.8
    assert np.median(widths) < 0.2  # rewards have a spread of 1


def test_actions_that_the_log_never_takes_give_a_wide_interval_and_a_warning():
    mdp = random_mdp(0)
    judge = judge_of(mdp, behaviour=np.tile([0.5, 0.5, 0], (6, 1)))
    result = judge.evaluate(table_policy(np.full(6, 2)))
    assert (result.ci_low, result.ci_high) == pytest.approx(10 * np.quantile(judge.log.rewards, [0, 1]))
    assert "100% of the value depends on states in which the log rarely" in result.warnings[0]


def test_few_episodes_and_training_rows_widen_the_interval():
    mdp, policy = random_mdp(0), table_policy(np.zeros(6, dtype=int))
    plain = judge_of(mdp).evaluate(policy)
    assert not plain.warnings
    for result, reason in [
        (judge_of(mdp, 2, 1500).evaluate(policy), "too few episodes (2)"),
        (judge_of(mdp).evaluate(policy, overlap=1.0), "trained the policy"),
    ]:
        assert reason in result.warnings[0]
        assert result.ci_high - result.ci_low > 1.4 * (plain.ci_high - plain.ci_low)


def test_the_doubly_robust_estimate_corrects_a_wrong_model():
    mdp = random_mdp(3, gamma=0.5)
    actions = solve(mdp.dynamics.continuation, mdp.rewards, mdp.gamma).actions
    log = judge_of(mdp, 20_000, 12, 0.2 * UNIFORM + 0.8 * np.eye(3)[actions]).log
    one_node = np.zeros(len(log), dtype=int)
    wrong = Chain.of(one_node, one_node, one_node == 0, replace(log, rewards=log.rewards - 1), mdp.gamma)
    follows = table_policy(actions)(log.states, None) == log.actions
    model, corrections = doubly_robust_terms(log, follows, wrong, 0.0, np.random.default_rng(0))
    truth = true_value(mdp, np.eye(3)[actions])
    assert abs(model.mean() - truth) > 1
    assert (model + corrections).mean() == pytest.approx(truth, abs=0.05)


def test_continuous_states_against_a_closed_form():
    """x' = x/2 ± 1/2 + noise and r = x, so that always pushing up from x is worth (x + γ/(2(1−γ)))/(1 − γ/2)."""
    rng, gamma = np.random.default_rng(0), 0.8
    states, actions = rng.uniform(-1.5, 1.5, (4000, 1)), rng.integers(2, size=4000)
    after = states / 2 + actions[:, None] - 0.5 + rng.normal(0, 0.05, states.shape)
    log = Transitions(states=states, actions=actions, rewards=states[:, 0], next_states=after, terminated=actions < 0)
    judge = Judge(log, Schema.numeric(["x"], [0, 1], finite=False), gamma, 0, n_draws=40)
    result = judge.evaluate(lambda states, allowed: np.ones(len(states), dtype=int))
    assert result.ci_low < gamma / (2 * (1 - gamma)) / (1 - gamma / 2) < result.ci_high < result.ci_low + 0.8
    assert "continuous" in result.warnings[-1]


def test_the_behaviour_on_whole_continuous_episodes_is_their_mean_return():
    rng = np.random.default_rng(0)
    states, rewards, steps = rng.normal(size=(600, 1)), rng.random(600), np.arange(600) % 3
    log = Transitions(
        states=states,
        actions=np.zeros(600),
        rewards=rewards,
        next_states=np.roll(states, -1),
        terminated=steps == 2,
        episodes=np.arange(600) // 3,
    )
    behaviour = Judge(log, Schema.numeric(["x"], [0], finite=False), 0.5, 0, n_draws=20).behaviour
    assert behaviour.estimate == pytest.approx((rewards.reshape(-1, 3) @ [1, 0.5, 0.25]).mean())


def test_a_policy_that_leaves_the_logs_range_is_not_trusted():
    """Nothing pays within the log's range, but always stepping up leaves it, and who knows what lies beyond."""
    rng = np.random.default_rng(0)
    states, actions = rng.normal(size=(3000, 1)), rng.integers(2, size=3000)
    after = states + 0.2 * (2 * actions[:, None] - 1)
    log = Transitions(states=states, actions=actions, rewards=-np.ones(3000), next_states=after, terminated=actions < 0)
    judge = Judge(log, Schema.numeric(["x"], [0, 1], finite=False), 0.99, 0, n_draws=10)
    result = judge.evaluate(lambda states, allowed: np.ones(len(states), dtype=int))
    assert result.ci_high > -40
    assert len(result.warnings) > 1


def test_errors_that_build_up_lower_the_interval():
    """The log holds x near 0, with rare falls off its edge. Always stepping up falls within 20 steps."""
    rng, gamma = np.random.default_rng(0), 0.95
    states, actions = rng.normal(0, 0.35, (6000, 1)).clip(-1, 0.99), rng.integers(2, size=6000)
    after = states + 0.05 * (2 * actions[:, None] - 1)
    log = Transitions(
        states=states, actions=actions, rewards=np.ones(6000), next_states=after, terminated=after[:, 0] > 1
    )
    judge = Judge(log, Schema.numeric(["x"], [0, 1], finite=False), gamma, 0, n_draws=20)
    choices = judge.choices(lambda states, allowed: np.ones(len(states), dtype=int))
    truth = np.mean(1 - gamma ** np.ceil((1 - states) / 0.05)) / (1 - gamma)
    assert choices.rehearsal.returns.mean() == pytest.approx(truth, rel=0.15)
    assert judge.worth(choices).interval().ci_low < truth
    assert choices.rehearsal.floor(20, low=19) < 1.05 * truth
    assert choices.rehearsal.floor(20, low=5) == 5

    def low_after(value):
        rehearsal = Rehearsal(np.full((4, 8), value), np.zeros((4, 8)))
        worth = judge.worth(replace(choices, rehearsal=rehearsal))
        return worth.interval().ci_low, any("simulator" in warning for warning in judge.warnings(worth))

    unrehearsed = judge.worth(replace(choices, rehearsal=None)).interval().ci_low
    assert low_after(unrehearsed / 2) == (pytest.approx(unrehearsed / 2), True)
    assert low_after(unrehearsed + 1) == (unrehearsed, False)


@pytest.mark.parametrize(
    ("n_episodes", "rival", "clone", "answer"),
    [
        (300, "best", "worst", "yes"),
        (300, "worst", "best", "no"),
        (300, "best", "best", "no"),
        (1, "best", "worst", "cannot tell"),
    ],
)
def test_did_the_log_help(n_episodes, rival, clone, answer):
    mdp = random_mdp(1)
    signs = {"best": 1, "worst": -1}
    policies = {
        name: table_policy(solve(mdp.dynamics.continuation, signs[kind] * mdp.rewards, mdp.gamma).actions)
        for name, kind in [("rival", rival), ("clone", clone)]
    }
    assert compare_on(judge_of(mdp, n_episodes), policies, ["rival"]).log_helped == answer
