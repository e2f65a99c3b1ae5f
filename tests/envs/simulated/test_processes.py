"""The tasks of our own that are rolled out."""

from functools import partial

import numpy as np
import pytest

from rled.envs.base import Environment
from rled.envs.simulated.tables import TableTask
from rled.experiment.tasks import make_task
from rled.plugin import GreedyPolicy, StochasticPolicy
from rled.workflow.choices import from_yaml

NAMES = "stock pump churn offer swing puddle lander beam campaign retention maintenance".split()  # noqa: SIM905


@pytest.mark.parametrize("name", NAMES)
def test_the_expert_beats_chance_and_logs_follow_their_probabilities(name):
    task = make_task(from_yaml("env", name, {"episodes": 300}, Environment), 0, 0)
    assert task.loss(StochasticPolicy(partial(task.probabilities, 0.0))) < 0.5
    log = task.follow(0.5, 400, 5, np.random.default_rng(0))
    n_offered = task.simulator.schema.n_actions if log.allowed is None else log.allowed.sum(axis=1).mean()
    assert (1 / log.action_probabilities).mean() == pytest.approx(n_offered, rel=0.12)


@pytest.mark.parametrize("reward", ["normal", "rare", "heavy", "delayed"])
def test_scores_agree_with_the_noisy_returns_of_a_log(reward):
    task = make_task(TableTask(decisions=3, columns=6, reward=reward, churn=True, episodes=20_000), 0, 0)
    log = task.follow(None, 20_000, 3, np.random.default_rng(0))
    returns = np.bincount(log.episodes, log.rewards)
    score = task.mean_return(StochasticPolicy(partial(task.probabilities, None)))
    assert returns.mean() == pytest.approx(score, abs=5 * returns.std() / np.sqrt(len(returns)))
    assert log.terminated.sum() == len(returns)


@pytest.mark.parametrize("index", range(6))
def test_no_constant_beats_the_planner_and_a_seed_gives_one_task(index):
    task, again = (make_task(TableTask(columns=8, actions=3, effect=0.5, episodes=300), 0, index) for _ in range(2))
    for action in np.eye(3):
        assert task.loss(GreedyPolicy(lambda states, action=action: np.tile(action, (len(states), 1)))) > -0.02
    logs = [each.follow(None, 5, 4, np.random.default_rng(0)) for each in (task, again)]
    np.testing.assert_array_equal(logs[0].states, logs[1].states)


def test_classification_scores_on_rows_that_no_log_holds():
    task = make_task(from_yaml("env", "classification", {"name": "wine"}, Environment), 0, 0)
    log = task.follow(0.0, 500, 1, np.random.default_rng(0))
    seen = set(map(bytes, log.states))
    assert (log.rewards == 1).all()
    assert task.mean_return(
        GreedyPolicy(lambda states: np.array([[bytes(row) in seen, 0.5, 0] for row in states]))
    ) == (task.mean_return(GreedyPolicy(lambda states: np.tile([0, 1, 0], (len(states), 1)))))
