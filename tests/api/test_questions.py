"""Logs that data alone cannot settle: each is asked about, and is right once answered."""

import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rled
from rled.cli import main
from tests import shapes
from tests.tables import BEFORE, questions, tips

START = pd.Timestamp("2026-02-01")


def effect(log, **keywords):
    return rled.evaluate(rled.always(1), log, against=rled.always(0), level=0.99, quiet=True, **keywords)


def holds(interval, value, within=np.inf):
    return interval.ci_low < value < interval.ci_high < interval.ci_low + 2 * within


def days(counts):
    return pd.to_timedelta(counts, "D")


def vaccinations(rng, n=4000):
    """A random reminder; the careful then get a jab, which adds 4. The reminder adds 4 × 0.5."""
    care, action = rng.normal(size=n), rng.integers(2, size=n)
    jab = action * (care > 0)
    return {"height": rng.normal(170, 9, n), "jab": jab, "action": action, "reward": rng.normal(6 * care + 4 * jab, 4)}


def lessons(rng, n=3000):
    """Tutoring adds 3 hours of study, each worth 1, and costs 1."""
    action = rng.integers(2, size=n)
    hours = rng.gamma(4, 2, n) + 3 * action
    return {"hours": hours, "action": action, "reward": rng.normal(hours - action, 2)}


def repayments(rng, n=5000):
    """A payment moves `changed`, and the letter makes it 0.15 more likely."""
    action = rng.integers(2, size=n)
    paid = rng.random(n) < 0.25 + 0.15 * action
    opened = START + days(rng.integers(300, size=n))
    return {
        "opened": opened,
        "changed": opened + days(paid * rng.integers(1, 9, n)),
        "action": action,
        "reward": 1 * paid,
    }


def ramp_up(rng, n=4000, as_text=False):
    """Only the ticket's number shows the time, in which both the rewards and the share of the action rise."""
    time = np.linspace(0, 1, n)
    action, tickets = 1 * (rng.random(n) < 0.15 + 0.7 * time), 90 + 3 * np.arange(n)
    log = {"ticket_no": [f"T{each}" for each in tickets] if as_text else tickets, "action": action}
    return log | {"reward": rng.normal(3 * time - 0.4 * action)}


def waits(rng, n=4000):
    """Those who have waited long get the action, and do worse whatever is done."""
    wait, referred = rng.integers(90, size=n), START - days(rng.integers(4000, size=n))
    action = 1 * (rng.random(n) < np.where(wait > 60, 0.75, 0.25))
    return {
        "referred": referred,
        "seen": referred + days(wait),
        "action": action,
        "reward": rng.normal(-1.5 * (wait > 60)),
    }


def scores(rng, n=5000):
    """`ps` is the chance of the action that was taken, by a cause that no column holds."""
    cause = rng.uniform(-2, 2, n)
    action = 1 * (rng.random(n) < expit(cause))
    return {"ps": expit(np.where(action, cause, -cause)), "action": action, "reward": rng.normal(1.5 * cause)}


def podcasts(rng, n=2000):
    action = rng.integers(2, size=n)
    return {"episode": rng.integers(1, 25, n), "action": action, "reward": rng.normal(0.5 * action)}


CASES = {
    "take-up": (vaccinations, {"timing": ["jab"]}, {"outcome": "jab"}, 2, 0.8),
    "a mediator": (lessons, {"timing": ["hours"]}, {"other_columns": "after"}, 2, 0.5),
    "a later date": (repayments, {"timing": ["opened", "changed"]}, {"ignore": "changed"}, 0.15, 0.04),
    "time in an id": (ramp_up, {"timing": ["ticket_no"]}, BEFORE, -0.4, 0.15),
    "time in an id of text": (lambda rng: ramp_up(rng, as_text=True), {"timing": ["ticket_no"]}, BEFORE, -0.4, 0.15),
    "a gap between dates": (waits, {"timing": ["referred", "seen"]}, BEFORE, 0, 0.15),
    "probabilities": (scores, {"action_probability": ["ps"]}, {"action_probability": "ps"}, 0, 0.25),
    "an episode of a show": (podcasts, {"episode": ["episode"]}, {"episode": "none"}, 0.5, 0.15),
}


@pytest.mark.parametrize("case", CASES)
def test_a_log_is_asked_about_and_is_right_once_answered(case):
    draw, asked, answer, truth, margin = CASES[case]
    log = draw(np.random.default_rng(0))
    assert questions(log) == asked
    with pytest.raises(rled.AmbiguousTable) as error:
        effect(log)
    assert error.value.columns == next(iter(asked.values()))
    assert holds(effect(log, **answer).gain, truth, margin)


def test_fit_and_compare_ask_too_and_write_nothing(tmp_path):
    log = vaccinations(np.random.default_rng(0))
    for command in (lambda: rled.fit(log=log, output=tmp_path / "p.rled"), lambda: rled.compare(log=log)):
        with pytest.raises(rled.AmbiguousTable, match="--ignore jab") as error:
            command()
    assert not list(tmp_path.iterdir())
    assert pickle.loads(pickle.dumps(error.value)).columns == ["jab"]


def test_a_word_on_all_the_columns_does_not_settle_a_probability():
    log = scores(np.random.default_rng(0))
    for answer in ("before", "after"):
        assert questions(log, other_columns=answer) == {"action_probability": ["ps"]}
    assert not questions(log, action_probability="none")


def test_a_second_outcome_that_hardly_differs_is_covered_and_the_note_says_what_vouching_gains():
    rng, n = np.random.default_rng(2), 300
    action = rng.integers(2, size=n)
    fitness = rng.normal(1.5 * action, 9)
    log = {"sprint": rng.normal(fitness, 1), "action": action, "reward": rng.normal(fitness, 1)}
    result, vouched = effect(log), effect(log, **BEFORE)
    assert holds(result.gain, 1.5) and not holds(vouched.gain, 1.5)
    assert f"{vouched.gain.ci_high:.4g}" in str(result) and "--other-columns before" in result.notes[0]
    assert result.gain.ci_high == pytest.approx(effect(log, other_columns="after").gain.ci_high, rel=0.02)


def test_a_column_on_which_the_reward_hangs_is_state_once_vouched_for():
    rng, n = np.random.default_rng(0), 5000
    balance = (rng.random(n) < 0.5) * rng.uniform(5, 100, n).round(2)
    action = 1 * (rng.random(n) < 0.3 + 0.4 * (balance > 0))
    log = {"balance": balance, "action": action, "reward": balance * (rng.random(n) < 0.2 + 0.3 * action)}
    assert questions(log) == {"timing": ["balance"]}
    policy = rled.fit(log=log, charges={1: 6}, quiet=True, **BEFORE)
    assert policy.predict({"balance": [0, 60, 90]}).tolist() == [0, 1, 1]


def later_columns():
    rng, log = np.random.default_rng(1), tips(2000)
    tipped = log.action == "tip"
    yield "arm", log.assign(arm=np.where(tipped ^ (rng.random(2000) < 0.01), "B", "A"))
    yield "amount", log.assign(amount=rng.random(2000).round(3) * tipped)
    yield "cents", log.assign(cents=100 * log.reward)
    yield "grade", log.assign(grade=pd.qcut(log.reward, 5, labels=list("CAEBD")))
    yield "ref", log.assign(ref=np.where(tipped & (rng.random(2000) < 0.1), "R" + log.index.astype(str), None))
    yield "opened", log.assign(opened=tipped & (rng.random(2000) < 0.2), action_probability=0.5)
    yield "paid_on", log.assign(paid_on=(START + days(log.index.to_series() % 50)).where(log.reward > 1.5))
    doses = rng.uniform(0, 10, 2000).round(2)
    yield "level", log.assign(action=doses, action_probability=0.1, level=rng.normal(doses, 6))


@pytest.mark.parametrize(("column", "log"), list(later_columns()), ids=[name for name, _ in later_columns()])
def test_one_test_finds_every_kind_of_later_column(column, log):
    assert questions(log) == {"timing": [column]}
    assert questions(log, state="x")["timing"] == [column]
    assert not questions(log, ignore=column)
    assert not questions(log, **BEFORE)


def test_columns_that_differ_only_together_are_asked_about():
    rng, n = np.random.default_rng(0), 4000
    action, weight = rng.integers(2, size=n), rng.normal(80, 15, n)
    log = {"first": weight, "second": rng.normal(weight - 0.4 * action), "action": action, "reward": rng.normal(size=n)}
    assert set(questions(log)["timing"]) == {"first", "second"}


def test_a_column_that_is_filled_in_after_each_of_several_decisions():
    rng, shape = np.random.default_rng(0), (300, 6)
    actions = rng.integers(2, size=shape)
    closing = rng.normal(0, 8, (300, 1)) + np.cumsum(rng.normal(actions - 0.5), axis=1)
    log = {"episode": np.arange(300).repeat(6), "action": actions.ravel(), "reward": rng.normal(size=1800)}
    assert questions(log | {"stock": closing.ravel()}, horizon=6) == {"timing": ["stock"]}
    assert not questions(log | {"stock": np.c_[np.zeros(300), closing[:, :-1]].ravel()}, horizon=6)


def clean_logs(rng, n=1200):
    columns = {"x": rng.normal(size=n), "score": rng.beta(5, 5, n), "kind": rng.choice(list("abcdef"), n)}
    columns |= {
        "row_id": np.arange(n),
        "shop_id": rng.integers(40, size=n),
        "on": START + days(rng.integers(99, size=n)),
    }
    log = pd.DataFrame(columns).assign(reward=lambda rows: rng.normal(rows.x + rng.normal(size=40)[rows.shop_id]))
    yield log.assign(action=rng.choice(3, n, p=[0.8, 0.17, 0.03]))
    yield log.assign(action=rng.integers(2, size=40)[log.shop_id])
    chance = expit(2 * log.x)
    yield log.assign(action=(taken := rng.random(n) < chance), action_probability=np.where(taken, chance, 1 - chance))
    # Where x is low, the third action is never on offer.
    yield log.assign(action=rng.integers(2 + (log.x > 0)), action_probability=1 / (2 + (log.x > 0)))
    yield log.assign(action=rng.uniform(log.x, log.x + 4).round(2), action_probability=0.25)


def test_trials_and_logs_with_probabilities_are_hardly_ever_asked_anything():
    asked = [questions(log) for seed in range(8) for log in clean_logs(np.random.default_rng(seed))]
    assert sum(map(bool, asked)) <= 1


def memberships(rng, n=2000, rule=None, months=10):
    """Members leave, and the record stops after some `months`. A gift costs 1, and goes to those at risk."""
    mood, stays, rows = rng.normal(size=n), np.ones(n, dtype=bool), []
    for month in range(months):
        action = 1 * (rng.random(n) < expit(-mood)) if rule is None else np.full(n, rule)
        columns = {"episode": np.arange(n), "step": month, "mood": mood, "action": action}
        rows.append(pd.DataFrame(columns | {"reward": rng.normal(6 - action)})[stays])
        stays, mood = stays & (rng.random(n) > expit(-1.8 - mood - action)), rng.normal(0.7 * mood, 0.7)
    return pd.concat(rows).sort_values(["episode", "step"])


@pytest.mark.parametrize(("answer", "months"), [("early", 60), ("terminated", 10)])
def test_records_that_stop(answer, months):
    rng = np.random.default_rng(0)
    log = memberships(rng)
    assert questions(log) == questions(log, horizon=10) == {"last_row": ["episode"], "timing": ["mood"]}
    worths = [
        (rows.reward * 0.85**rows.step).sum() / 20_000 for rows in (memberships(rng, 20_000, a, months) for a in (0, 1))
    ]
    assert holds(effect(log, gamma=0.85, last_row=answer, **BEFORE).gain, worths[1] - worths[0], 2)


def test_what_marks_ends_settles_them():
    log = memberships(np.random.default_rng(0), 200)
    is_last = log.episode != log.episode.shift(-1)
    for marks in ({"terminated": is_last}, {"truncated": is_last}, {"reward": log.reward.where(is_last)}):
        assert not questions(log.assign(**marks), **BEFORE)


def test_the_flags_of_every_answer_can_be_pasted(tmp_path, capsys):
    log = memberships(np.random.default_rng(0), 200).rename(columns={"mood": "-it's $mood"})
    log.to_csv(tmp_path / "log.csv", index=False)
    command = ["evaluate", "--always", "1", "--log", str(tmp_path / "log.csv")]
    assert main(command) == 2
    assert "2. Was" in capsys.readouterr().err
    ends, timing = (
        [flags for _, flags in each.answers if "COLUMN" not in flags] for each in rled.inspect(log=log).questions
    )
    for pair in zip(ends, timing * 2, strict=False):
        assert main(command + shlex.split(" ".join(pair))) == 0


def test_an_id_that_sets_the_prices():
    rng, n = np.random.default_rng(2), 3000
    item, usual = rng.integers(40, size=n), np.geomspace(5, 200, 40)[rng.permutation(40)]
    share = rng.uniform(0.8, 1.2, n)
    log = pd.DataFrame(
        {"item_no": item, "action": (share * usual[item]).round(2), "reward": rng.normal(-50 * (share - 0.9) ** 2)}
    )
    assert questions(log) == {"timing": ["item_no"], "unread": ["item_no"]}
    assert questions(log, **BEFORE) == {"unread": ["item_no"]}
    for answer in ({"categorical": "item_no", **BEFORE}, {"action_per": "item_no"}):
        chosen = rled.fit(log=log, quiet=True, **answer).predict({"item_no": range(40)})
        np.testing.assert_allclose(chosen, 0.9 * usual, rtol=0.08)
    assert "far worse" in rled.fit(log=log, adjust="item_no", algo="constant", quiet=True).warnings[0]


def test_a_policy_vouches_for_the_columns_that_it_knew_and_for_no_new_one(tmp_path):
    def draw(seed):
        rng = np.random.default_rng(seed)
        x, keen = rng.normal(size=(2, 2000))
        action = 1 * (rng.random(2000) < expit(keen))
        return pd.DataFrame({"x": x, "keen": keen, "action": action, "reward": rng.normal(keen + action * x)})

    rled.fit(log=draw(0), state="x", output=tmp_path / "p.rled", quiet=True, **BEFORE)
    assert rled.evaluate(tmp_path / "p.rled", draw(1), quiet=True).verdict == "better"
    later = draw(1).assign(clicked=lambda rows: rows.action * (rows.reward > 0))
    with pytest.raises(rled.AmbiguousTable) as error:
        rled.evaluate(tmp_path / "p.rled", later, quiet=True)
    assert error.value.columns == ["clicked"]
    assert rled.monitor(tmp_path / "p.rled", later, quiet=True).earned.ci_high > 0.4


def test_the_report_states_what_rests_on_the_users_word(tmp_path):
    log = shapes.letters().assign(**{"<later>": 1})
    rled.evaluate(rled.always("post"), log, state="km", ignore="<later>", report=tmp_path / "r.html", quiet=True)
    section = (tmp_path / "r.html").read_text().split('id="given"')[1].split("</section>")[0]
    assert "Known before the decision: &#39;km&#39;" in section and "&lt;later&gt;" in section
    assert "Nobody has said whether &#39;noise0&#39;" in section


def test_a_rare_value_that_only_one_action_has():
    rng, n = np.random.default_rng(0), 2000
    action = rng.integers(2, size=n)
    joined = np.isin(np.arange(n), np.flatnonzero(action)[:13])
    log = {"x": rng.normal(size=n), "joined, later": joined, "action": action, "reward": rng.normal(30 * joined)}
    (question,) = rled.inspect(log=log, quiet=True).questions
    assert not questions(log, ignore=shlex.split(question.answers[1][1])[1])


def test_a_share_near_one_half_is_no_probability_and_schools_with_numbers_are_units():
    for seed in range(12):
        rng, n = np.random.default_rng(seed), 600
        school = rng.integers(30, size=n)
        log = {"share": rng.normal(0.5, 0.03, n), "school": school, "action": rng.permutation(30)[school] % 2}
        assert not questions(log | {"reward": rng.normal(size=n)})


def test_a_policy_from_episodes_of_one_length_has_no_answer_for_others():
    log = memberships(np.random.default_rng(0), 300, months=4)
    whole = log[log.groupby("episode").step.transform("size") == 4]
    policy = rled.fit(log=whole, algo="boosted_q", quiet=True, **BEFORE)
    with pytest.raises(rled.AmbiguousTable, match="--last-row"):
        rled.evaluate(policy, log)
    with pytest.raises(rled.RledError, match="lacks 'episode', 'step'"):
        rled.evaluate(policy, whole.rename(columns={"episode": "member", "step": "month"}))


def test_a_log_that_lacks_a_confounder_of_the_policys_own_gets_no_verdict():
    def draw(seed):
        rng = np.random.default_rng(seed)
        x, keen, noise = rng.normal(size=(3, 1500))
        action = 1 * (rng.random(1500) < expit(1.5 * keen))
        return pd.DataFrame(
            {"x": x, "keen": keen, "noise": noise, "action": action, "reward": rng.normal(2 * keen - action)}
        )

    policy = rled.fit(log=draw(0), state="x", quiet=True, **BEFORE)
    assert rled.evaluate(policy, draw(1).drop(columns="noise")).verdict == "better"
    for log in (draw(1).drop(columns="keen"), draw(1).assign(keen=np.nan)):
        assert "lacks 1 column" in rled.evaluate(policy, log).verdict()
    assert rled.evaluate(policy, draw(1).rename(columns={"keen": "eager"}), adjust="eager").verdict == "better"
