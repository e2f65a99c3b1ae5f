"""Files as people save them give the clean file's result."""

import csv
import io
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rled import RledError
from rled.io.cells.numbers import parse_numbers
from tests.tables import SHOP, SHOP_TRANSITIONS, read, rows_of, write

HEADER, *LINES = SHOP.splitlines()
GERMAN = SHOP.replace(",", ";").replace(".", ",")
SPELLINGS = {
    "clean": SHOP,
    "tabs": SHOP.replace(",", "\t"),
    "bars": SHOP.replace(",", "|"),
    "semicolons, decimal commas, BOM and CRLF": "\ufeff" + GERMAN.replace("\n", "\r\n"),
    "thousands mark": GERMAN.replace("1200,5", "1.200,5"),
    "quoted thousands and a currency": SHOP.replace("1200.5", '"$1,200.50"'),
    "old Mac line ends": SHOP.replace("\n", "\r"),
    "title and empty rows": "Shop log, March\n\n" + SHOP.replace("\nb,0", "\n\n,,,,,,,\nb,0") + "\n\n",
    "capitals and spaces": "\n".join([HEADER.upper().replace(",", " , "), *(row.replace(",", ", ") for row in LINES)]),
    "one label in capitals": SHOP.replace("3.5,keep", "3.5,KEEP "),
    "shuffled": "\n".join([HEADER, *(LINES[i] for i in (4, 2, 0, 5, 1, 3))]),
    "words for flags": SHOP.replace(",1,0\n", ",TRUE,TRUE\n").replace(",0,0\n", ",false,no\n"),
    "other names for the flags": SHOP.replace("terminated", "Done").replace("truncated", "timeout"),
    "an index from pandas": pd.read_csv(io.StringIO(SHOP)).to_csv(),
    "two files appended": "\n".join([HEADER, *LINES[:3], HEADER, *LINES[3:]]),
    "separator hint of Excel": "sep=;\n" + GERMAN,
    "all cells quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in SHOP.splitlines()),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spelling_gives_the_clean_result(tmp_path, text):
    experience = read(write(tmp_path, text))
    assert rows_of(experience) == SHOP_TRANSITIONS
    assert "1 row not used: timed out with no next state" in experience.account.text()


@pytest.mark.parametrize("days", [("2025-01-30", "2025-02-01", "2025-02-13"), ("30/01/2025", "1/2/2025", "13/02/2025")])
def test_dates_order_an_episode(tmp_path, days):
    lines = [f"{line[:2]}{days[int(line[2])]}{line[3:]}" for line in reversed(LINES)]
    assert rows_of(read(write(tmp_path, "\n".join([HEADER, *lines])))) == SHOP_TRANSITIONS


def test_dates_that_can_be_ordered_in_two_ways_need_a_format(tmp_path):
    path = write(tmp_path, "episode,step,x,action,reward\n1,01/02/2025,5,a,0\n1,02/01/2025,6,b,0\n")
    with pytest.raises(RledError, match="--date-format"):
        read(path)
    assert rows_of(read(path, date_format="%d/%m/%Y")) == [([6], "b", 0, [5], False)]


def test_a_lone_mark_that_may_group_thousands_needs_the_flag(tmp_path):
    path = write(tmp_path, "x;action;reward;next_x\n1;a;1,250;2\n2;b;3;1\n")
    with pytest.raises(RledError, match=r"line 2, column 'reward'.*--decimal"):
        read(path)
    assert read(path, decimal=",").log.rewards[0] == 1.25
    assert read(path, decimal=".").log.rewards[0] == 1250


def test_another_encoding_needs_the_flag(tmp_path):
    path = write(tmp_path, SHOP.replace("buy", "acheté").encode("cp1252"))
    with pytest.raises(RledError, match="--encoding"):
        read(path)
    assert read(path, encoding="cp1252").schema.actions == ("acheté", "keep")


@pytest.mark.parametrize(
    ("text", "value"),
    [("(12.5)", -12.5), ("7.3%", 0.073), ("−4", -4), ("1 234.5", 1234.5), ("€ 3", 3), ("1e-3", 0.001)],
)
def test_numbers_as_people_write_them(text, value):
    assert parse_numbers([text], ".")[0] == value


@pytest.mark.parametrize("text", ["1_0", "1,23.4", "12abc", "0x10", "1.2.3", "--1"])
def test_what_is_no_number(text):
    assert math.isnan(parse_numbers([text], ".")[0])


@given(st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=8), st.sampled_from([",.", ";,", "\t.", ",,"]))
def test_any_number_survives_any_dialect(tmp_path_factory, rewards, dialect):
    text = io.StringIO()
    rows = [[i, "a", repr(reward).replace(".", dialect[1]), i + 1] for i, reward in enumerate([0.25, *rewards])]
    csv.writer(text, delimiter=dialect[0]).writerows([["x", "action", "reward", "next_x"], *rows])
    experience = read(write(tmp_path_factory.mktemp("numbers"), text.getvalue()))
    np.testing.assert_array_equal(experience.log.rewards[1:], rewards)


@pytest.mark.parametrize("twin", ["keep.", "\uff4b\uff45\uff45\uff50"])
def test_labels_that_look_alike_stay_apart_with_a_note(tmp_path, twin):
    found = read(write(tmp_path, SHOP.replace("3.5,keep", f"3.5,{twin}")))
    assert twin in found.schema.actions
    assert "look alike" in str(found.account)
    assert "look alike" not in str(read(write(tmp_path, SHOP)).account)
