import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mdptoolbox.mdp import PolicyIteration
from scipy import sparse

from rled.envs.finite.garnet import Garnet
from rled.errors import RledError
from rled.mdp.planning import evaluate_policy, occupancy, solve
from rled.streams import stream
from tests.support import random_mdp


def corridor(n_states):
    """Action 0 stays and action 1 moves right. The last state keeps the walker and pays 1 a step."""
    states = np.arange(n_states)
    successors = np.column_stack([states, np.minimum(states + 1, n_states - 1)]).ravel()
    transitions = sparse.csr_array((np.ones(2 * n_states), (np.arange(2 * n_states), successors)))
    rewards = np.zeros((n_states, 2))
    rewards[-1] = 1
    return transitions, rewards


@pytest.mark.parametrize("n_states", [5, 300, 2500])
def test_a_corridor_has_its_closed_form_values(n_states):
    transitions, rewards = corridor(n_states)
    gamma, distances = 0.999, np.arange(n_states)[::-1]
    solution = solve(transitions, rewards, gamma, initial_actions=np.ones(n_states, dtype=int))
    np.testing.assert_allclose(solution.values, gamma**distances / (1 - gamma), rtol=1e-8)
    assert solution.actions.tolist() == [1] * (n_states - 1) + [0]

    # A walker who tosses a coin waits a geometric time in each state.
    values = evaluate_policy(transitions, rewards, gamma, np.full((n_states, 2), 0.5))
    np.testing.assert_allclose(values, (gamma / (2 - gamma)) ** distances / (1 - gamma), rtol=1e-8)


@pytest.mark.parametrize("side", [3, 5, 7])
def test_policy_iteration_agrees_with_pymdptoolbox(side):
    mdp = Garnet(side=side).build(stream(0, "env", side))
    n_states, n_actions = mdp.rewards.shape
    by_action = mdp.dynamics.transitions.toarray().reshape(n_states, n_actions, n_states).transpose(1, 0, 2)
    other = PolicyIteration(by_action, mdp.rewards, mdp.gamma)
    other.run()
    solution = solve(mdp.dynamics.continuation, mdp.rewards, mdp.gamma)
    np.testing.assert_allclose(solution.values, other.V, rtol=1e-9)
    assert solution.actions.tolist() == list(other.policy)


@given(st.integers(0, 10_000))
def test_the_solution_is_the_best_of_all_allowed_policies(seed):
    mdp = random_mdp(seed, n_states=3)
    model = mdp.dynamics.continuation, mdp.rewards, mdp.gamma
    allowed = np.random.default_rng(seed).permuted(np.tile([True, True, False], (3, 1)), axis=1)
    policies = itertools.product(*map(np.flatnonzero, allowed))
    best = np.max([evaluate_policy(*model, np.eye(3)[list(actions)]) for actions in policies], axis=0)
    solution = solve(*model, allowed)
    np.testing.assert_allclose(solution.values, best, atol=1e-9)
    assert allowed[np.arange(3), solution.actions].all()


@given(st.integers(0, 10_000))
def test_occupancy_prices_a_policy_as_its_values_do(seed):
    mdp = random_mdp(seed)
    dynamics, policy = mdp.dynamics, np.random.default_rng(seed).dirichlet(np.ones(3), size=6)
    visits = occupancy(dynamics.continuation, dynamics.start, mdp.gamma, policy)
    values = evaluate_policy(dynamics.continuation, mdp.rewards, mdp.gamma, policy)
    assert visits.sum() == pytest.approx(1 / (1 - mdp.gamma))
    assert visits @ (policy * mdp.rewards).sum(axis=1) == pytest.approx(dynamics.start @ values)


def test_an_endless_episode_has_no_undiscounted_value():
    with pytest.raises(RledError, match="never ends"):
        evaluate_policy(*corridor(4), 1.0, np.full((4, 2), 0.5))
