from dataclasses import replace

import numpy as np
import pytest

from rled.envs.finite.highway import MOVES, Highway
from rled.mdp.planning import evaluate_policy, solve


@pytest.fixture(scope="module")
def mdp():
    return Highway().build(np.random.default_rng(0))


def solution_of(mdp):
    return solve(mdp.dynamics.continuation, mdp.rewards, mdp.gamma)


def test_the_number_of_states_with_each_reward(mdp):
    rewards, counts = np.unique(mdp.rewards[:, 0], return_counts=True)
    assert dict(zip(rewards, counts, strict=True)) == {-1: 81, -0.5: 306, 0: 228, 1: 114}
    assert not np.ptp(mdp.rewards, axis=1).any()


# The first value is the one that Klein's published code records.
@pytest.mark.parametrize(("gamma", "value"), [(0.9, 7.74390968), (0.99, 97.572375)])
def test_the_mean_optimal_value(mdp, gamma, value):
    assert solution_of(replace(mdp, gamma=gamma)).values.mean() == pytest.approx(value, abs=1e-6)


def test_the_mean_value_of_the_random_policy(mdp):
    values = evaluate_policy(mdp.dynamics.continuation, mdp.rewards, mdp.gamma, np.full((729, 5), 0.2))
    assert values.mean() == pytest.approx(-15.464954, abs=1e-6)


def test_the_expert_takes_the_first_of_tied_actions(mdp):
    solution = solution_of(mdp)
    is_optimal = solution.q >= solution.q.max(axis=1, keepdims=True) - 1e-8
    assert (is_optimal.sum(axis=1) > 1).sum() == 156
    np.testing.assert_array_equal(solution.actions, is_optimal.argmax(axis=1))


@pytest.mark.parametrize(
    ("state", "action", "successors"),
    [
        ((0, 4, 2, 1), "faster", [(1, 4, 3, 1)]),
        ((2, 0, 1, 2), "left", [(2, 0, 4, 2)]),
        ((1, 8, 7, 0), "slower", [(0, 8, 1, 0), (0, 8, 1, 1), (0, 8, 1, 2)]),
    ],
)
def test_traffic_moves_at_the_speed_before_the_action(mdp, state, action, successors):
    states = [tuple(row) for row in mdp.dynamics.states]
    chances = mdp.dynamics.transitions[[states.index(state) * 5 + list(MOVES).index(action)]].toarray()[0]
    assert {states[i]: chances[i] for i in np.flatnonzero(chances)} == dict.fromkeys(successors, 1 / len(successors))
