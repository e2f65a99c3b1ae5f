import numpy as np
import pytest

from rled.envs.finite.everyday import DEVELOPMENT, HELD_OUT
from rled.experiment.tasks import Dataset, make_task
from rled.mdp.planning import evaluate_policy


@pytest.mark.parametrize("environment", DEVELOPMENT + HELD_OUT)
def test_a_small_task_has_choices_that_matter_and_logs_its_own_rewards(environment):
    task = make_task(environment(), 0, 0)
    mdp, dynamics = task.mdp, task.mdp.dynamics
    assert 128 <= dynamics.n_states <= 154
    uniform = np.full(mdp.rewards.shape, 1 / dynamics.n_actions)
    random = dynamics.start @ evaluate_policy(dynamics.continuation, mdp.rewards, mdp.gamma, uniform)
    best = dynamics.start @ task.solution.values
    assert best - random > 0.1 * abs(best)

    logged = task.problem(Dataset(random_trajectories=20_000, random_horizon=1), 0).transitions.rewards
    assert logged.mean() == pytest.approx(dynamics.start @ mdp.rewards.mean(axis=1), abs=4 * logged.std() / 20_000**0.5)
