"""Tables whose meaning is easily mistaken: each gets its right reading, or an error that names the flags."""

import numpy as np
import pandas as pd
import pytest

import rled
from rled import RledError
from tests.tables import read, tips

ALWAYS = rled.always("tip")


def logged_return(log, **keywords):
    return rled.evaluate(ALWAYS, log, gamma=1, quiet=True, **keywords).behaviour.estimate


def courses(n=300, lengths=(2, 6)):
    """Episodes of random tips that cost 1. `final` is the episode's outcome, on each of its rows."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(*lengths, n)
    log = pd.DataFrame({"episode": np.arange(n).repeat(sizes), "x": rng.normal(size=sizes.sum()).round(2)})
    log["step"] = log.groupby("episode").cumcount()
    log["action"] = rng.choice(["tip", "none"], len(log))
    final = 40 * (log.action == "tip").groupby(log.episode).mean() + rng.normal(size=n).round(1)
    return log, final[log.episode].to_numpy(), (log.episode != log.episode.shift(-1)).to_numpy()


def test_last_rows_that_pay_end_their_episodes():
    log, final, is_last = courses(lengths=(4, 5))
    log["reward"] = final * is_last - (log.action == "tip")
    assert logged_return(log) == pytest.approx(log.reward.sum() / 300)
    assert not read(log, last_row="truncated").log.terminated.any()


def test_a_rare_prize_on_last_rows_ends_them_too():
    log, _, is_last = courses(lengths=(4, 5))
    log["reward"] = 500 * is_last * (log.episode % 50 == 0) - (log.action == "tip")
    assert logged_return(log) == pytest.approx(log.reward.sum() / 300)


def test_last_rows_like_the_others_go_on_and_their_rewards_are_accounted_for():
    log, _, is_last = courses(lengths=(6, 7))
    experience = read(log.assign(reward=1 + log.x))
    assert not experience.log.terminated.any()
    assert "--horizon 6" in experience.account.text()
    assert f"with rewards of {(1 + log.x)[is_last].sum():.6g} in all" in experience.account.text()


@pytest.mark.parametrize("place", ["last", "first", "a row of its own"])
def test_one_outcome_an_episode_with_blanks_beside_it(place):
    log, final, is_last = courses()
    if place == "a row of its own":
        closing = log[is_last].assign(step=lambda rows: rows.step + 1, action=None, reward=final[is_last])
        log = pd.concat([log, closing], ignore_index=True)
    else:
        log["reward"] = np.where(is_last if place == "last" else log.step == 0, final, np.nan)
    assert logged_return(log) == pytest.approx(final[is_last].mean())


def test_an_outcome_on_every_row_is_counted_once_or_as_often_as_the_user_says():
    log, final, is_last = courses(lengths=(4, 5))
    with pytest.raises(RledError, match="--reward-for episode"):
        read(log.assign(reward=final), horizon=4)
    for reward_for, times in (("episode", 1), ("row", 4)):
        found = logged_return(log.assign(reward=final), horizon=4, reward_for=reward_for)
        assert found == pytest.approx(times * final[is_last].mean())


def test_rewards_that_come_one_row_late():
    log, _, is_last = courses(lengths=(5, 6))
    earned = np.sign(log.x) * (log.action == "tip") + np.random.default_rng(1).normal(size=len(log))
    late = earned.groupby(log.episode).shift()
    np.testing.assert_array_equal(read(log.assign(reward=late)).log.rewards, earned[~is_last])
    with pytest.raises(RledError, match="--reward-for previous"):
        read(log.assign(reward=late.fillna(0)))
    np.testing.assert_array_equal(
        read(log.assign(reward=late.fillna(0)), reward_for="previous").log.rewards, earned[~is_last]
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("steps", lambda rng: rng.integers(500, 9000, 600)),
        ("step", lambda rng: rng.integers(1, 4, 600)),
        ("step", lambda rng: rng.choice(["basket", "payment"], 600)),
        ("episodes", lambda rng: rng.poisson(2, 600)),
        ("terminal", lambda rng: rng.choice(["north", "south"], 600)),
        ("timeout", lambda rng: rng.integers(2, size=600)),
        ("terminal", lambda rng: rng.integers(1, 3, 600)),
        ("episodes", lambda rng: np.sort(rng.poisson(2, 600))),
        ("member", lambda rng: rng.normal(900, 300, 600).round(2)),
        ("timeout", lambda rng: rng.choice([15, 30, 60], 600)),
    ],
)
def test_a_feature_with_the_name_of_a_role_is_state(name, values):
    experience = read(tips().assign(**{name: values(np.random.default_rng(1))}))
    assert experience.schema.names == ["x", name]
    assert experience.log.terminated.all()


def test_a_count_of_steps_does_not_reorder_episodes():
    log = courses(lengths=(4, 5))[0].drop(columns="step")
    log = log.assign(steps=np.random.default_rng(1).integers(500, 9000, len(log)), reward=log.x)
    assert read(log).schema.names == ["x", "steps"]
    assert (np.diff(read(log).log.table_rows) > 0).all()


def test_a_chance_pair_of_names_is_no_next_state():
    log = tips().assign(bill=np.arange(600.0) % 37, next_bill=np.arange(600.0) % 41)
    with pytest.raises(RledError, match=r"(?s)'next_bill'.*--state bill.*--ignore next_bill"):
        read(log)
    assert read(log, ignore="next_bill").schema.names == ["x", "bill"]
    assert read(log, state="x,bill,next_bill").log.terminated.all()
    assert read(log, state="bill").log.next_states.ravel().tolist() == log.next_bill.tolist()


def test_people_who_skip_a_stage_keep_their_outcome():
    rng, n = np.random.default_rng(0), 600
    log = pd.DataFrame({"first": rng.choice(["tip", "none"], n), "cured": rng.integers(2, size=n)})
    log["second"] = pd.Series(rng.choice(["tip", "none"], n)).mask(log.cured == 1)
    log = log.assign(x=rng.normal(size=n), third=rng.choice(["tip", "none"], n), y=3 * log.cured + rng.normal(size=n))
    for stages in (["x:first", "cured:second"], [":first", "cured:second", "x:third"]):
        assert logged_return(log, stages=stages, reward="y") == pytest.approx(log.y.mean())
    transitions = read(log, stages=stages, reward="y").log
    np.testing.assert_array_equal(
        transitions.next_states[transitions.continues()], transitions.states[transitions.steps > 0]
    )


def test_yes_and_no_are_rewards_and_t_and_f_are_booleans():
    log = tips()
    spelled = read(log.assign(member=np.where(log.x > 0, "t", "f"), reward=np.where(log.reward > 0, "Yes", "no"))).log
    np.testing.assert_array_equal(spelled.rewards, log.reward > 0)
    np.testing.assert_array_equal(spelled.states[:, 1], log.x > 0)


def test_a_row_never_changes_what_another_allows():
    policy = rled.fit(log=tips().replace({"action": {"none": 0, "tip": 1}}), quiet=True)
    states = pd.DataFrame({"x": [-1, 1, 1], "allowed_actions": ["0|1", "1|0", "1|1"]})
    assert policy.predict(states[:2]).tolist() == [0, 1]
    with pytest.raises(RledError, match="--allowed-flags"):
        policy.predict(states)
    assert policy.predict(states, allowed_flags=True).tolist() == [1, 0, 1]
    assert policy.predict(states[:2], allowed_flags=True).tolist() == [1, 0]


def spoilt_tables():
    log, steps = tips(), courses(lengths=(12, 13))[0]
    yield True, log.assign(x=log.x.astype(str).mask(log.index % 100 == 0, "?!"))
    yield True, log.assign(reward=log.reward.mask(log.index % 5 == 0))
    yield False, log.assign(reward="high")
    yield False, log.assign(action=log.action.replace("none", None))
    yield False, steps.assign(reward=steps.x, x=steps.x.astype(str).mask(steps.step == 0, "new"))
    yield False, log.assign(town=np.where(log.index < 40, "a", "b"), x=log.x.astype(str).mask(log.index < 40, "3 m"))


@pytest.mark.parametrize(("is_fair", "log"), list(spoilt_tables()))
def test_dropping_rows_is_offered_only_where_the_rest_is_fair(is_fair, log):
    with pytest.raises(RledError) as error:
        read(log)
    assert ("--drop-invalid" in str(error.value)) == is_fair


def test_like_notes_are_one_line():
    lines = read(tips().assign(**{f"spare{i}": None for i in range(26)})).account.text().splitlines()
    assert [line for line in lines if "empty" in line] == [
        "note: 'spare0', 'spare1', 'spare2', 'spare3', 'spare4', 'spare5' and 20 more: empty, so left out of the state"
    ]


def test_an_outcome_that_repeats_beside_a_closing_or_a_blank_row():
    log, final, is_last = courses(lengths=(4, 5))
    closing = log.assign(reward=final, action=log.action.mask(is_last))
    for table in (closing, log.assign(reward=np.where(log.step == 0, np.nan, final))):
        with pytest.raises(RledError, match="--reward-for episode"):
            read(table)
        assert logged_return(table, reward_for="episode") == pytest.approx(final[is_last].mean())


def test_blanks_beside_nothing_but_yes_are_not_dropped():
    with pytest.raises(RledError, match="write 0 or no"):
        read(tips().assign(reward=lambda rows: np.where(rows.reward > -0.5, "yes", None)), drop_invalid=True)


def test_a_horizon_before_every_outcome_is_refused():
    log, final, is_last = courses(lengths=(4, 5))
    with pytest.raises(RledError, match="raise --horizon"):
        read(log.assign(reward=final * is_last), horizon=3)
