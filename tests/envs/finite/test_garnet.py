import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rled.envs.finite.garnet import Garnet


def build(seed=0, **settings):
    return Garnet(**settings).build(np.random.default_rng(seed))


def test_the_defaults_are_the_papers():
    mdp = build()
    assert {tuple(state) for state in mdp.dynamics.states} == set(itertools.product(range(1, 6), repeat=3))
    assert sorted(mdp.rewards.tolist()) == [[0] * 5] * 113 + [[1] * 5] * 12
    assert mdp.gamma == 0.99
    np.testing.assert_allclose(mdp.dynamics.start, 1 / 125)


@given(st.integers(1, 3), st.integers(2, 4), st.integers(1, 8), st.sampled_from([1e-4, 0.3, 1.0, 100.0]))
def test_each_pair_has_as_many_distinct_next_states_as_asked(dimensions, side, branching, sigma):
    branching = min(branching, side**dimensions)
    mdp = build(dimensions=dimensions, side=side, actions=2, branching=branching, sigma=sigma)
    chances = mdp.dynamics.transitions.toarray()
    assert ((chances > 0).sum(axis=1) == branching).all()
    np.testing.assert_allclose(chances.sum(axis=1), 1)


# At the smaller σ nearly every second draw repeats the first, which takes the other path.
@pytest.mark.parametrize("sigma", [2.0, 0.1])
def test_next_states_are_drawn_without_replacement_with_gaussian_weights(sigma):
    mdps = [build(seed, dimensions=2, side=3, actions=256, branching=2, sigma=sigma) for seed in range(4)]
    weights = np.exp(-((mdps[0].dynamics.states - [1, 1]) ** 2).sum(axis=1) / (2 * sigma))
    first = weights / weights.sum()
    ordered = np.outer(first / (1 - first), first) * (1 - np.eye(9))
    chances = ordered.sum(axis=0) + ordered.sum(axis=1)
    counts = sum((mdp.dynamics.transitions[:256].toarray() > 0).sum(axis=0) for mdp in mdps)
    for count, chance in zip(counts, chances, strict=True):
        assert stats.binomtest(count, 1024, min(1, chance)).pvalue > 1e-4


def test_probabilities_are_pieces_of_the_unit_interval():
    pieces = build(actions=20).dynamics.transitions.data[::5]
    assert stats.kstest(pieces, stats.beta(1, 4).cdf).pvalue > 0.001


def test_the_generator_alone_decides_the_mdp():
    first, again, other = (build(seed).dynamics.transitions.toarray() for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
