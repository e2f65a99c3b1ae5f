from dataclasses import replace

import numpy as np
import pytest

from rled.envs.finite.garnet import Garnet
from rled.experiment.tasks import Dataset, FiniteTask, make_task
from rled.plugin import GreedyPolicy, MixedPolicy, TableScores
from tests.support import random_mdp, task_and_problem

GARNET = Garnet(dimensions=2)


def rows(table):
    return np.column_stack([table.episodes, table.steps, table.states, table.actions])


def agreement_with_expert(task, table):
    optimal = TableScores.of(task.mdp.dynamics.states, task.solution.q)(table.states).argmax(axis=1)
    return (table.actions == optimal).mean()


def test_data_depend_on_the_indices_and_not_on_what_was_drawn_before():
    busy, fresh = make_task(GARNET, 0, 3), make_task(GARNET, 0, 3)
    others = [busy.problem(Dataset(), 0), make_task(GARNET, 0, 4).problem(Dataset(), 1)]
    problem, again = busy.problem(Dataset(), 1), fresh.problem(Dataset(), 1)
    for name in ("demonstrations", "transitions"):
        np.testing.assert_array_equal(rows(getattr(problem, name)), rows(getattr(again, name)))
        assert all((rows(getattr(problem, name)) != rows(getattr(other, name))).any() for other in others)


def test_a_larger_data_set_extends_a_smaller_one():
    _, small = task_and_problem(GARNET, expert_trajectories=2, expert_horizon=5, random_trajectories=50)
    _, large = task_and_problem(GARNET, expert_trajectories=5, expert_horizon=50, random_horizon=9)
    for part, whole in zip(small.tables(), large.tables(), strict=True):
        corner = (whole.episodes <= part.episodes.max()) & (whole.steps <= part.steps.max())
        np.testing.assert_array_equal(rows(whole.take(corner)), rows(part))


def test_the_expert_is_optimal_and_the_log_is_uniform():
    task, problem = task_and_problem(GARNET)
    assert (len(problem.demonstrations), len(problem.transitions)) == (5 * 50, 300 * 5)
    assert agreement_with_expert(task, problem.demonstrations) == 1
    np.testing.assert_allclose(np.bincount(problem.transitions.actions) / 1500, 0.2, atol=0.04)


def test_noise_is_the_chance_of_a_uniformly_random_action():
    task, problem = task_and_problem(GARNET, expert_trajectories=100, expert_noise=0.5, behaviour="epsilon_greedy")
    assert agreement_with_expert(task, problem.demonstrations) == pytest.approx(0.5 + 0.5 / 5, abs=0.03)
    assert agreement_with_expert(task, problem.transitions) == pytest.approx(0.7 + 0.3 / 5, abs=0.04)


@pytest.mark.parametrize(("rewards", "loss"), [([4.0, 1.0], 0.75), ([-2.0, -5.0], 1.5)])
def test_the_loss_is_the_share_of_the_optimal_value_that_is_lost(rewards, loss):
    mdp = replace(random_mdp(0, n_actions=2), rewards=np.tile(rewards, (6, 1)))
    task = FiniteTask(mdp, 0, 0)
    best, worst = (GreedyPolicy(TableScores.of(mdp.dynamics.states, sign * mdp.rewards)) for sign in (1, -1))
    assert task.loss(best) == pytest.approx(0, abs=1e-12)
    assert task.loss(worst) == pytest.approx(loss)
    assert task.loss(MixedPolicy((best, worst), np.array([0.8, 0.2]), best)) == pytest.approx(0.2 * loss)
