"""The iterative solver against dense algebra, on chains that suit it and on chains that do not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from rled.envs.finite.garnet import Garnet
from rled.mdp.iterative import Rows, approach
from rled.mdp.planning import discounted_sum, solve


def deterministic(successors, n_states):
    return sparse.csr_array(
        (np.ones(len(successors)), successors, np.arange(len(successors) + 1)), (len(successors), n_states)
    )


@given(st.integers(0, 10_000), st.sampled_from([0.0, 0.5, 0.99]))
def test_iteration_alone_reaches_rounding_error(seed, gamma):
    rng = np.random.default_rng(seed)
    chain, payoffs, values = rng.dirichlet(np.full(30, 0.1), size=30), rng.normal(size=30), rng.normal(size=30)
    assert approach(*Rows.of(sparse.csr_array(chain)), payoffs, gamma, values, 0.0, 100)
    np.testing.assert_allclose(values, np.linalg.solve(np.eye(30) - gamma * chain, payoffs), atol=1e-10)


@pytest.mark.parametrize("n_states", [150, 1000, 3000])
@pytest.mark.parametrize("gamma", [0.9, 0.9999])
def test_a_ring_that_defeats_iteration_has_its_closed_form(n_states, gamma):
    ring = deterministic((np.arange(n_states) + 1) % n_states, n_states)
    values = discounted_sum(ring, np.eye(1, n_states, n_states - 1)[0], gamma)
    np.testing.assert_allclose(values, gamma ** np.arange(n_states)[::-1] / (1 - gamma**n_states), atol=1e-10)


@given(st.integers(0, 10_000), st.sampled_from([0.5, 0.99, 0.9999]), st.sampled_from([1e-200, 1.0, 1e200]))
def test_rough_evaluations_end_at_the_exact_optimum_despite_ties(seed, gamma, scale):
    rng = np.random.default_rng(seed)
    transitions, rewards = deterministic(rng.integers(40, size=120), 40), rng.integers(-1, 1, size=(40, 3))
    values = solve(transitions, scale * rewards, gamma, initial_actions=rng.integers(3, size=40)).values / scale
    np.testing.assert_allclose((rewards + gamma * (transitions @ values).reshape(40, 3)).max(axis=1), values, atol=1e-8)


def test_a_large_garnet_meets_bellmans_equation():
    mdp = Garnet(dimensions=4, side=9).build(np.random.default_rng(0))
    values = solve(mdp.dynamics.continuation, mdp.rewards, mdp.gamma).values
    backed_up = mdp.rewards + mdp.gamma * (mdp.dynamics.transitions @ values).reshape(mdp.rewards.shape)
    np.testing.assert_allclose(backed_up.max(axis=1), values, atol=1e-9)
