"""Horizons, stages, gaps and weights, as the reader sees them."""

import numpy as np
import pandas as pd
import pytest

from rled import RledError
from tests import shapes
from tests.tables import read, rows_of, write


@pytest.mark.parametrize("gap", ["", "NA", "NaN", "null", "N/A", " NULL "])
def test_any_spelling_of_a_gap_is_missing_and_drops_no_row(tmp_path, gap):
    experience = read(write(tmp_path, f"x,kind,action,reward\n1.5,p,a,1\n{gap},{gap},b,2\n3,,a,3\n"))
    np.testing.assert_array_equal(experience.log.states, [[1.5, 1], [np.nan, 0], [3, 0]])


@pytest.mark.parametrize(
    ("row", "fault"),
    [("high,a,1", "'high' is not"), ("inf,a,1", "'inf'"), ("1,,1", "'action'"), ("1,a,NA", "'reward'")],
)
def test_a_stray_word_or_a_missing_action_or_reward_is_a_fault(tmp_path, row, fault):
    path = write(tmp_path, f"x,action,reward\n1,a,1\n,b,2\n2,b,0\n{row}\n")
    with pytest.raises(RledError, match=f"line 5.*{fault}"):
        read(path)
    log = read(path, drop_invalid=True).log
    assert len(log if log.recorded is None else log.take(log.recorded)) == 3


def test_a_gap_does_not_break_an_episode():
    log = read({"episode": [0] * 3, "x": [1, None, 3], "action": list("aab"), "reward": [1, 2, 3]}).log
    np.testing.assert_array_equal(log.next_states, [[np.nan], [3]])


def test_a_horizon_ends_episodes_and_counts_what_comes_after():
    table = {"episode": list("pppqq"), "step": [1, 2, 3, 1, 2], "x": range(5), "action": "a", "reward": range(5)}
    experience = read(pd.DataFrame(table)[:4], horizon=2, last_row="terminated")
    assert rows_of(experience) == [
        ([0, 1], "a", 0, [1, 2], False),
        ([1, 2], "a", 1, None, True),
        ([3, 1], "a", 3, None, True),
    ]
    assert "1 row not used: after the horizon of 2" in experience.account.text()


def test_stages_unfold_and_a_row_may_end_early(tmp_path):
    options = {"stages": ["u:p", "v:q"], "reward": "y"}
    log = read(write(tmp_path, "u,p,v,q,y\n1,a,2,c,7\n3,b,,NA,8\n"), **options).log
    np.testing.assert_array_equal(log.states, [[1, -1, np.nan, 1], [1, 0, 2, 2], [3, -1, np.nan, 1]])
    assert (log.rewards.tolist(), log.terminated.tolist()) == ([0, 7, 8], [False, True, True])
    assert log.allowed.astype(int).tolist() == [[1, 1, 0], [0, 0, 1], [1, 1, 0]]
    with pytest.raises(RledError, match="line 3, column 'q'"):
        read(write(tmp_path, "u,p,v,q,y\n1,a,2,c,7\n3,b,4,,8\n"), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "--horizon must be"),
        ({"horizon": 2}, "which decision each row is"),
        ({"states": "km"}, "--state names the columns"),
        ({"stages": ["km"]}, "age,score:drug"),
        ({"stages": ["km:action", "noise0:action"]}, "taken twice"),
        ({"weight": "noise0"}, "not a number of 0 or more"),
    ],
)
def test_bad_flags(options, message):
    with pytest.raises(RledError, match=message):
        read(shapes.letters(), **options)


def test_an_episode_has_one_weight():
    with pytest.raises(RledError, match="share one weight"):
        read(shapes.orchard().assign(w=lambda rows: 1 + rows.step), weight="w")


def test_the_guess_at_the_states_can_be_overridden():
    assert read(shapes.letters(), states="finite").schema.finite
    assert not read(shapes.orchard(), states="continuous").schema.finite
