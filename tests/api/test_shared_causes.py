"""Causes that whole days or groups share, effects that come late, and logs of mixed origin."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rled
from tests.tables import BEFORE

N = 3000
FIRST_DAY = pd.Timestamp("2024-03-01")


def effect(log, **keywords):
    return rled.evaluate(rled.always(1), log, against=rled.always(0), quiet=True, **keywords, **BEFORE)


def confounded_by(cause, rng, **columns):
    """The action does nothing. Unadjusted, it seems to add about 1."""
    action = 1 * (rng.random(N) < expit(1.5 * cause))
    return pd.DataFrame(
        {"x": rng.normal(size=N), "action": action, "reward": 2 * cause + rng.normal(size=N), **columns}
    )


@pytest.mark.parametrize("kind", ["month ends", "busy weeks", "busy days"])
def test_a_calendar_that_is_not_smooth(kind):
    rng = np.random.default_rng(0)
    days = rng.integers(600, size=N)
    dates, shocks = FIRST_DAY + pd.to_timedelta(days, "D"), rng.normal(0, 0.7, 600)
    cause = {"month ends": 1.5 * (dates.day > 25) - 0.5, "busy weeks": shocks[days // 7], "busy days": shocks[days]}
    gain = effect(confounded_by(cause[kind], rng, sold=dates)).gain
    assert abs(gain.estimate) < 0.2
    assert gain.ci_high - gain.ci_low < 0.3


@pytest.mark.parametrize("spelling", ["20240301", "Unix", "Excel"])
def test_dates_saved_as_numbers_are_dates(spelling):
    rng = np.random.default_rng(0)
    dates = FIRST_DAY + pd.to_timedelta(rng.integers(600, size=N), "D")
    numbers = {
        "20240301": dates.strftime("%Y%m%d").astype(int),
        "Unix": (dates - pd.Timestamp(0)) // pd.Timedelta(seconds=1),
        "Excel": (dates - pd.Timestamp("1899-12-30")).days,
    }
    log = confounded_by(1.5 * (dates.day_of_week > 4) - 0.5, rng, date=dates)
    assert effect(log.assign(date=numbers[spelling])).gain == effect(log).gain


def test_a_code_saved_as_a_number():
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=N)
    assert abs(effect(confounded_by(rng.normal(0, 0.7, 300)[codes], rng, postcode=codes)).gain.estimate) < 0.2


def test_a_trial_that_draws_each_days_action_has_days_for_units():
    rng = np.random.default_rng(0)
    days = rng.integers(80, size=N)
    log = pd.DataFrame({"date": FIRST_DAY + pd.to_timedelta(days, "D"), "action": rng.integers(2, size=80)[days]})
    result = effect(log.assign(reward=log.action + rng.normal(0, 0.4, 80)[days] + rng.normal(size=N)))
    assert (result.n_units, result.verdict) == (80, "better")


def test_an_action_that_costs_three_steps_later():
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=(300, 20))
    rewards = 0.3 * actions + rng.normal(size=actions.shape)
    rewards[:, 3:] -= actions[:, :-3]
    log = {"episode": np.arange(300).repeat(20), "action": actions.ravel(), "reward": rewards.ravel()}
    result = effect(log | {"x": rng.normal(size=6000)}, horizon=20, gamma=1)
    assert result.verdict == "worse"
    assert result.gain.estimate == pytest.approx(0.3 * 20 - 17, abs=4)


def test_a_trial_overrules_the_confounded_rows_beside_it():
    rng = np.random.default_rng(0)
    log, in_trial = confounded_by(rng.normal(size=N), rng), rng.random(N) < 0.3
    log["action"] = np.where(in_trial, rng.integers(2, size=N), log.action)
    assert abs(effect(log.assign(action_probability=np.where(in_trial, 0.5, np.nan))).gain.estimate) < 0.35


def test_an_override_says_nothing_of_the_other_action():
    rng = np.random.default_rng(0)
    log, is_drawn = confounded_by(rng.normal(size=N), rng), rng.random(N) < 0.7
    log["action"] = np.where(is_drawn, rng.integers(2, size=N), log.action)
    result = effect(log.assign(action_probability=np.where(is_drawn, 0.5, 1)))
    assert result.verdict == "cannot tell"
    assert result.unsupported == pytest.approx(0.15, abs=0.03)
    assert abs(result.gain_where_supported.estimate) < 0.2


def test_an_outcome_in_proportion_to_a_skewed_column():
    rng = np.random.default_rng(0)
    spend = rng.lognormal(0, 1.5, N)
    action = 1 * (rng.random(N) < expit(0.7 * np.log(spend)))
    gain = effect({"spend": spend, "action": action, "reward": spend + rng.normal(size=N)}).gain
    assert -0.2 < gain.ci_low < gain.ci_high < 0.2


def test_counted_rates_are_successes_and_failures_and_other_means_cannot_tell():
    rates = pd.DataFrame({"tier": list("aabb"), "action": [0, 1] * 2, "reward": [0.1, 0.12, 0.3, 0.31], "n": 500})
    outcomes = pd.concat(
        [rates.assign(reward=1, n=500 * rates.reward), rates.assign(reward=0, n=500 - 500 * rates.reward)]
    )
    spelled_out, gain = effect(outcomes.round(), count="n").gain, effect(rates, count="n").gain
    assert (gain.ci_low, gain.ci_high) == pytest.approx((spelled_out.ci_low, spelled_out.ci_high), abs=0.003)
    assert "looks like a mean" in effect(rates.assign(reward=33 * rates.reward), count="n").verdict()


def test_trial_size_asks_before_it_estimates_a_gain():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=N)
    with pytest.raises(rled.AmbiguousTable, match="'keen'"):
        rled.trial_size(rled.always(1), confounded_by(cause, rng, keen=cause), state="x", quiet=True)
