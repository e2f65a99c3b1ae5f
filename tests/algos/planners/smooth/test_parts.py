import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from rled.algos.base import Problem
from rled.algos.planners.smooth.coverage import Coverage
from rled.algos.planners.smooth.ensemble_ridge import EnsembleRidge, Moments
from rled.algos.planners.smooth.halves import OPPOSITES, READS
from rled.algos.planners.smooth.planning import FittedValueIteration
from rled.algos.planners.smooth.rollouts import Rollouts
from rled.algos.planners.smooth.selection import surest_gain
from rled.algos.planners.smooth.simulator import LearnedModel, unknown_rate
from rled.data.records import Demonstrations, Transitions
from rled.data.schema import Column, Schema
from rled.features.maps import Standardised
from rled.nuisance.linear_rules import sample_rules

LINE = Schema.numeric(["x"], [0, 1], finite=False)


def simulator_of(states, actions, rewards, next_states, terminated=None, schema=LINE, gamma=0.8):
    ends = np.zeros(len(states), dtype=bool) if terminated is None else terminated
    log = Transitions(states=states, actions=actions, rewards=rewards, next_states=next_states, terminated=ends)
    return LearnedModel(Problem(schema, gamma, transitions=log), np.random.default_rng(0))


def test_opposite_members_share_no_row_and_miss_none():
    np.testing.assert_array_equal(READS, ~READS[list(OPPOSITES)])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 4))
def test_the_ridge_solves_its_stacked_least_squares_problem(seed, n_actions, size):
    rng = np.random.default_rng(seed)
    features, targets = rng.normal(size=(n_actions, 6, size)), rng.normal(size=(n_actions, 6, 2))
    shared, own = rng.uniform(0.1, 3, (2, size))
    # The unknowns are the shared weights, then each action's departure from them.
    rows = np.vstack(
        [np.kron(np.append(1, pick), block) for pick, block in zip(np.eye(n_actions), features, strict=True)]
    )
    penalty = np.diag(np.append(shared, np.tile(own, n_actions)))
    solved = np.linalg.solve(rows.T @ rows + penalty, rows.T @ targets.reshape(-1, 2)).reshape(-1, size, 2)
    weights = Moments(features.mT @ features, features.mT @ targets).solve(shared, own)
    np.testing.assert_allclose(weights, solved[0] + solved[1:], atol=1e-9)


@pytest.mark.parametrize("n_actions", [2, 20])
def test_each_row_is_predicted_with_its_own_actions_weights(n_actions):
    rng = np.random.default_rng(0)
    ridge = EnsembleRidge(rng.normal(size=(1, n_actions, 3, 2)), np.array([1.0, 2.0]))
    features, actions = rng.normal(size=(9, 3)), rng.integers(n_actions, size=9)
    expected = [ridge.means + row @ ridge.weights[0, action] for row, action in zip(features, actions, strict=True)]
    np.testing.assert_allclose(ridge.predict(0, features, actions), expected)


def test_on_indicators_leverage_is_one_over_the_count_and_doubt_follows_it():
    coverage = Coverage(np.eye(3)[[0] * 999 + [1] * 4], np.zeros(1003, dtype=int), 2)
    features, actions = np.eye(3)[[0, 1, 2, 0]], np.array([0, 0, 0, 1])
    np.testing.assert_allclose(coverage.leverages(features, actions), [1 / 1000, 1 / 5, 1, 1], rtol=1e-5)
    np.testing.assert_allclose(coverage.doubts(features, actions), [0, 0.95, 0.99, 0.99], rtol=1e-5)


def test_a_short_log_still_doubts_what_it_has_seen_once():
    assert Coverage(np.eye(5), np.zeros(5, dtype=int), 1).doubts(np.eye(5), np.zeros(5, dtype=int)).min() > 0.4


@pytest.mark.parametrize(
    ("rewards", "endings", "expected"),
    [([3, -2], [], -2), ([3, 1], [-4], -4), ([-1, -1], [], 0), ([1, 1], [], 0), ([-1], [0], 0), ([-1], [0] * 10, -1)],
)
def test_what_the_unknown_is_taken_to_pay(rewards, endings, expected):
    assert unknown_rate(np.array(rewards), np.array(endings)) == expected


def test_a_gain_must_stand_out_from_the_members_disagreement():
    by_member = np.array([[0, 0, 0, 0], [9, -3, 8, -2], [1, 1.1, 0.9, 1]])
    returns = np.repeat(by_member[:, :, None], 10, axis=2)
    assert (surest_gain(returns), surest_gain(returns[:2])) == (2, 0)


def test_the_sampled_rules_match_the_posterior_by_quadrature():
    """With one input and two actions, a rule is an angle; or it reads the input alone, or the constant alone."""
    inputs, actions = np.array([-1.5, -1, -0.4, 0.2, 0.5, 0.8, 1.2, 1.6]), np.array([0, 0, 1, 0, 0, 1, 1, 1])
    angles = np.append(np.linspace(0, 2 * np.pi, 720, endpoint=False), np.arange(4) * np.pi / 2)
    prior = np.append(np.full(720, 1 / 3 / 720), np.full(4, 2 / 3 / 4))
    second = expit(8 * np.sqrt(2) * (np.outer(np.cos(angles), inputs) + np.sin(angles)[:, None]))
    slips = np.array([0.02, 0.1, 0.2, 0.35, 0.6])[:, None, None]
    posterior = prior * ((1 - slips) * np.where(actions, second, 1 - second) + slips / 2).prod(axis=2).sum(axis=0)

    shown = Demonstrations(states=inputs[:, None], actions=actions)
    sampled = sample_rules(Standardised(LINE, np.zeros(1), np.ones(1)), shown, np.random.default_rng(0))
    np.testing.assert_allclose(sampled.rules(shown.states)[:, 1], posterior @ second / posterior.sum(), atol=0.1)


def test_simulated_columns_move_together_as_the_logged_ones_do():
    rng = np.random.default_rng(0)
    schema = Schema((Column("x"), Column("y"), Column("sign", ("-", "+"))), (0, 1), finite=False)
    states, shocks = np.column_stack([rng.normal(size=(2000, 2)), rng.integers(2, size=2000)]), rng.normal(size=2000)
    following = np.column_stack([0.5 * states[:, 0] + shocks, -shocks, shocks > 0])
    simulator = simulator_of(states, rng.integers(2, size=2000), np.zeros(2000), following, schema=schema)
    drawn = simulator.step(0, np.tile([1.0, 0, 0], (1000, 1)), np.zeros(1000, dtype=int), rng.random(1000)).next_states
    np.testing.assert_allclose(drawn.mean(axis=0), [0.5, 0, 0.5], atol=0.2)
    np.testing.assert_allclose(drawn[:, :2].std(axis=0), 1, atol=0.15)
    assert np.corrcoef(drawn.T)[0, 1] < -0.95
    assert np.corrcoef(drawn.T)[0, 2] > 0.7


def test_trials_and_plans_match_a_closed_form():
    """x′ = x/2 + a and r = x, so that with γ = 0.8 the action 1 is always better, by the same gap."""
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-1, 3, (1000, 1)), rng.integers(2, size=1000)
    simulator = simulator_of(states, actions, states[:, 0], states / 2 + actions[:, None])
    returns = Rollouts(simulator, 0, np.ones((1, 1))).run(lambda numbers, _: np.eye(2)[numbers], 2, 3, rng)
    steps = np.arange(simulator.horizon)
    expected = [0.8**steps @ 0.5**steps, 0.8**steps @ (2 - 0.5**steps)]
    np.testing.assert_allclose(returns.forecast.mean(axis=1), expected, atol=0.02)
    advantages = FittedValueIteration(simulator, states, rng).plan(0, rng)(np.array([[0.0], [1.0], [2.0]]))
    np.testing.assert_allclose(advantages, [[-0.5, 0.5]] * 3, atol=0.1)


def test_a_final_prize_is_earned_once():
    rng = np.random.default_rng(0)
    states, actions = rng.normal(size=(400, 1)), rng.integers(2, size=400)
    simulator = simulator_of(states, actions, 10.0 * actions, states, terminated=actions == 1)
    returns = Rollouts(simulator, 0, np.zeros((1, 1))).run(lambda numbers, _: np.eye(2)[numbers], 2, 1, rng)
    np.testing.assert_allclose(returns.forecast[:, 0], [0, 10], atol=0.05)
