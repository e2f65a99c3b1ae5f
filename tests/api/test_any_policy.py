"""`rled.evaluate` on policies that rled did not fit, and on logs whose answers are known."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

import rled
from rled.cli import main
from tests import shapes
from tests.tables import BEFORE

LOG = shapes.letters()


def rule(states):
    return np.where(states.km >= 50, "phone", "post")


def holds(interval, value):
    return interval.ci_low <= value <= interval.ci_high


def test_every_form_of_one_policy_gets_one_answer():
    expected = rled.evaluate(rule, LOG)
    wide = rled.evaluate(rule, LOG, level=0.99)
    assert holds(wide, 1) and holds(wide.gain, 0.5) and holds(wide.gain_over_constant, 0.5)
    assert (expected.verdict, expected.verdict()) == ("better", "The policy does better than the logged behaviour.")
    assert set(expected.constants) == {"phone", "post"}
    assert set(expected.estimators) == {"doubly robust", "importance sampling", "the direct method"}
    model = DecisionTreeClassifier().fit(LOG[["km"]], rule(LOG))
    assert rled.evaluate(model, LOG) == rled.evaluate(lambda states: pd.get_dummies(rule(states)), LOG) == expected
    assert rled.evaluate(rled.from_column("mine"), LOG.assign(mine=rule(LOG))) == expected


def test_against_another_policy_with_other_columns():
    other = rled.fit({"noise1": [0, 1], "action": ["POST", "POST"]}, algo="clone")
    result = rled.evaluate(rule, LOG, against=other, level=0.99)
    assert result.against == result.constants["post"]
    assert holds(result.gain, 0.5) and "99% interval" in str(result)
    assert rled.evaluate(other, LOG, against=rule).verdict == "worse"


def test_a_constant_in_a_trial_is_its_arms_mean_with_the_textbook_width():
    table = LOG.assign(reward=np.random.default_rng(1).normal(size=len(LOG)))
    arm, result = table.reward[table.action == "post"], rled.evaluate(rled.always("post"), table)
    assert result.estimate == pytest.approx(arm.mean(), abs=stats.sem(arm))
    assert (result.ci_high - result.ci_low) / (3.29 * stats.sem(arm)) == pytest.approx(1, abs=0.1)


def test_estimated_probabilities_remove_confounding():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=4000)
    treated = rng.random(4000) < np.where(risk > 0, 0.85, 0.15)
    table = {"risk": risk, "action": treated.astype(int), "reward": 0.3 * treated - risk + rng.normal(0, 0.3, 4000)}
    assert holds(rled.evaluate(rled.always(1), table, **BEFORE).gain, 0.15)


def test_what_the_log_never_tried_cannot_be_told():
    table = LOG[(LOG.km < 60) | (LOG.action == "post")]
    result = rled.evaluate(rled.always("phone"), table, **BEFORE)
    assert result.verdict == "cannot tell"
    assert result.unsupported == pytest.approx((table.km >= 60).mean(), abs=0.05)
    assert "effective sample size" in result.verdict()
    assert rled.evaluate(lambda states: "fax", LOG, **BEFORE).unsupported == 1


@pytest.mark.parametrize("n_rows", [300, 10_000])
def test_clicks(n_rows):
    for action in range(3):
        result = rled.evaluate(rled.always(action), shapes.adverts(n_rows=n_rows))
        assert 0 <= result.ci_low <= 0.01 <= result.ci_high <= (0.04 if n_rows > 300 else 1)
        assert result.verdict != "better"


def test_a_fluke_in_every_fold_is_no_gain(tmp_path):
    """One advert has a lucky run, as one among many often does, so that every fold picks it."""
    rows = np.arange(1200)
    clicked = np.where(rows % 4 == 0, rows < 4 * 45, rows < 4 * 30)
    table = pd.DataFrame({"action": rows % 4, "action_probability": 0.25, "reward": clicked.astype(int)})
    assert rled.evaluate(rled.always(0), table).verdict == "better"
    rled.fit(log=table, algo="constant", report=tmp_path / "report.html")
    assert "This log cannot tell" in (tmp_path / "report.html").read_text()


def test_complete_episodes_give_the_behaviour_their_mean_return():
    table = shapes.leads()
    result = rled.evaluate(rled.always("ring"), table, gamma=1)
    assert result.behaviour.estimate == pytest.approx(table.groupby("episode").reward.sum().mean())
    assert holds(result.gain, 0)


def test_intervals_hold_where_customers_differ_in_hidden_ways():
    results = [
        rled.evaluate(rled.always("special"), shapes.diners(seed), horizon=20, gamma=1, quiet=True)
        for seed in range(40)
    ]
    assert np.mean([holds(result, 30) for result in results]) >= 0.85
    assert np.mean([holds(result.gain, 5) for result in results]) >= 0.85
    assert np.mean([result.verdict == "better" for result in results]) >= 0.9


def test_a_horizon_and_stages():
    result = rled.evaluate(
        rled.fit(log=shapes.orchard(), horizon=3, gamma=1),
        shapes.orchard(1).assign(step=lambda rows: rows.step + 1),
        level=0.99,
    )
    assert holds(result, 6) and holds(result.behaviour, 2.25)
    result = rled.evaluate(rled.always("high"), shapes.two_doses(), level=0.99, **shapes.STAGES)
    assert holds(result, 1) and holds(result.behaviour, 0.5)
    assert (
        rled.evaluate(rled.fit(log=shapes.two_doses(1), **shapes.STAGES), shapes.two_doses()).estimate > result.estimate
    )


def test_a_holdout_of_the_latest_episodes_sees_a_change_that_cross_fitting_hides():
    table = LOG.assign(
        day=pd.date_range("2020", periods=len(LOG)), reward=np.where(LOG.index < 960, LOG.reward, 1 - LOG.reward)
    )
    shuffled = table.sample(frac=1, random_state=0)
    latest, crossed = (rled.compare(log=shuffled, algos="fqi", holdout=holdout) for holdout in ("last:20%", None))
    assert (latest.n_episodes, crossed.n_episodes) == (240, 1200)
    assert (latest.log_helped, crossed.log_helped) == ("no", "yes")


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (rled.always("phon"), "did you mean 'phone'"),
        (rled.from_column("kn"), "nearest is 'km'"),
        (3, "is no policy"),
        (lambda states: ["post"] * 2, "a label for each of 1,200"),
    ],
)
def test_bad_policies(policy, message):
    with pytest.raises(rled.RledError, match=message):
        rled.evaluate(policy, LOG)


def test_the_command(tmp_path, capsys):
    LOG.assign(mine=rule(LOG)).to_csv(tmp_path / "log.csv", index=False)
    common = ["--log", str(tmp_path / "log.csv"), "--json", "--report", str(tmp_path / "r.html")]
    for flags, verdict in (
        (["--from-column", "mine"], "better"),
        (["--always", "post", "--level", "0.999"], "cannot tell"),
    ):
        assert main(["evaluate", *flags, *common]) == 0
        assert json.loads(capsys.readouterr().out)["verdict"] == verdict
