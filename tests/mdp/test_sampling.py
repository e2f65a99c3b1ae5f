from dataclasses import replace

import numpy as np
from scipy import stats

from rled.mdp.sampling import sample_trajectories
from tests.support import random_mdp

UNIFORM = np.full((6, 3), 1 / 3)


def test_steps_follow_the_policy_and_the_dynamics():
    mdp, rng = random_mdp(0), np.random.default_rng(0)
    policy = rng.dirichlet(np.full(3, 5), size=6)
    log = sample_trajectories(mdp, policy, 20_000, 3, rng)
    states, successors = log.states[:, 0].astype(int), log.next_states[:, 0].astype(int)

    counts = np.zeros((6, 3, 6))
    np.add.at(counts, (states, log.actions, successors), 1)
    expected = (np.bincount(states)[:, None] * policy)[..., None] * mdp.dynamics.transitions.toarray().reshape(6, 3, 6)
    assert stats.chisquare(counts.ravel(), expected.ravel(), ddof=5).pvalue > 0.001
    assert stats.chisquare(np.bincount(states[log.steps == 0])).pvalue > 0.001
    np.testing.assert_array_equal(log.rewards, mdp.rewards[states, log.actions])
    np.testing.assert_array_equal(log.action_probabilities, policy[states, log.actions])


def test_each_step_starts_where_the_last_one_ended():
    log = sample_trajectories(random_mdp(1), UNIFORM, 7, 4, np.random.default_rng(0))
    assert log.episodes.tolist() == np.arange(7).repeat(4).tolist()
    assert log.steps.tolist() == [0, 1, 2, 3] * 7
    np.testing.assert_array_equal(log.next_states.reshape(7, 4)[:, :-1], log.states.reshape(7, 4)[:, 1:])
    assert not log.terminated.any()


def test_a_terminal_state_ends_the_episode():
    mdp = random_mdp(2)
    dynamics = replace(mdp.dynamics, terminal=np.arange(6) == 5, start=np.eye(6)[0])
    log = sample_trajectories(replace(mdp, dynamics=dynamics), UNIFORM, 50, 1000, np.random.default_rng(0))
    np.testing.assert_array_equal(log.terminated, log.next_states[:, 0] == 5)
    np.testing.assert_array_equal(log.terminated, ~log.continues())
