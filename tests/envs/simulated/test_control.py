"""The simulated tasks, and the roll-outs that score them."""

import sys
from functools import partial

import gymnasium
import numpy as np
import pytest

from rled.envs.simulated.control import Acrobot, CartPole, MountainCar
from rled.envs.simulated.gym import Simulator, play
from rled.experiment.rollouts import roll_out
from rled.experiment.tasks import Dataset, SimulatedTask, make_task
from rled.plugin import GreedyPolicy, RledError, Schema, StochasticPolicy
from tests.support import task_and_problem


@pytest.mark.parametrize(
    ("environment", "least", "at_random"),
    [(CartPole(episodes=5), 500, 40), (Acrobot(episodes=3), -110, -450), (MountainCar(episodes=5), -125, -200)],
)
def test_the_loss_runs_from_the_controller_to_the_random_policy(environment, least, at_random):
    task = make_task(environment, 0, 0)
    n_actions = task.simulator.schema.n_actions
    assert task.best_return >= least
    assert task.random_return <= at_random
    assert task.loss(GreedyPolicy(lambda states: np.eye(n_actions)[environment.expert(states)])) == 0
    assert task.loss(StochasticPolicy(lambda states: np.ones((len(states), n_actions)))) == 1


def test_a_log_replays_step_for_step_in_gymnasium():
    log, env = task_and_problem(MountainCar(), random_trajectories=3)[1].transitions, gymnasium.make("MountainCar-v0")
    env.reset(seed=0)
    for state, action, reward, arrival in zip(log.states, log.actions, log.rewards, log.next_states, strict=True):
        env.unwrapped.state = state
        observation, paid, *_ = env.step(action)
        np.testing.assert_allclose(observation, arrival, atol=1e-6)
        assert paid == reward


def test_a_fall_terminates_and_a_time_limit_does_not():
    task = make_task(CartPole(), 0, 0)
    balanced, fallen = (task.follow(noise, 1, 600, np.random.default_rng(0)) for noise in (0.0, 1.0))
    assert (len(balanced), balanced.terminated.any()) == (500, False)
    assert fallen.terminated.tolist() == [False] * (len(fallen) - 1) + [True]


def test_an_episode_depends_on_the_seed_and_its_number_alone():
    def returns(n_episodes, seed):
        return roll_out(
            partial(play, "CartPole-v1", None), lambda seen: (seen[:, 2] > 0).astype(int), 0.9, n_episodes, seed
        )

    few, many = returns(5, 0), returns(55, 0)
    np.testing.assert_array_equal(few.plain, many.plain[:5])
    np.testing.assert_allclose(many.discounted, (1 - 0.9**many.plain) / 0.1)
    assert (returns(5, 1).plain != few.plain).any()


def test_the_behaviour_setting_decides_who_acts_in_the_log():
    task = make_task(CartPole(), 0, 0)
    for behaviour, agreement in ("random", 0.5), ("epsilon_greedy", 0.85):
        log = task.problem(Dataset(1, 1, 0.0, 50, 20, behaviour), 0).transitions
        agrees = log.actions == CartPole().expert(log.states)
        assert agrees.mean() == pytest.approx(agreement, abs=0.05)
        np.testing.assert_allclose(log.action_probabilities, np.where(agrees, agreement, 1 - agreement))


@pytest.mark.parametrize(("env_id", "message"), [("CartPol-v1", "'CartPole-v1'"), ("Pendulum-v1", "discrete actions")])
def test_an_unusable_environment_is_refused(env_id, message):
    with pytest.raises(RledError, match=message):
        roll_out(partial(play, env_id, None), lambda seen: np.zeros(len(seen), int), 0.9, 1, 0)


def test_an_action_that_the_environment_lacks_is_refused():
    with pytest.raises(RledError, match="no action 2"):
        roll_out(partial(play, "CartPole-v1", np.array([0, 2])), lambda seen: np.full(len(seen), 1), 0.9, 1, 0)


def test_without_gymnasium_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(RledError, match=r"pip install '.\[gym\]'"):
        CartPole().build(None)


class Ladder(gymnasium.Env):
    """The rung is the observation, and climbing pays."""

    observation_space, action_space = gymnasium.spaces.Discrete(5), gymnasium.spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        self.rung = 2
        return self.rung, {}

    def step(self, action):
        assert action in self.action_space
        self.rung = int(np.clip(self.rung + action, 0, 4))
        return self.rung, float(action), False, False, {}


def test_a_simulator_takes_discrete_observations_and_actions_from_any_start():
    gymnasium.register("Ladder-v0", Ladder, max_episode_steps=3)
    schema = Schema.numeric(["rung"], ["down", "stay", "up"])
    task = SimulatedTask(Simulator("Ladder-v0", schema, 0.9, lambda states: np.full(len(states), 2)), 0, 0)
    log = task.follow(0.0, 1, 3, np.random.default_rng(0))
    assert log.states.tolist() == [[2], [3], [4]] and log.actions.tolist() == [2] * 3 and task.best_return == 3
    wrong = SimulatedTask(Simulator("Ladder-v0", schema, 0.9, lambda states: np.full(len(states), -1)), 0, 0)
    with pytest.raises(RledError, match="positions in schema"):
        wrong.follow(0.0, 1, 3, np.random.default_rng(0))
