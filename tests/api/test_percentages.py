"""A column that gains or loses its percent signs after the fit."""

import numpy as np
import pandas as pd
import pytest

import rled

RNG = np.random.default_rng(0)
OPENS, ACTIONS = RNG.integers(1, 100, 400), RNG.integers(2, size=400)
SPELLED = {"points": OPENS, "shares": OPENS / 100, "signs": [f"{each}%" for each in OPENS]}


def log(spelling):
    return pd.DataFrame({"opens": SPELLED[spelling], "action": ACTIONS, "reward": ACTIONS * (OPENS - 50)})


@pytest.mark.parametrize(("then", "now"), [("points", "signs"), ("signs", "points")])
def test_a_hundredfold_change_is_refused(then, now):
    policy = rled.fit(log=log(then), quiet=True)
    for use in (lambda rows: policy.predict(rows[:3]), lambda rows: rled.evaluate(policy, rows, quiet=True)):
        with pytest.raises(rled.RledError, match=r"'opens'.* percent sign"):
            use(log(now))


def test_it_is_refused_in_some_of_the_cells_too():
    policy, rows = rled.fit(log=log("signs"), quiet=True), log("signs")
    with pytest.raises(rled.RledError, match=r"'opens'.* percent sign"):
        policy.predict(rows.assign(opens=rows.opens.where(rows.index % 3 > 0, OPENS.astype(str))))


def test_it_is_refused_in_a_column_that_is_nearly_all_zeros():
    rows = log("points").assign(opens=OPENS * (OPENS > 93))
    rows = rows.assign(reward=ACTIONS * (rows.opens - 20))
    with pytest.raises(rled.RledError, match=r"'opens'.* percent sign"):
        rled.fit(log=rows, quiet=True).predict(rows.assign(opens=rows.opens.map("{}%".format)))


def test_it_is_refused_under_another_name_too():
    policy, renamed = rled.fit(log=log("points"), quiet=True), log("signs").rename(columns={"opens": "rate"})
    with pytest.raises(rled.RledError, match=r"'rate'.* percent sign"):
        policy.predict(renamed, state="rate")
    with pytest.raises(rled.RledError, match=r"'rate'.* percent sign"):
        rled.evaluate(policy, renamed, state="rate", quiet=True)


@pytest.mark.parametrize(("then", "now"), [("shares", "signs"), ("signs", "shares")])
def test_shares_and_percentages_stand_for_each_other_in_every_single_row(then, now):
    policy = rled.fit(log=log(then), quiet=True)
    rows = log(now).drop_duplicates("opens")
    assert [policy.act({"opens": each}) for each in rows.opens] == list(policy.predict(log(then))[rows.index])
