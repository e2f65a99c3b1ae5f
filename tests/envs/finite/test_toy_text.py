from functools import partial

import gymnasium
import numpy as np
import pytest

from rled.envs.finite.toy_text import ACTION_NAMES, ToyText, decode
from rled.envs.simulated.gym import play
from rled.experiment.exact import exact_value
from rled.experiment.rollouts import roll_out_policy
from rled.experiment.tasks import FiniteTask
from rled.mdp.sampling import sample_trajectories
from rled.plugin import MixedPolicy, StochasticPolicy, TableScores


def noisy_expert(mdp, noise):
    chances = (1 - noise) * FiniteTask(mdp, 0, 0).expert + noise / mdp.dynamics.n_actions
    return StochasticPolicy(TableScores.of(mdp.dynamics.states, chances))


def assert_agrees_with_gymnasium(env_id, mdp, policy, n_episodes):
    returns = roll_out_policy(
        partial(play, env_id, None), policy, mdp.gamma, n_episodes, 0, lambda seen: decode(env_id, seen[:, 0])
    ).discounted
    tolerance = 3 * returns.std() / np.sqrt(n_episodes)
    assert tolerance < 0.25 * abs(returns.mean())
    assert returns.mean() == pytest.approx(exact_value(mdp, policy), abs=tolerance)


@pytest.mark.parametrize(
    ("env_id", "noise", "n_episodes"),
    [("Taxi-v4", 0.05, 800), ("CliffWalking-v1", 0.1, 600), ("FrozenLake-v1", 0.05, 500), ("FrozenLake8x8-v1", 0, 300)],
)
def test_exact_values_agree_with_roll_outs_in_gymnasium(env_id, noise, n_episodes):
    mdp = ToyText(env_id, gamma=0.98).build(None)
    assert_agrees_with_gymnasium(env_id, mdp, noisy_expert(mdp, noise), n_episodes)


def test_a_mixed_policy_is_rolled_out_as_it_is_scored():
    mdp = ToyText("FrozenLake-v1", gamma=0.98).build(None)
    good, aimless = noisy_expert(mdp, 0), noisy_expert(mdp, 1)
    mixed = MixedPolicy((good, aimless), np.array([0.5, 0.5]), noisy_expert(mdp, 0.5))
    assert exact_value(mdp, mixed) > 3 * exact_value(mdp, mixed.stationary)
    assert_agrees_with_gymnasium("FrozenLake-v1", mdp, mixed, 600)


def test_the_shortest_walk_along_the_cliff_takes_13_steps_and_then_ends():
    mdp = ToyText("CliffWalking-v1").build(None)
    expert = noisy_expert(mdp, 0)
    assert exact_value(mdp, expert) == pytest.approx(-(1 - 0.99**13) / 0.01)
    walk = sample_trajectories(mdp, expert.probabilities(mdp.dynamics.states), 1, 50, np.random.default_rng(0))
    assert [ACTION_NAMES["CliffWalking-v1"][action] for action in walk.actions] == ["up", *["right"] * 11, "down"]
    assert walk.terminated.tolist() == [False] * 12 + [True]


def test_the_taxi_is_decoded_as_gymnasium_decodes_it():
    taxi = gymnasium.make("Taxi-v4").unwrapped
    np.testing.assert_array_equal(decode("Taxi-v4", np.arange(500)), [list(taxi.decode(state)) for state in range(500)])


@pytest.mark.parametrize(
    ("env_id", "state"), [("Taxi-v4", 241), ("CliffWalking-v1", 14), ("FrozenLake-v1", 10), ("FrozenLake8x8-v1", 18)]
)
def test_the_names_of_the_actions_are_their_directions(env_id, state):
    dynamics = ToyText(env_id).build(None).dynamics
    moves = {"north": (-1, 0), "up": (-1, 0), "south": (1, 0), "down": (1, 0), "east": (0, 1), "right": (0, 1)}
    for action, name in enumerate(ACTION_NAMES[env_id][:4]):
        mean_move = (dynamics.transitions @ dynamics.states)[state * dynamics.n_actions + action] - dynamics.states[
            state
        ]
        np.testing.assert_array_equal(np.sign(mean_move[:2].round(9)), moves.get(name, (0, -1)))


def test_the_log_holds_the_reward_that_was_paid_and_not_its_mean():
    mdp = ToyText("FrozenLake-v1").build(None)
    log = sample_trajectories(mdp, FiniteTask(mdp, 0, 0).expert, 50, 100, np.random.default_rng(0))
    assert log.rewards.any()
    np.testing.assert_array_equal(log.rewards, (log.next_states == 3).all(axis=1))
