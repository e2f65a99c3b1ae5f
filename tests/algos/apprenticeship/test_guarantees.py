"""The theory of Syed and Schapire (2007), on random small MDPs."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from rled.algos.apprenticeship import guarantees
from rled.algos.apprenticeship.expectations import estimate_expert
from rled.algos.apprenticeship.lpal import LPAL
from rled.algos.apprenticeship.mwal import KnownMWAL, game_matrix, mwal_rounds
from rled.algos.base import no_progress
from rled.mdp.feature_model import FeatureModel
from rled.mdp.planning import evaluate_policy
from rled.mdp.sampling import sample_trajectories
from tests.games import all_expectations, random_features, random_model, random_policy
from tests.support import random_mdp

seeds, discounts = st.integers(0, 10**6), st.floats(0.3, 0.97)


def bandit(features, gamma):
    """From the first state, action i leads for good to state i + 1."""
    n_actions = len(features) - 1
    targets = np.append(np.arange(n_actions), np.arange(n_actions).repeat(n_actions)) + 1
    steps, nowhere = sparse.csr_array(np.eye(len(features))[targets]), np.zeros(len(features), dtype=bool)
    states, start = np.arange(len(features), dtype=float)[:, None], np.eye(len(features))[0]
    return FeatureModel(states, steps, start, sparse.csr_array(np.array(features, float)), gamma, nowhere, nowhere)


def regret(model, expert, n_rounds):
    """What Corollary 1 bounds: the mean payoff of the weights, less that of the best single feature."""
    played = [(weights, response.expectations - expert) for weights, response in mwal_rounds(model, expert, n_rounds)]
    weights, gains = map(np.array, zip(*played, strict=True))
    return (weights * gains).sum(axis=1).mean() - gains.mean(axis=0).min()


@given(seeds, discounts)
def test_the_game_matrix_stays_between_0_and_1(seed, gamma):
    model = random_model(seed, n_states=3, n_actions=2, gamma=gamma)
    extreme = replace(model, features=model.features.sign())
    points = np.vstack([all_expectations(model), all_expectations(extreme)])
    entries = game_matrix(points[:, None], points, gamma)
    assert entries.min() >= -1e-12
    assert entries.max() <= 1 + 1e-12


def test_the_game_matrix_reaches_both_ends():
    np.testing.assert_allclose(
        game_matrix(np.array([10, -10, 3]), np.array([-10, 10, 3]), 0.9), [1, 0, 0.5], atol=1e-12
    )


@given(seeds, discounts, st.integers(1, 6), st.integers(1, 60))
def test_the_regret_is_within_the_corrected_corollary_1(seed, gamma, n_features, n_rounds):
    model = random_model(seed, n_features=n_features, gamma=gamma)
    expert = model.expectations(random_policy(model, seed))
    assert regret(model, expert, n_rounds) <= guarantees.regret_bound(n_features, n_rounds, gamma) + 1e-9


def test_corollary_1_as_printed_fails():
    model, gamma, n_rounds = bandit([[0, 0], [1, -1]], 0.9), 0.9, 100
    delta_t = np.sqrt(2 * np.log(2) / n_rounds) + np.log(2) / n_rounds
    assert guarantees.regret_bound(2, n_rounds, gamma) == pytest.approx(4 * delta_t / (1 - gamma))
    assert 10 * delta_t < regret(model, np.zeros(2), n_rounds) <= 4 * delta_t / (1 - gamma)


@settings(max_examples=8)
@given(seeds)
def test_the_margin_approaches_the_game_value_at_that_rate(seed):
    model = random_model(seed)
    expert = model.expectations(random_policy(model, seed))
    value = LPAL().play(model, expert, no_progress).diagnostics["game_value"]
    for n_rounds in (10, 300):
        outcome = KnownMWAL(rounds=n_rounds).play(model, expert, no_progress)
        margin = (model.expectations(outcome.stationary) - expert).min()
        assert value - guarantees.regret_bound(3, n_rounds, model.gamma) <= margin <= value + 1e-7
        assert value <= outcome.diagnostics["game_value_at_most"] + 1e-7


def test_the_gap_to_the_game_value_falls_as_the_root_of_the_rounds():
    model, expert = bandit([[0, 0], [1, -0.2], [-1, 0.8]], 0.8), np.zeros(2)
    value = LPAL().play(model, expert, no_progress).diagnostics["game_value"]
    assert value == pytest.approx(0.2 * 0.8 / (1 - 0.8))  # the first action 3 times in 5 evens the features at 0.2
    outcomes = [KnownMWAL(rounds=rounds).play(model, expert, no_progress) for rounds in (100, 1600)]
    coarse, fine = (value - model.expectations(outcome.stationary).min() for outcome in outcomes)
    assert coarse / fine == pytest.approx(4, rel=0.25)


def test_lemma_1_holds_more_often_than_it_promises():
    mdp, n_trajectories, truncation = random_mdp(0, gamma=0.7), 200, 0.01
    model, errors = FeatureModel.of(mdp.dynamics, random_features(mdp, 0), mdp.gamma), []
    policy, horizon = random_policy(model, 0), guarantees.horizon_needed(truncation, mdp.gamma)
    for seed in range(20):
        shown = sample_trajectories(mdp, policy, n_trajectories, horizon, np.random.default_rng(seed))
        estimate = estimate_expert(model, shown, complete_tails=False)
        assert estimate.tail_error <= truncation
        errors.append(np.abs(estimate.expectations - model.expectations(policy)).max())
    bound = guarantees.sampling_error(3, n_trajectories, mdp.gamma, delta=0.05) + truncation
    assert bound / 10 < max(errors) <= bound


@given(seeds, discounts, st.floats(0, 1))
def test_lemma_2_bounds_the_effect_of_a_reward_outside_the_features(seed, gamma, reward_error):
    model, rng = random_model(seed, gamma=gamma), np.random.default_rng(seed)
    weights, policy = rng.dirichlet(np.ones(3)), random_policy(model, seed)

    def gap(offsets):
        rewards = (model.features @ weights + offsets)[:, None]
        value = model.start @ evaluate_policy(model.transitions, rewards, gamma, policy)
        return abs(value - weights @ model.expectations(policy))

    bound = guarantees.representation_bound(reward_error, gamma)
    assert gap(rng.uniform(-reward_error, reward_error, model.n_states)) <= bound + 1e-9
    assert gap(reward_error) == pytest.approx(bound, abs=1e-9)


@given(seeds, discounts, st.floats(0, 1))
def test_lemma_3_the_induced_model_is_pessimistic(seed, gamma, known_share):
    model = random_model(seed, gamma=gamma)
    known = np.random.default_rng(seed).random((model.n_states, model.n_actions)) < known_share
    induced = model.induced(known)
    policy = random_policy(induced, seed)
    np.testing.assert_allclose(induced.transitions.sum(axis=1), 1)
    loss = model.expectations(policy[:-1]) - induced.expectations(policy)
    assert np.abs(loss).max() < 1e-9 if known.all() else loss.min() > 0


def test_the_induced_model_follows_definition_1():
    induced = bandit([[0.1], [0.2], [0.3]], 0.9).induced(np.array([[1, 1], [0, 1], [0, 0]], dtype=bool))
    # The second action of state 0 is known, but leads to a state with no known pair.
    np.testing.assert_array_equal(induced.transitions.toarray(), np.eye(4)[[1, 3, 3, 1, 3, 3, 3, 3]])
    np.testing.assert_array_equal(induced.features.toarray().ravel(), [0.1, 0.2, 0.3, -1])


def visited_pairs(model, policy, eta, horizon):
    """Definition 2: the pairs that a trajectory of H steps meets with a chance of at least η/(|S||A|)."""
    chances = np.zeros(policy.size)
    for pair in range(policy.size):
        here = model.start
        for _ in range(horizon):
            flow = (here[:, None] * policy).ravel()
            chances[pair] += flow[pair]
            flow[pair] = 0
            here = flow @ model.transitions.toarray()
    return (chances >= eta / policy.size).reshape(policy.shape)


@given(seeds, st.floats(0.3, 0.8), st.floats(0.01, 0.5))
def test_lemma_4_the_expert_loses_little_in_the_model_that_it_visits(seed, gamma, eta):
    model, truncation = random_model(seed, gamma=gamma), 0.01
    policy = random_policy(model, seed) ** 4  # so that some pairs are rare
    policy /= policy.sum(axis=1, keepdims=True)
    induced = model.induced(visited_pairs(model, policy, eta, guarantees.horizon_needed(truncation, gamma)))
    loss = model.expectations(policy) - induced.expectations(np.vstack([policy, policy[:1]]))
    assert np.abs(loss).max() <= guarantees.induced_bound(eta, truncation, gamma)


def test_lemma_4_as_printed_fails():
    """The first step spreads the chance η, less a little, over pairs too rare to count."""
    n_actions, gamma, eta, truncation = 4, 0.95, 0.2, 0.01
    n_states = 13
    rare = 0.99 * eta / (n_states * n_actions)
    # Every state but the first is a start with one visit, and all actions lead to the first.
    start = np.append(1 - rare * n_actions * (n_states - 1), np.full(n_states - 1, rare * n_actions))
    steps, nowhere = sparse.csr_array(np.eye(n_states)[[0] * n_states * n_actions]), np.zeros(n_states, dtype=bool)
    model = FeatureModel(
        start[:, None], steps, start, sparse.csr_array(np.ones((n_states, 1))), gamma, nowhere, nowhere
    )
    policy = np.full((n_states + 1, n_actions), 1 / n_actions)
    induced = model.induced(visited_pairs(model, policy[:-1], eta, guarantees.horizon_needed(truncation, gamma)))
    loss = (model.expectations(policy[:-1]) - induced.expectations(policy)).item()
    assert eta / (1 - gamma) + truncation < loss <= guarantees.induced_bound(eta, truncation, gamma)


@given(seeds, discounts, st.floats(0, 1))
def test_lemma_5_near_transitions_give_near_values(seed, gamma, blend):
    model, other = random_model(seed, gamma=gamma), random_model(seed + 1)
    near = replace(model, transitions=(1 - blend) * model.transitions + blend * other.transitions)
    distance, policy = abs(near.transitions - model.transitions).sum(axis=1).max(), random_policy(model, seed)
    gap = np.abs(near.expectations(policy) - model.expectations(policy)).max()
    assert gap <= guarantees.simulation_bound(distance, gamma) + 1e-9


@given(st.integers(2, 1000), st.floats(1e-3, 0.5), discounts)
def test_the_sizes_give_the_errors_that_they_were_asked_for(n_features, error, gamma):
    assert guarantees.regret_bound(n_features, guarantees.rounds_needed(n_features, error, gamma), gamma) <= error
    needed = guarantees.trajectories_needed(n_features, error, gamma, 0.1)
    enough, too_few = (guarantees.sampling_error(n_features, count, gamma, 0.1) for count in (needed, needed - 1))
    assert enough <= error < too_few
    assert gamma ** guarantees.horizon_needed(error, gamma) / (1 - gamma) <= error


@given(st.integers(2, 30), st.integers(2, 5), st.floats(0.01, 1))
def test_lemma_6_can_be_read_in_both_directions(n_states, n_actions, error):
    sizes = n_states, n_actions
    count, n_trajectories = (
        guarantees.count_needed(*sizes, error),
        guarantees.model_trajectories_needed(*sizes, error, 0.1),
    )
    assert error * 0.99 <= guarantees.transition_error(*sizes, n_trajectories, count, 0.1) <= error + 1e-6
    assert guarantees.transition_error(*sizes, 1, count, 0.1) == 2
