"""What the rows of a table mean, and what is refused."""

import numpy as np
import pytest

from rled import RledError
from rled.io import table
from tests.tables import SHOP, SHOP_TRANSITIONS, read, rows_of, write


def test_a_final_observation_gives_the_last_transition(tmp_path):
    rows = rows_of(read(write(tmp_path, SHOP + "b,3,2,9.5,,,,\n")))
    assert rows == [*SHOP_TRANSITIONS, ([5, 3.25], "keep", 0.25, [2, 9.5], False)]


def test_a_time_out_with_a_next_state_bootstraps(tmp_path):
    text = "x,action,reward,next_x,terminated,truncated\n1,a,0,2,0,1\n2,a,0,,1,1\n"
    assert rows_of(read(write(tmp_path, text))) == [([1], "a", 0, [2], False), ([2], "a", 0, None, True)]


def test_no_transition_spans_a_gap_or_a_dropped_row(tmp_path):
    rows = "".join(f"1,{step},{x},a,0\n" for step, x in [(0, 0), (1, 1), (3, 3), (4, 4), (5, "?"), (6, 6), (7, 7)])
    experience = read(write(tmp_path, "episode,step,x,action,reward\n" + rows), drop_invalid=True)
    assert [(row[0], row[3]) for row in rows_of(experience)] == [([0], [1]), ([3], [4]), ([6], [7])]
    account = experience.account.text()
    assert "1 row not used: missing or bad 'x' (line 6)" in account
    assert "2 rows not used: the next step is missing (lines 3, 5)" in account


def test_sparse_ids_size_nothing(tmp_path):
    path = write(tmp_path, "at,do,pay,to\n70,1,0,88000000\n88000000,3,5,70\n")
    schema = read(path, state="at", action="do", reward="pay", next_state="to", categorical="at").schema
    assert (schema.columns[0].categories, schema.actions) == (("70", "88000000"), (1, 3))


def test_text_states_that_never_start_a_row_are_pointed_out(tmp_path):
    path = write(tmp_path, "Stage,Action,NextStage,Reward\nlead,ring,won,5\nlead,mail,gone,0\n")
    assert "2 next states never start a transition and may be terminal" in read(path).account.text()


@pytest.mark.parametrize("labels", [("01", "02"), ("1.50", "2"), (-1, 7), (0.5, 1.5), (False, True), ("NA", "None")])
def test_actions_come_back_as_written(tmp_path, labels):
    text = "x,action\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels))
    assert list(map(repr, read(demos=write(tmp_path, text)).schema.actions)) == list(map(repr, labels))


def test_demonstrations_with_rewards_are_transitions_too(tmp_path):
    experience = read(demos=write(tmp_path, SHOP))
    assert (len(experience.demonstrations), rows_of(experience)) == (6, SHOP_TRANSITIONS)


def test_one_file_marks_its_demonstrations(tmp_path):
    path = write(tmp_path, "x,action,reward,next_x,by\n1,a,0,2,senior\n2,b,1,1,junior\n")
    experience = read(path, expert="by=Senior")
    assert (experience.demonstrations.states.tolist(), len(experience.transitions)) == ([[1]], 2)


def test_tables_match_columns_and_labels_by_name(tmp_path):
    demos = write(tmp_path, "Action,COST,stock\nBuy,2.5,1\n", "demos.csv")
    experience = read(write(tmp_path, SHOP), demos)
    assert experience.demonstrations.states.tolist() == [[1, 2.5]]
    assert experience.schema.actions[experience.demonstrations.actions[0]] == "buy"


def test_allowed_actions_of_the_next_state_come_from_the_next_row(tmp_path):
    log = read(write(tmp_path, "episode,x,action,reward,allowed_actions\n1,0,a,0,a|b\n1,1,c,0,c\n1,2,a,0,\n")).log
    np.testing.assert_array_equal(log.allowed, [[1, 1, 0], [0, 0, 1]])
    np.testing.assert_array_equal(log.next_allowed, [[0, 0, 1], [1, 1, 1]])


def test_the_account_gives_each_columns_role_and_type(tmp_path):
    (account,) = read(write(tmp_path, SHOP)).account.tables
    assert account.counts == "6 rows, 2 episodes, 5 transitions (1 terminal)"
    assert account.columns[2:5] == [
        ("stock", "state, open", "integer"),
        ("cost", "state, open", "number"),
        ("action", "action", "labels"),
    ]


CONTINUOUS = "x,action,reward,next_x\n" + "".join(f"1,{i / 7},0,1\n" for i in range(50))
FAULTS = {
    "dirty number": (SHOP.replace("2.75", "2.7S"), r"log.csv, line 3, column 'cost': '2.7S' is not a finite"),
    "infinite": (SHOP.replace("2.75", "inf"), r"line 3, column 'cost'.*--drop-invalid"),
    "missing reward": (SHOP.replace("-1.25", ""), r"line 3, column 'reward': the value is missing"),
    "missing action": (SHOP.replace("buy,-1.25", ",-1.25"), r"line 3, column 'action': the value is missing"),
    "line after a title": ("Shop\n\n" + SHOP.replace("2.75", "x"), r"line 5, column 'cost'"),
    "odd flag": (SHOP.replace("3,1,0", "3,2,0"), r"line 4, column 'terminated'"),
    "stray separator": (SHOP.replace("2.75", "2,75"), r"line 3 has 9 cells"),
    "open quote": (SHOP.replace("buy,-2", '"buy,-2'), r"line 5: a quote is opened"),
    "empty": ("", "log.csv is empty"),
    "header alone": (SHOP.splitlines()[0], "no rows below its header"),
    "repeated name": (SHOP.replace("cost", "Stock"), "'Stock' is repeated"),
    "repeated step": (SHOP.replace("a,2", "a,1"), r"line 4: the episode and step are repeated; line 3"),
    "no action": (SHOP.replace("action", "choice"), "--action"),
    "no reward": (SHOP.replace("reward", "profit"), "--reward"),
    "a word among amounts": (CONTINUOUS + "1,lots,0,1\n", "line 52, column 'action'.*no number"),
    "forbidden action": ("x,action,reward,next_x,allowed_actions\n1,a,0,1,b\n", "line 2, column 'action'"),
    "impossible probability": ("x,action,reward,next_x,action_probability\n1,a,0,1,0\n", "line 2, column 'action_p"),
    "many actions": ("x,action,reward,next_x\n" + "".join(f"1,a{i},0,1\n" for i in range(300)), "limit of 256"),
    "many columns": (",".join(f"c{i}" for i in range(1001)) + "\n", "limit of 1,000 columns"),
}


@pytest.mark.parametrize(("text", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(RledError, match=message):
        read(write(tmp_path, text))


def test_tables_whose_state_columns_differ(tmp_path):
    with pytest.raises(RledError, match=r"differ: only \S*demos.csv has 'price' and only \S*log.csv has 'cost'"):
        read(write(tmp_path, SHOP), write(tmp_path, "stock,price,action\n1,2,buy\n", "demos.csv"))


def test_too_many_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("rled.io.reading.WHOLE", table.Size(3, 1000))
    monkeypatch.setattr("rled.io.shards.MAX_SCANNED_ROWS", 5)
    with pytest.raises(RledError, match="limit of 5 rows"):
        read(write(tmp_path, SHOP))
