from dataclasses import replace

import numpy as np
import pytest

from rled.algos.baselines.pessimistic import Pessimistic
from rled.algos.residual.tuned import ResidualTuned
from rled.envs.finite.everyday import Queues
from rled.experiment.tasks import Dataset, FiniteTask
from rled.plugin import Demonstrations, Problem, RledError, Schema, Transitions
from tests.support import random_mdp, task_and_problem

SCHEMA, HERE = Schema.numeric(["x"], range(2)), np.zeros((1, 1))


def fit(algorithm, problem):
    return algorithm.fit(problem, np.random.default_rng(0)).policy


def lucky_once():
    """Action 0 pays 1 on average in a hundred tries. Action 1 paid 1.2 in its only one."""
    actions, states = np.append(np.zeros(100, int), 1), np.zeros((101, 1))
    rewards = np.append([0, 2] * 50, 1.2)
    log = Transitions(states=states, actions=actions, rewards=rewards, next_states=states, terminated=actions < 0)
    return Problem(SCHEMA, 0.9, transitions=log)


def test_pessimism_distrusts_one_lucky_try_unless_the_expert_takes_it():
    assert fit(Pessimistic(0.0), lucky_once()).act(HERE) == 1
    assert fit(Pessimistic(1.0), lucky_once()).act(HERE) == 0
    shown = Demonstrations(states=HERE, actions=np.ones(1))
    assert fit(Pessimistic(1.0), replace(lucky_once(), demonstrations=shown)).act(HERE) == 1


def test_pessimistic_is_optimal_given_ample_data():
    task = FiniteTask(random_mdp(0), 0, 0)
    problem = replace(task.problem(Dataset(random_trajectories=5000), 0), demonstrations=None)
    assert task.loss(fit(Pessimistic(), problem)) < 1e-3


def test_pessimistic_refuses_continuous_states():
    with pytest.raises(RledError, match="states that recur"):
        Pessimistic().check(replace(SCHEMA, finite=False))


def test_the_tuned_residual_ignores_the_rewards_scale():
    _, problem = task_and_problem(Queues())
    scaled = replace(problem, transitions=replace(problem.transitions, rewards=problem.transitions.rewards * 1024))
    scores = [fit(ResidualTuned(n_trees=20), one).scores(problem.states) for one in (problem, scaled)]
    assert np.ptp(scores[0]) > 0
    np.testing.assert_array_equal(*scores)
