"""The default learner keeps to the teacher or to the log's rule, unless the log shows how to do better."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rled
from rled.algos.base import fit_declared
from rled.algos.guided import Guided
from rled.algos.guided.track import Track
from rled.envs.finite.toy_text import ToyText
from rled.envs.simulated.small import Beam, Lander, Puddle, Pump, Stock
from rled.plugin import Problem, Schema, Transitions
from rled.study.study import Study
from scripts.plain import RidgeForEachArm
from tests.support import task_and_problem
from tests.tables import BEFORE, plant, tips


@pytest.mark.parametrize("environment", [Puddle(episodes=100), Lander(episodes=100)], ids=["puddle", "lander"])
def test_a_random_log_does_not_overrule_good_demonstrations(environment):
    """Random play hardly ever reaches the goal, so its Q is sure that the teacher wastes its steps."""
    task, problem = task_and_problem(environment, expert_trajectories=8, random_trajectories=80, random_horizon=60)
    fit = fit_declared(Guided(), problem, np.random.default_rng(0))
    assert task.loss(fit.policy) < 0.1
    assert fit.diagnostics["teacher_trust"] > 0.5
    assert "better than the teacher's clone, so the policy keeps to that" in fit.warnings[0]


def test_the_logs_rule_replaces_a_teacher_who_is_clearly_worse():
    task, problem = task_and_problem(
        Pump(episodes=200), behaviour="epsilon_greedy", random_trajectories=100, random_horizon=60
    )
    spendthrift = replace(problem.demonstrations, actions=np.full(len(problem.demonstrations), 2))
    fit = fit_declared(Guided(), replace(problem, demonstrations=spendthrift), np.random.default_rng(0))
    assert fit.diagnostics["incumbent"] == "rule"
    assert task.loss(fit.policy) < 0.1


def test_from_the_log_alone_it_does_not_run_out_of_the_logs_range():
    """Within that range warmer is better, and a regression would go on heating."""
    policy = rled.fit(log=plant(), gamma=0.95, quiet=True, **BEFORE)
    x = 0.0
    for _ in range(100):
        x += 0.1 if policy.act({"x": x}) == "heat" else -0.1
    assert x < plant().x.max() + 0.2


def test_q_stays_within_what_the_rewards_allow():
    log = plant().assign(reward=lambda rows: rows.reward - 5)
    q = rled.fit(log=log, algo="fitted_q", gamma=0.95, quiet=True, **BEFORE).scores(log)
    assert q.max(axis=1).mean() < log.reward.max() / (1 - 0.95)


def test_a_short_log_is_guarded_too():
    log = tips(180).assign(episode=np.arange(180) // 3, action=lambda rows: rows.action.mask(rows.x > 0, "none"))
    log["reward"] = (log.action == "tip") + np.random.default_rng(1).normal(0, 0.1, 180)
    policy = rled.fit(log=log, gamma=0.5, quiet=True, **BEFORE)
    assert policy.predict({"x": [-0.5, 0.7]}).tolist() == ["tip", "none"]


def test_a_log_that_shows_nothing_cannot_speak_against_a_teacher():
    """Its few rewards are huge and fall at random, and it hardly varies its action."""
    trusts = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        log = pd.DataFrame(rng.normal(size=(1500, 4))).add_prefix("x")
        log = log.assign(action=1 * (rng.random(1500) < 0.04), reward=rng.lognormal(0, 2, 1500))
        demos = log[:150].drop(columns="reward").assign(action=lambda rows: 1 * (rows.x0 > 0))
        trusts.append(rled.fit(demos, log, quiet=True).diagnostics["teacher_trust"])
    assert min(trusts) > 0.3


def test_on_a_small_trial_with_little_noise_it_matches_a_ridge_for_each_action():
    regrets = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        slopes, states = rng.normal(size=(25, 1)) + rng.normal(0, 0.5, (25, 3)), rng.normal(size=(10_000, 25))
        means, actions = states @ slopes, rng.integers(3, size=500)
        log = Transitions(
            states=states[:500],
            actions=actions,
            rewards=means[np.arange(500), actions] + rng.normal(0, 0.3, 500),
            next_states=states[:500],
            terminated=np.ones(500, bool),
        )
        schema = Schema.numeric([f"x{i}" for i in range(25)], range(3), finite=False)
        problem = Problem(schema, 1.0, transitions=log)
        policies = [fit_declared(each, problem, rng).policy for each in (Guided(), RidgeForEachArm())]
        regrets.append([(means.max(axis=1) - means[np.arange(10_000), each.act(states)]).mean() for each in policies])
    own, ridges = np.mean(regrets, axis=0)
    assert own < 1.3 * ridges


def test_where_nothing_is_random_counts_do_not_trade_a_habit_for_a_guess():
    """One untried step that bumps into a wall would be taken for ever."""
    task, problem = task_and_problem(
        ToyText("Taxi-v4"), behaviour="epsilon_greedy", epsilon=0.2, random_trajectories=1000, random_horizon=25
    )
    policy = fit_declared(Guided(), replace(problem, demonstrations=None), np.random.default_rng(0)).policy
    assert task.loss(policy) < 3  # it is 20 with such loops, and states that the log lacks cost the rest


def test_one_short_demonstration_is_enough_for_a_clone_that_holds_up():
    """Linear rules and a forest fit its 30 rows as well, and then lose the way."""
    task, problem = task_and_problem(
        Puddle(episodes=100), 4, expert_trajectories=1, expert_horizon=100, random_trajectories=25, random_horizon=200
    )
    assert task.loss(fit_declared(Guided(), problem, np.random.default_rng(0)).policy) < 0.5


def test_one_short_episode_does_not_overrule_good_demonstrations():
    task, problem = task_and_problem(
        Lander(episodes=100), expert_trajectories=8, random_trajectories=1, random_horizon=20
    )
    assert task.loss(fit_declared(Guided(), problem, np.random.default_rng(0)).policy) < 0.1


def test_over_long_episodes_the_demonstrations_themselves_dismiss_a_teacher_who_loses():
    """Its clone would leave the log's range, so that no estimate of its value could be sharp."""
    x = np.tile(-0.1 * np.arange(50), 4)
    demos = pd.DataFrame({"episode": np.arange(200) // 50, "step": np.tile(range(50), 4), "x": x, "action": "cool"})
    policy = rled.fit(demos, plant(), gamma=0.95, quiet=True, **BEFORE)
    assert policy.diagnostics["incumbent"] == "rule"
    assert policy.act({"x": -0.3}) == "heat"


def test_the_value_of_playing_on_at_random_does_not_overrule_a_teacher():
    """Random orders overfill the shelf, so the log's Q orders too little. Its other errors are small."""
    task, problem = task_and_problem(
        Stock(episodes=300), 4, expert_trajectories=10, expert_horizon=40, random_trajectories=300, random_horizon=40
    )
    assert task.loss(fit_declared(Guided(), problem, np.random.default_rng(0)).policy) < 0.1


def test_an_error_in_the_level_of_the_logs_values_says_nothing_against_a_teacher(monkeypatch):
    """Where a teacher goes, a poor log's values are often wrong, and by as much for every action."""
    _, problem = task_and_problem(  # every step earns the same, so the rewards do not speak for the teacher
        Beam(episodes=100), expert_trajectories=8, random_trajectories=80, random_horizon=60
    )
    problem, study = problem.studied(np.random.default_rng(0))
    residuals = study.residuals(None)
    monkeypatch.setattr(Study, "residuals", lambda *_: residuals - 10 * residuals.std())
    assert not Track.of(problem, study).clearly_loses()


@pytest.mark.parametrize("has_teacher", [False, True])
def test_a_policy_whose_q_is_in_doubt_is_saved_whole(has_teacher, tmp_path):
    log = plant(30)
    demos = log[:100].assign(action=lambda rows: np.where(rows.x < 0.1, "heat", "cool")) if has_teacher else None
    policy = rled.fit(demos, log.assign(reward=np.sin(40 * log.x)), gamma=0.98, quiet=True, **BEFORE)
    assert policy.diagnostics["model_error"] > 1
    policy.save(tmp_path / "policy.rled")
    np.testing.assert_array_equal(rled.load(tmp_path / "policy.rled").scores(log), policy.scores(log))
