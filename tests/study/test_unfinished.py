"""Pseudo-rewards for outcomes that take time, against closed forms and SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rled.data.follow_up import Accruals, Lifetimes
from rled.data.records import Transitions
from rled.data.schema import Column, Horizon, Schema
from rled.study.reach import Reach
from rled.study.unfinished import with_completed_rewards


def log_of(follow_up, states=None, actions=None, weights=None):
    count = len(follow_up.watched)
    states = np.empty((count, 0)) if states is None else states.reshape(count, -1)
    schema = Schema(tuple(Column(f"x{i}") for i in range(states.shape[1])), ("a", "b"), False, Horizon(1))
    log = Transitions(
        states=states,
        actions=np.zeros(count, dtype=int) if actions is None else actions,
        rewards=follow_up.seen[:, 0],
        next_states=states,
        terminated=np.ones(count, dtype=bool),
        weights=weights,
        follow_up=follow_up,
    )
    return schema, log


def completed(follow_up, *columns, **more):
    return with_completed_rewards(*log_of(follow_up, *columns, **more), seed=0)


def censored(lifetimes, stops, window, is_chance=False):
    return Lifetimes.of(np.minimum(lifetimes, stops), lifetimes <= stops, window, is_chance)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.booleans())
def test_without_columns_each_action_gets_the_estimate_of_kaplan_and_meier(seed, is_chance):
    rng = np.random.default_rng(seed)
    actions = rng.integers(2, size=400)
    lifetimes, stops = rng.geometric(0.1 + 0.1 * actions), rng.integers(1, 16, 400)
    log = completed(censored(1.0 * lifetimes, 1.0 * stops, 8, is_chance), None, actions)
    for rows in (actions == 0, actions == 1):
        data = stats.CensoredData.right_censored(np.minimum(lifetimes, stops)[rows], (lifetimes > stops)[rows])
        survival = stats.ecdf(data).sf.evaluate(np.arange(9))
        assert log.rewards[rows].mean() == pytest.approx(1 - survival[8] if is_chance else survival[:8].sum())
        assert log.survival[rows].mean(axis=0) == pytest.approx(survival[1:], abs=1e-5)


def test_times_between_the_cuts_change_that_estimate_very_little():
    rng = np.random.default_rng(0)
    lifetimes, stops = 5 * rng.weibull(2, 5000), rng.exponential(6, 5000)
    data = stats.CensoredData.right_censored(np.minimum(lifetimes, stops), lifetimes > stops)
    area = 7 * stats.ecdf(data).sf.evaluate(np.linspace(0, 7, 20_000)).mean()
    assert completed(censored(lifetimes, stops, 7)).rewards.mean() == pytest.approx(area, abs=0.006)


def test_a_weight_counts_as_copies_do():
    rng = np.random.default_rng(0)
    lifetimes, stops, copies = 1.0 * rng.geometric(0.15, 300), 1.0 * rng.integers(1, 14, 300), rng.integers(1, 4, 300)
    weighted = completed(censored(lifetimes, stops, 8), weights=1.0 * copies)
    repeated = completed(censored(lifetimes.repeat(copies), stops.repeat(copies), 8))
    assert np.average(weighted.rewards, weights=copies) == pytest.approx(repeated.rewards.mean())


def test_one_stop_just_short_of_the_window_leaves_all_the_rewards_much_as_they_are():
    rng = np.random.default_rng(0)
    states = rng.normal(size=1000)
    lifetimes, stops = rng.exponential(np.exp(states)), np.full(1000, np.inf)
    stops[lifetimes.argmax()] = 1.999
    assert completed(censored(lifetimes, stops, 2), states).rewards == pytest.approx(lifetimes.clip(max=2), abs=0.01)


def test_stops_that_depend_on_the_state_bias_no_mean():
    rng = np.random.default_rng(0)
    states = rng.integers(2, size=20_000) * 1.0
    rates = 0.2 + 0.8 * states
    follow_up = censored(rng.exponential(1 / rates), rng.exponential(4 - 3 * states), 3)
    truth = ((1 - np.exp(-3 * rates)) / rates).mean()
    assert completed(follow_up, states).rewards.mean() == pytest.approx(truth, abs=0.02)
    assert completed(follow_up).rewards.mean() > truth + 0.06


@pytest.mark.parametrize("growth", [0.0, 1.0])
def test_the_date_adds_a_trend_where_there_is_one_and_no_bias_where_there_is_none(growth):
    rng = np.random.default_rng(1)
    ages = np.ceil(14 * rng.random(20_000))
    hazards = 0.08 * np.exp(-growth * (ages / 14 - 0.5))
    calendar = np.column_stack([-ages, -30 * ages % 7, rng.normal(size=len(ages))])
    log = completed(censored(1.0 * rng.geometric(hazards), ages, 12), calendar)
    assert log.rewards.mean() == pytest.approx(((1 - (1 - hazards) ** 12) / hazards).mean(), abs=0.07)


def test_sums_of_late_orders_and_refunds_are_completed():
    rng = np.random.default_rng(0)
    watched, rows = rng.uniform(0, 15, 20_000), rng.integers(20_000, size=60_000)
    delays, values = 10 * rng.beta(3, 1, 60_000), rng.choice([-4.0, 8.0], (60_000, 1))
    is_seen = delays <= watched[rows]
    log = completed(Accruals.of(watched, 10, rows[is_seen], delays[is_seen], values[is_seen]))
    assert log.rewards.mean() == pytest.approx(3 * 2.0, abs=0.2)


def test_a_log_reaches_only_as_far_as_each_common_action_was_watched():
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=2000)
    follow_up = censored(rng.exponential(30, 2000), 1.0 * rng.integers(1, np.where(actions, 7, 20)), 12)
    reach = Reach.of(*log_of(follow_up, None, actions))
    assert (reach.action, reach.time) == ("b", 6)


def test_a_window_beyond_the_last_lifetime_is_reached():
    rng = np.random.default_rng(0)
    follow_up = censored(rng.exponential(1, 2000), rng.uniform(0, 8, 2000), 100)
    assert Reach.of(*log_of(follow_up)).action is None
