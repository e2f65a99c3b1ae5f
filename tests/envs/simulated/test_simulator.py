"""What a user can give a Simulator: a factory, arguments, a cap on steps, a horizon and a logger."""

import gymnasium
import numpy as np
import pytest

from rled.experiment.tasks import Dataset, SimulatedTask
from rled.plugin import Column, GreedyPolicy, Horizon, RledError, Schema, Simulator

SCHEMA = Schema.numeric(["total"], ["wait", "add"], finite=False)


class Counter(gymnasium.Env):
    """Never ends. Adding pays what it adds."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Box(0, np.inf)

    def __init__(self, stride=1):
        self.stride = stride

    def reset(self, *, seed=None, options=None):
        self.total = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.total += action * self.stride
        return np.float32([self.total]), float(action * self.stride), False, False, {}


gymnasium.register("Counter-v0", Counter, max_episode_steps=8)


def always_add(states):
    return np.ones(len(states), dtype=int)


def task_of(source=Counter, schema=SCHEMA, **options):
    return SimulatedTask(Simulator(source, schema, 0.9, always_add, **{"n_episodes": 2} | options), 0, 0)


def own_log(task, count=3, horizon=5):
    return task.problem(Dataset(1, 1, 0.0, count, horizon, "own"), 0).transitions


@pytest.mark.parametrize(
    ("source", "options", "earned"),
    [
        (Counter, {}, 1000),
        (Counter, {"max_steps": 1200}, 1200),
        (Counter, {"max_steps": 4, "arguments": {"stride": 3}}, 12),
        (lambda: gymnasium.make("Counter-v0", stride=2), {}, 16),
        ("Counter-v0", {"arguments": {"stride": 3}}, 24),
        ("Counter-v0", {"max_steps": 5}, 5),
        ("Counter-v0", {"max_steps": 20}, 8),
        ("Counter-v0", {"arguments": {"max_episode_steps": 20}}, 20),
    ],
)
def test_the_arguments_and_the_cap_reach_the_environment(source, options, earned):
    assert task_of(source, **options).best_return == earned


def test_the_cap_cuts_a_log_short_without_ending_it():
    log = task_of(max_steps=3).follow(0.0, 2, 10, np.random.default_rng(0))
    assert log.steps.tolist() == [0, 1, 2] * 2
    assert not log.terminated.any()


def test_a_horizon_adds_the_step_and_ends_the_episode():
    schema = Schema((Column("period"), Column("total")), SCHEMA.actions, False, Horizon(3, "period"))
    task = task_of(schema=schema, logger=lambda states: states[:, 0] == 2)
    log = own_log(task, count=60)  # more than run side by side
    assert log.states.tolist() == [[1, 0], [2, 0], [3, 1]] * 60
    assert log.next_states[:3, 0].tolist() == [2, 3, 4]
    assert log.terminated.tolist() == [False, False, True] * 60
    assert task.best_return == 3


@pytest.mark.parametrize(
    "options",
    [
        {"logger": lambda states: np.zeros(len(states), dtype=int), "logger_noise": 0.4},
        {"logger": lambda states: np.tile([0.8, 0.2], (len(states), 1))},
    ],
)
def test_the_logger_acts_in_the_log_with_known_probabilities(options):
    task = task_of(**options)
    log = own_log(task, count=200)
    assert task.has_behaviour
    assert log.actions.mean() == pytest.approx(0.2, abs=0.04)
    np.testing.assert_allclose(log.action_probabilities, np.where(log.actions, 0.2, 0.8))


def test_a_score_keeps_the_returns_behind_its_loss():
    task = task_of(max_steps=10)
    loss, returns = task.score(GreedyPolicy(lambda states: np.eye(2)[(states[:, 0] < 7).astype(int)]))
    assert returns == (7, 10, task.random_return)
    assert loss == 3 / (10 - task.random_return)


SHARED = Counter()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": SHARED}, "an id, or a function"),
        ({"source": lambda: SHARED}, "a new environment at each call"),
        ({"source": lambda: None}, "must return a Gymnasium environment"),
        ({"source": "Counter-v0", "arguments": {"strid": 2}}, "cannot make Counter-v0.*strid"),
        ({"schema": Schema.numeric(["total", "other"], SCHEMA.actions)}, "each of the schema's columns"),
        ({"n_episodes": 0}, "n_episodes must be"),
        ({"max_steps": 2.5}, "max_steps must be"),
        ({"logger_noise": 15}, "from 0 to 1"),
        ({"logger": None, "logger_noise": 0.1}, "needs a logger"),
        ({"logger": None}, "no behaviour policy"),
        ({"logger": lambda states: np.full(len(states), 2)}, "the logger must map"),
        ({"logger": lambda states: np.ones((len(states), 2))}, "the logger must map"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(RledError, match=message):
        own_log(task_of(**{"logger": always_add} | options))
