"""Inputs that are easily misread in silence."""

import gzip
import io
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import rled
from rled import RledError
from tests.support import run_rled
from tests.tables import SHOP, SHOP_TRANSITIONS, read, rows_of, write

FRAME = pd.read_csv(io.StringIO(SHOP))


def test_streams_packed_files_json_lines_and_queries(tmp_path):
    lines = FRAME.to_json(orient="records", lines=True)
    sources = [
        io.StringIO(SHOP),
        io.BytesIO(SHOP.encode()),
        pa.table(FRAME[FRAME.columns[::-1]]),
        duckdb.from_df(FRAME),
    ]
    sources += [write(tmp_path, gzip.compress(SHOP.encode()), "a.csv.gz"), write(tmp_path, lines, "a.jsonl")]
    for source in [*sources, write(tmp_path, SHOP.replace(",", " "), "a.txt")]:
        assert rows_of(read(source, state="stock,cost")) == SHOP_TRANSITIONS


def test_several_files_make_one_table_and_a_fault_names_its_own(tmp_path):
    FRAME[:2].to_parquet(tmp_path / "1.parquet")
    FRAME[2:][FRAME.columns[::-1]].to_csv(tmp_path / "2.csv", index=False)
    (tmp_path / "_SUCCESS").touch()
    for source in ([tmp_path / "1.parquet", tmp_path / "2.csv"], tmp_path, str(tmp_path / "[12].*")):
        assert rows_of(read(source)) == SHOP_TRANSITIONS
    write(tmp_path, SHOP.replace("a,", "c,").replace("b,", "d,").replace("-1.25", "x"), "3.csv")
    with pytest.raises(RledError, match=r"3\.csv, \w+ 3, column 'reward'"):
        read(tmp_path)


def test_python_does_not_write_over_its_input(tmp_path):
    path = write(tmp_path, SHOP)
    for keyword, target in ("output", path), ("report", path), ("output", path / "below"):
        with pytest.raises(RledError, match=r"written over|is a file"):
            rled.fit(log=path, algo="lspi", **{keyword: target})
    assert path.read_text() == SHOP


def test_a_minus_sign_is_no_part_of_a_name():
    with pytest.raises(RledError, match="'-cost'"):
        read(FRAME, reward="-cost")


def test_long_ids_stay_apart(tmp_path):
    ids = [2**60 + 1, 2**60 + 2]
    frame = pd.DataFrame({"shop": ids, "action": "a", "reward": 1})
    for source in (frame, write(tmp_path, frame.to_csv(index=False))):
        assert read(source).schema.columns[0].categories == tuple(map(str, ids))
    table = pa.table({"shop": [*ids, None], "action": ["a"] * 3, "reward": [1] * 3})
    assert read(table, categorical="shop").schema.columns[0].categories == (*map(str, ids), "")


def test_a_decimal_mark_bears_only_on_text():
    table = {"x": [Decimal("1.125"), 1.125, "1,125", 4], "action": ["a"] * 4, "reward": [0] * 4}
    assert read(table, decimal=",").log.states.ravel().tolist() == [1.125, 1.125, 1.125, 4]


def test_a_stray_quote(tmp_path):
    with pytest.raises(RledError, match="line 2: a quote"):
        read(write(tmp_path, 'action,reward,note\na,1,"big\nb,2,ok\na,3,6"\nb,4,ok\n'))
    assert len(read(write(tmp_path, 'action,reward,note\na,1,"big,\nred"\nb,4,ok\n')).log) == 2


def test_vectors_and_records_with_nulls():
    table = {
        "obs": [[1.0, 2.0], [3.0, 4.0]],
        "next_obs": [[3.0, 4.0], None],
        "action": [0, 1],
        "reward": [0, 1],
        "done": [0, 1],
    }
    expected = [([1, 2], 0, 0, [3, 4], False), ([3, 4], 1, 1, None, True)]
    assert rows_of(read(pa.table(table))) == expected
    records = {
        name: [value and {"x": value[0], "y": value[1]} for value in table[name]] for name in ("obs", "next_obs")
    }
    assert rows_of(read(pa.table(table | records))) == expected
    assert (
        rows_of(read({"obs": np.arange(1.0, 7).reshape(3, 2), "action": [0, 1], "reward": [0, 1], "done": [0, 1]}))
        == expected
    )


def test_masks():
    policy = rled.fit(log={"cell": [1] * 3, "action": [0, 1, 2], "reward": [2, 1, 0]}, algo="lspi")
    mask = np.array([0, 0, 1], dtype=np.int8)
    assert policy.act([1], mask) == policy.act([1], [False, False, True]) == policy.act([1], [2]) == 2
    assert policy.predict({"cell": [1], "allowed_actions": mask[None]}).tolist() == [2]
    log = read({"allowed_actions": ["1|1|0", "0|1|1"], "action": [0, 1], "reward": [0, 0]}).log
    assert log.allowed.astype(int).tolist() == [[1, 1, 0], [0, 1, 1]]


@pytest.mark.parametrize(
    ("cell", "message"), [("=1=1", "C2: its formula has no saved result"), ("#REF!", "row 2, column 'done'")]
)
def test_formulas_and_hidden_sheets(tmp_path, cell, message):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Cache")):
        sheet.append(["action", "reward", "done"])
        sheet.append([0.125, 1, 1])
    book["Cache"].sheet_state = "veryHidden"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx").schema.actions == (0.125,)
    book.active["C2"] = cell
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(RledError, match=message):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("values", [1e-9 * np.arange(30), 1.7e9 + np.arange(30)])
def test_trees_split_tiny_numbers_and_unix_times(values):
    demos = {"x": values, "action": np.arange(30) // 10 % 2}
    assert rled.fit(demos, algo="clone").predict(values).tolist() == demos["action"].tolist()


def test_output_is_utf_8_whatever_the_console(tmp_path):
    rled.fit({"x": [1], "action": ["żółć"]}, algo="clone").save(tmp_path / "p.rled")
    done = run_rled("predict", tmp_path / "p.rled", write(tmp_path, "x\n1\n"), env={"PYTHONIOENCODING": "cp1252"})
    assert done.stdout == "action\nżółć\n"


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table, lambda row: dict(pd.DataFrame(row, index=[9]))])
def test_act_reads_a_table_of_one_row_by_name(kind):
    policy = rled.fit(demos={"x": [1.5, 7.5] * 10, "z": [3] * 20, "action": ["wait", "call"] * 10}, algo="clone")
    assert [policy.act(kind({"z": [3], "x": [x]})) for x in (1.5, 7.5)] == ["wait", "call"]


def doses(n=150):
    rng = np.random.default_rng(0)
    columns = {"age": rng.integers(18, 80, n), "action": rng.uniform(0, 20, n), "reward": rng.normal(size=n)}
    return pd.DataFrame(columns).round(2).assign(name=rng.choice(["a", "b"], n))


@pytest.mark.parametrize("marks", [{}, {"sep": ";", "decimal": ","}], ids=["point", "comma"])
@pytest.mark.parametrize("are_labels", [False, True])
def test_a_row_of_totals_is_no_decision(tmp_path, marks, are_labels):
    log = doses().assign(action=lambda rows: (rows.action > 10) * 1 if are_labels else rows.action)
    summed = pd.concat([log, log.sum(numeric_only=True).round(2).to_frame().T.assign(name="Total")]).astype(log.dtypes)
    clean, found = (read(write(tmp_path, each.to_csv(index=False, **marks), "a.csv")) for each in (log, summed))
    assert found.schema == clean.schema
    assert rows_of(found) == rows_of(clean)
    assert "1 row not used: it holds the sums" in str(found.account)


def test_a_last_row_that_is_a_sum_by_chance_is_kept():
    assert len(read({"x": [1, 2, 0, 3], "action": [0, 1, 0, 1], "reward": [1, 0, 0, 1]}).log) == 4
    assert len(read({"x": [1, 2, 3, 4, 5], "action": [0, 1, 0, 0, 0], "reward": [1, 1, 1, 1, 4]}).log) == 5


def test_a_stray_amount_does_not_stretch_the_grid_of_a_short_table():
    log = doses()
    log.loc[5, "action"] = 1500
    assert max(read(log).schema.actions) <= 20
