"""What a log has not tried is withheld from the verdict, the policy and its explanations alike."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rled
from tests.tables import BEFORE


@pytest.mark.parametrize("n_channels", [3, 4])
def test_channels_that_were_never_all_used_together(n_channels):
    rng, names = np.random.default_rng(0), list("abcd"[:n_channels])
    used = rng.integers(2**n_channels - 1, size=2000)[:, None] >> np.arange(n_channels) & 1
    log = pd.DataFrame(used, columns=names).assign(x=rng.normal(size=2000), reward=rng.normal(0.5 * used.sum(axis=1)))
    everything = (1,) * n_channels
    result = rled.evaluate(rled.always(everything), log, action=names, quiet=True)
    assert (result.verdict, result.unsupported, result.gain_where_supported) == ("cannot tell", 1, None)
    decided = rled.fit(log=log, action=names, quiet=True).decide(log[["x"]], explain=True, quiet=True)
    assert decided[names].sum(axis=1).eq(n_channels - 1).all()
    assert everything not in set(decided.runner_up)
    assert decided.reason.str.contains("all but never").all()


def test_a_gap_between_two_ranges_of_amounts():
    rng, n = np.random.default_rng(0), 2500
    doses = np.where(rng.random(n) < 0.5, rng.uniform(50, 70, n), rng.uniform(130, 150, n)).round(1)
    log = pd.DataFrame({"x": rng.normal(size=n), "action": doses, "reward": rng.normal(-(((doses - 100) / 35) ** 2))})
    chosen = rled.fit(log=log, quiet=True).predict(log)
    assert np.abs(chosen - 100).min() > 28
    assert rled.evaluate(rled.always(80), log, quiet=True).unsupported == 1
    assert rled.evaluate(rled.always(66), log, quiet=True).verdict == "better"


def test_a_cut_off_rule_has_no_gain_where_supported(tmp_path):
    rng = np.random.default_rng(0)
    score = rng.normal(size=3000)
    log = {"score": score, "action": 1 * (score > 0.3), "reward": rng.normal(score + (score > 0.3))}
    for against in (None, rled.always(0)):
        result = rled.evaluate(rled.always(1), log, against=against, report=tmp_path / "r.html", quiet=True, **BEFORE)
        assert (result.verdict, result.gain_where_supported) == ("cannot tell", None)
        assert "where supported" not in str(result) + (tmp_path / "r.html").read_text()
    assert result.extrapolated_gain.ci_low < 1 < result.extrapolated_gain.ci_high


def test_two_policies_are_compared_only_where_both_were_tried():
    """Half of the rows are a trial, where the action adds 1. The others, which earn far more, never get it."""
    rng = np.random.default_rng(0)
    size = rng.uniform(0, 2, 4000)
    action = (size < 1) * rng.integers(2, size=4000)
    log = {"size": size, "action": action, "reward": rng.normal(1000 * (size > 1.2) + action, 0.5)}
    gain = rled.evaluate(rled.always(1), log, against=rled.always(0), quiet=True, **BEFORE).gain_where_supported
    assert -1 < gain.ci_low < 0.5 < gain.ci_high < 2


def test_a_trial_late_in_the_log_still_teaches_the_policy():
    rng = np.random.default_rng(0)
    day = rng.integers(300, size=3000)
    action = (day > 240) * rng.integers(2, size=3000)
    log = pd.DataFrame({"date": np.datetime64("2025-01-01") + day, "x": rng.normal(size=3000), "action": action})
    assert rled.fit(log=log.assign(reward=rng.normal(action)), quiet=True, **BEFORE).predict(log).mean() > 0.95


@pytest.mark.parametrize("price", [48.5, 49.9, 50, 51.5])
def test_a_jump_at_a_round_price_lies_within_the_interval(price):
    def revenue(prices):
        return prices * expit(np.where(prices < 50, 0.7, -0.7))

    rng = np.random.default_rng(0)
    prices = rng.uniform(35, 65, 5000).round(2)
    log = {"x": rng.normal(size=5000), "action": prices, "reward": rng.normal(revenue(prices), 15)}
    gain = rled.evaluate(rled.always(price), log, level=0.95, quiet=True).gain
    assert gain.ci_low < revenue(price) - revenue(prices).mean() < gain.ci_high
    assert gain.ci_high - gain.ci_low < (8 if abs(price - 50) > 1 else 40)


@pytest.mark.parametrize("n", [3000, 9000])
def test_a_gap_in_the_amounts_that_only_some_rows_have(n):
    rng = np.random.default_rng(0)
    x, dose = rng.normal(size=n), rng.uniform(0, 80, n).round(1)
    dose = np.where((x > 0) & (np.abs(dose - 40) < 8), rng.choice([0, 48], n) + rng.uniform(0, 32, n), dose).round(1)
    result = rled.evaluate(
        rled.always(40), {"x": x, "action": dose, "reward": rng.normal(-np.abs(dose - 40) / 20)}, quiet=True, **BEFORE
    )
    assert result.verdict == "cannot tell"
    assert result.unsupported == pytest.approx(0.5, abs=0.15)


def test_a_combination_that_only_some_rows_never_got():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    used = rng.integers(8 - (x > 0))[:, None] >> np.arange(3) & 1
    log = pd.DataFrame(used, columns=list("abc")).assign(x=x, reward=rng.normal(used.sum(axis=1)))
    assert rled.evaluate(
        rled.always((1, 1, 1)), log, action="a,b,c", quiet=True, **BEFORE
    ).unsupported == pytest.approx(0.5, abs=0.1)


def test_two_amounts_keep_under_the_cap_that_the_log_kept_to():
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.uniform(0, 10, (4000, 2)).round(1), columns=["radio", "web"]).query("radio + web <= 11")
    log = log.assign(reward=rng.normal(0.3 * (log.radio + log.web)))
    assert 9 < sum(rled.fit(log=log, action="radio,web", quiet=True).predict({"x": [0]})[0]) < 12.1
    assert rled.evaluate(rled.always((10, 3)), log, action="radio,web", quiet=True).verdict == "cannot tell"
