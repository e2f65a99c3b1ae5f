"""Estimates and fits on logs that mislead a plain estimator. tests/hard_logs.py gives each truth."""

import numpy as np
import pandas as pd
import pytest

import rled
from tests import hard_logs
from tests.tables import BEFORE

Z = 1.645  # a 90% interval's half-width, in standard errors
SEEDS = range(20)


def evaluate(policy, log, **keywords):
    """A label stands for always taking that action."""
    return rled.evaluate(rled.always(policy) if isinstance(policy, str) else policy, log, quiet=True, **keywords)


def half_width(interval):
    return (interval.ci_high - interval.ci_low) / 2


def share_given(action, policy, states):
    return np.mean(policy.predict(states) == action)


def coin(states):
    return pd.DataFrame(0.5, index=states.index, columns=["on", "off"])


def test_a_trial_sorted_by_arm_is_judged_as_if_shuffled():
    log = hard_logs.plots_by_arm(0)
    result = evaluate("compost", log)
    shuffled = evaluate("compost", log.sample(frac=1, random_state=0))
    assert result.verdict == shuffled.verdict == "better"
    assert result.gain.estimate == pytest.approx(0.25, abs=0.08)
    assert half_width(result.gain) == pytest.approx(half_width(shuffled.gain), rel=0.15)


@pytest.mark.parametrize("n", [48_000, 52_000])
def test_a_large_log_of_two_stages_is_adjusted_at_both(n):
    stages = [(["entry"], "autumn"), (["midterm"], "spring")]
    result = evaluate("tutor", hard_logs.two_terms(0, n), stages=stages, reward="final")
    assert result.gain.estimate == pytest.approx(0, abs=0.08)


def test_a_confounder_in_the_state_is_adjusted_for():
    result = evaluate("discount", hard_logs.discounts(0), **BEFORE)
    assert result.gain.estimate == pytest.approx(-0.4, abs=0.1)
    assert result.verdict == "worse"


def test_a_confounder_that_a_saved_policy_does_not_read_is_adjusted_for(tmp_path):
    demos = pd.DataFrame({"tenure": range(1, 60), "action": "discount"})
    rled.fit(demos, algo="clone", output=tmp_path / "policy.rled", quiet=True)
    result = evaluate(rled.load(tmp_path / "policy.rled"), hard_logs.discounts(0), **BEFORE)
    assert result.gain.estimate == pytest.approx(-0.4, abs=0.1)
    assert result.verdict == "worse"


def test_evaluate_adjusts_for_context_that_the_policy_never_sees():
    def rule(states):
        assert list(states.columns) == ["tenure"]
        return np.full(len(states), "discount")

    result = evaluate(rule, hard_logs.discounts(0), state=["tenure"], adjust=["usage"])
    assert result.gain.estimate == pytest.approx(-0.4, abs=0.1)
    assert result.verdict == "worse"


def test_fit_adjusts_for_context_that_the_policy_never_sees():
    log = hard_logs.discounts(0)
    policy = rled.fit(log=log, state=["tenure"], adjust=["usage"], quiet=True)
    assert share_given("discount", policy, log[["tenure"]]) < 0.02


def test_evaluate_adjusts_for_the_date():
    result = evaluate("flyer", hard_logs.summer_flyers(0), **BEFORE)
    assert result.gain.estimate == pytest.approx(-0.3, abs=0.12)
    assert result.verdict == "worse"


def test_fit_adjusts_for_the_date():
    log = hard_logs.summer_flyers(0)
    assert share_given("flyer", rled.fit(log=log, quiet=True, **BEFORE), log[["party"]]) < 0.02


@pytest.mark.parametrize(("action", "value"), [("old", 3.5), ("new", 3)])
def test_evaluate_uses_probabilities_that_no_column_explains(action, value):
    assert evaluate(action, hard_logs.two_sites(0)).estimate == pytest.approx(value, abs=0.2)


def test_fit_uses_probabilities_that_no_column_explains():
    log = hard_logs.two_sites(0)
    assert share_given("old", rled.fit(log=log, quiet=True), log[["screen"]]) > 0.9


def test_the_probability_of_treatment_in_every_row_is_an_error():
    log = hard_logs.two_sites(0)
    log["action_probability"] = log.action_probability.where(log.action == "new", 1 - log.action_probability)
    with pytest.raises(rled.RledError, match="the action that was taken"):
        evaluate("old", log)


def test_rows_without_probabilities_are_left_out_if_the_others_show_a_hidden_cause():
    log = hard_logs.two_sites(0)
    log.loc[: len(log) // 2, "action_probability"] = np.nan
    result = evaluate("old", log)
    assert result.estimate == pytest.approx(3.5, abs=0.15)
    assert any("2,501 rows" in warning for warning in result.warnings)


def test_probabilities_are_used_in_the_part_of_a_log_that_has_them():
    """The early rows are an even trial, so they need none. Ignoring the later rows' would give 3.05."""
    rng = np.random.default_rng(1)
    late = hard_logs.two_sites(0, 3000)
    early = late.assign(action=rng.choice(["old", "new"], len(late)), action_probability=np.nan)
    early["reward"] = rng.choice([2, 5], len(early)) - 0.5 * (early.action == "new") + rng.normal(size=len(early))
    assert evaluate("old", pd.concat([early, late], ignore_index=True)).estimate == pytest.approx(3.5, abs=0.2)


def test_only_a_log_without_probabilities_has_a_robustness_value():
    """A cause with the share R² moves the effect by σ·ν·R²/√(1 − R²). Here σ = 1, ν = 2 and the effect is 0.5."""
    log = hard_logs.plots_by_arm(0)
    against = rled.always("control")
    assert evaluate("compost", log.assign(action_probability=0.5), against=against).robustness is None
    assert evaluate("compost", log, against=against).robustness == pytest.approx(0.22, abs=0.06)


def test_members_who_stay_in_one_arm_seldom_give_a_false_verdict():
    verdicts = [evaluate("fixed", hard_logs.gym_members(seed), unit="member_id").verdict for seed in SEEDS]
    assert verdicts.count("cannot tell") >= 14


def test_a_repeating_id_is_the_unit_unasked():
    log = hard_logs.gym_members(0)
    against = rled.always("flexible")
    gain = evaluate("fixed", log, against=against).gain
    arms = log.groupby(["action", "member_id"]).reward.mean().groupby("action")
    textbook = Z * np.hypot(*arms.sem())
    assert 0.8 < half_width(gain) / textbook < 1.5
    assert gain == evaluate("fixed", log, against=against, unit="member_id").gain


def test_an_action_too_rare_to_have_met_the_loss_is_seldom_better():
    verdicts = [evaluate("bike", hard_logs.parcels(seed), **BEFORE).verdict for seed in SEEDS]
    assert verdicts.count("better") <= 4


def test_whole_sampling_weights_seldom_give_a_false_verdict():
    verdicts = [evaluate("peak", hard_logs.panel(seed), weight="households").verdict for seed in SEEDS]
    assert verdicts.count("cannot tell") >= 14


def test_whole_sampling_weights_do_not_narrow_the_interval():
    log = hard_logs.panel(0).assign(households=40)
    weighted = evaluate("peak", log, weight="households")
    plain = evaluate("peak", log.drop(columns="households"))
    assert half_width(weighted) == pytest.approx(half_width(plain), rel=0.1)
    assert half_width(weighted.gain) == pytest.approx(half_width(plain.gain), rel=0.1)


def test_counts_give_what_the_repeated_rows_do():
    table = hard_logs.tallies(0)
    counted = evaluate("short", table, count="seen")
    rows = table.loc[table.index.repeat(table.seen)].drop(columns="seen")
    repeated = evaluate("short", rows.reset_index(drop=True))
    assert counted.verdict == repeated.verdict == "better"
    for ours, expected in [(counted, repeated), (counted.gain, repeated.gain)]:
        assert ours.estimate == pytest.approx(expected.estimate, abs=0.25 * half_width(expected))
        assert half_width(ours) == pytest.approx(half_width(expected), rel=0.05)


def test_rows_without_a_reward_are_made_up_for():
    result = evaluate("fast", hard_logs.dropouts(0), drop_invalid=True)
    assert result.estimate == pytest.approx(5, abs=0.2)
    assert result.behaviour.estimate == pytest.approx(5.25, abs=0.2)
    assert result.verdict == "worse"


def test_a_strong_effect_does_not_widen_a_random_policys_interval():
    """The influence's variance is 1 from the state, plus 0.5²/0.25 + 0.5²/0.75 from the residuals."""
    log = hard_logs.heaters(0)
    result = evaluate(coin, log)
    assert result.estimate == pytest.approx(8, abs=0.09)
    assert half_width(result) == pytest.approx(Z * np.sqrt((1 + 4 / 3) / len(log)), rel=0.3)


def test_doubly_robust_survives_wrong_probabilities():
    result = evaluate(coin, hard_logs.heaters(0).assign(action_probability=0.5))
    assert result.doubly_robust.estimate == pytest.approx(8, abs=0.15)


def test_rules_that_differ_in_a_few_rows_have_a_narrow_gain():
    def buy_above(threshold):
        return lambda states: np.where(states.spread > threshold, "buy", "pass")

    log = hard_logs.trades(0)
    assert 0 < log.spread.between(0, 0.004).sum() < 15
    gain = evaluate(buy_above(0), log, against=buy_above(0.004), gamma=0.95).gain
    assert gain.estimate == pytest.approx(0, abs=0.05)
    assert half_width(gain) < 0.2


def test_thin_overlap_still_gives_the_gain_where_the_log_has_evidence():
    result = evaluate("deliver", hard_logs.free_delivery(0), **BEFORE)
    assert result.gain_where_supported.estimate == pytest.approx(0.45, abs=0.08)
    assert half_width(result.gain_where_supported) < 0.07
    assert result.unsupported == pytest.approx(0.4, abs=0.07)
    assert half_width(result.extrapolated_gain) < 0.15
    assert result.verdict != "better"


def test_what_has_failed_before_is_adjusted_for():
    works = np.where(hard_logs.FIXES == "reboot", hard_logs.RIGHT_FIX_WORKS, hard_logs.WRONG_FIX_WORKS)
    by_rebooting = hard_logs.FAULT_SHARES @ (1 - (1 - works) ** hard_logs.ATTEMPTS)
    at_random = 1 - (1 - works.mean()) ** hard_logs.ATTEMPTS
    result = evaluate("reboot", hard_logs.repairs(0), horizon=hard_logs.ATTEMPTS, gamma=1)
    assert result.behaviour.estimate == pytest.approx(at_random, abs=0.03)
    assert result.estimate == pytest.approx(by_rebooting, abs=0.15)
    assert result.verdict == "worse"


def test_probabilities_that_no_column_explains_are_used_over_several_decisions():
    result = evaluate("usual", hard_logs.night_shifts(0), horizon=10, gamma=1)
    assert result.gain.estimate == pytest.approx(-2.5, abs=1.3)
    assert result.verdict == "worse"


def test_a_history_that_foretells_both_action_and_outcome_withholds_either_verdict():
    """The frail are treated more and do worse, week after week. Treatment helps, and no column shows who is frail."""
    rng, n, weeks = np.random.default_rng(0), 800, 5
    frail = rng.integers(2, size=n).repeat(weeks)
    treated = rng.random(n * weeks) < 0.2 + 0.6 * frail
    log = pd.DataFrame({"episode": np.arange(n).repeat(weeks), "pulse": rng.normal(size=n * weeks)})
    log["action"] = np.where(treated, "treat", "wait")
    log["reward"] = 0.1 * treated - 3 * frail + rng.normal(size=n * weeks)
    for label in ("treat", "wait"):
        result = evaluate(label, log, horizon=weeks, gamma=1)
        assert result.verdict == "cannot tell"
        assert "knew more than the columns" in result.verdict()
