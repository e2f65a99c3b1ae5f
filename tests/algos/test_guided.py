"""The default learner's rule, and what must not upset it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rled
from rled.algos.base import fit_declared
from rled.algos.effects import evaluator_for
from rled.algos.guided import Guided, _timing_share
from rled.envs.simulated.small import Beam
from rled.plugin import Demonstrations, Problem, Schema, Transitions
from tests import shapes
from tests.support import awkward_problem, task_and_problem

LOG = shapes.letters()


def test_where_no_column_matters_it_keeps_to_the_best_arm():
    values, means = [], np.array([0, 0.35, 0.1, 0.15])
    for seed in range(5):
        rng = np.random.default_rng(seed)
        table, arms = pd.DataFrame(rng.normal(size=(1000, 10))), rng.integers(4, size=1000)
        policy = rled.fit(log=table.assign(action=arms, reward=means[arms] + rng.normal(size=1000)))
        values.append(means[policy.predict(table)].mean())
    assert np.mean(values) > 0.3


def test_the_order_and_units_of_the_columns_change_nothing():
    changed = LOG[LOG.columns[::-1]].assign(km=1024.0 * LOG.km, reward=LOG.reward / 1024)
    assert (rled.fit(log=changed).predict(changed) == rled.fit(log=LOG).predict(LOG)).mean() > 0.995


def test_a_lone_outlying_reward_is_cut_back_and_named():
    policy = rled.fit(log=LOG.assign(reward=LOG.reward.mask(LOG.index == 7, 1e6)))
    assert "1e+06" in policy.warnings[0]
    assert (policy.predict(LOG) == np.where(LOG.km >= 50, "phone", "post")).mean() > 0.93


@pytest.mark.parametrize(("signal", "follows_expert"), [(0, True), (1, False)])
def test_a_wrong_expert_decides_only_where_the_log_says_nothing(signal, follows_expert):
    noise = np.random.default_rng(1).normal(size=len(LOG))
    demos = LOG[:60].assign(action=lambda rows: np.where(rows.km >= 50, "post", "phone")).drop(columns="reward")
    actions = rled.fit(demos, LOG.assign(reward=signal * LOG.reward + 0.3 * noise)).predict(LOG)
    assert ((actions == np.where(LOG.km >= 50, "post", "phone")).mean() > 0.5) == follows_expert


@pytest.mark.slow
def test_useless_columns_do_not_cost_it_the_count_planner():
    log = rled.sample("subscriptions", log_episodes=300)["log"]
    log = log.drop(columns=log.filter(like="next_").columns)
    noisy = log.join(pd.DataFrame(np.random.default_rng(0).normal(size=(len(log), 3))).add_prefix("noise"))
    assert rled.fit(log=noisy).diagnostics["chosen_learner"] == "count_planner"


@pytest.mark.slow
def test_a_physical_system_goes_to_the_smooth_planner():
    task, problem = task_and_problem(Beam(episodes=50), expert_horizon=8, random_trajectories=80, random_horizon=100)
    fit = fit_declared(Guided(), problem, np.random.default_rng(0))
    assert fit.diagnostics["chosen_learner"] == "smooth_planner"
    assert task.loss(fit.policy) < 0.2


@pytest.mark.parametrize("finite", [True, False])
@pytest.mark.parametrize(("n_logged", "n_actions"), [(1, 2), (70, 3), (250, 1), (250, 3)])
def test_awkward_tables_give_finite_scores(finite, n_logged, n_actions):
    problem = awkward_problem(0, 3, n_logged, n_actions=n_actions)
    for ends in (problem.transitions.terminated, np.ones(n_logged, dtype=bool)):
        own = replace(
            problem,
            schema=replace(problem.schema, finite=finite),
            transitions=replace(problem.transitions, terminated=ends),
        )
        assert np.isfinite(
            fit_declared(Guided(), own, np.random.default_rng(0)).policy.scores(np.arange(9.0)[:, None])
        ).all()


def test_a_sum_paid_at_the_end_is_not_explained_by_its_time():
    """A count model foresees that longer episodes pay more, which says nothing of the columns that it left out."""
    rng, lengths = np.random.default_rng(0), np.tile(np.arange(1, 11), 40)
    steps = np.concatenate([np.arange(length) for length in lengths])
    ends = steps == np.repeat(lengths, lengths) - 1

    def share(rewards):
        log = Transitions(
            states=steps[:, None] * 1.0,
            actions=rng.integers(2, size=len(steps)),
            rewards=rewards * ends,
            next_states=steps[:, None] + 1.0,
            terminated=ends,
            episodes=np.repeat(np.arange(len(lengths)), lengths),
            steps=steps,
        )
        return _timing_share(evaluator_for(Problem(Schema.numeric(["t"], "ab"), 1.0, None, log), rng).logged)

    assert share(10 * steps + rng.normal(size=len(steps))) > 0.99
    assert share(rng.normal(size=len(steps))) < 0.1
    assert share(np.ones(len(steps))) == 0


def test_sampling_weights_make_no_structure_of_noise():
    rng, n = np.random.default_rng(0), 1500
    log = pd.DataFrame(rng.normal(size=(n, 4))).assign(action=rng.integers(2, size=n), w=rng.lognormal(size=n))
    log["reward"] = 0.5 * log.action + rng.normal(size=n)
    assert rled.fit(log=log, weight="w", quiet=True).predict(log).mean() > 0.97


def test_a_held_out_episodes_demonstrations_are_held_out_with_it():
    rows = {"states": np.arange(4.0)[:, None], "actions": np.zeros(4, int), "episodes": np.arange(4)}
    log = Transitions(**rows, rewards=np.zeros(4), next_states=rows["states"], terminated=np.ones(4, bool))
    problem = Problem(Schema.numeric(["x"], [0, 1]), 1.0, Demonstrations(**rows, sources=np.array([0, 1, 2, 9])), log)
    kept = problem.only(np.array([True, False, True, False]))
    assert kept.demonstrations.states[:, 0].tolist() == [0, 2, 3]
