"""`rled inspect`, and the spec that keeps a table's meaning."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rled
from rled.cli import main
from tests import shapes
from tests.tables import BEFORE, by_weight, questions, read, tips

ALWAYS = rled.always("tip")
TABLES = {
    "one decision": (
        tips().assign(shop_id=lambda rows: rows.index % 30, on=pd.date_range("2026-01-01", periods=600)),
        {},
    ),
    "episodes": (shapes.leads(), BEFORE),
    "stages": (shapes.two_doses(), shapes.STAGES),
    "multiples": (by_weight(0, 400), {"action_range": "0,2000", "charges": {"action": 0.001}, **BEFORE}),
}


@pytest.mark.parametrize("case", TABLES)
def test_a_saved_spec_is_complete_and_gives_the_same_result(case, tmp_path):
    log, flags = TABLES[case]
    spec = rled.inspect(log=log, quiet=True, **flags)
    spec.save(tmp_path / "spec.yaml")
    again = rled.inspect(log=log, spec=tmp_path / "spec.yaml", quiet=True)
    assert spec.proposals and not (spec.questions or again.proposals)
    first, *others = (
        rled.fit(log=log, algo="boosted_q", settings={"n_backups": 2}, quiet=True, **keywords)
        for keywords in (flags, {"spec": tmp_path / "spec.yaml"}, {"spec": spec})
    )
    results = [rled.evaluate(each, log, quiet=True).to_dict() for each in (first, *others)]
    assert results == results[:1] * 3


def test_a_spec_holds_whatever_the_cells_suggest_later():
    first = tips().assign(size=np.arange(600) % 7, zone=np.resize(list("ab"), 600), steps=np.arange(600) % 11 * 7 % 11)
    later = first.assign(size=np.arange(600), zone=np.arange(600) % 2, steps=np.arange(600) % 5, new=1.5)
    spec = rled.inspect(log=first, quiet=True)
    schema = read(later, spec=spec).schema
    assert schema.names == ["x", "size", "zone", "steps"] != read(later).schema.names
    assert schema.columns[2].categories == ("0", "1") and schema.horizon.length == 1
    prices = tips().assign(action=np.arange(600) % 5)
    assert not read(prices.assign(action=np.arange(600) % 50), spec=rled.inspect(log=prices, quiet=True)).schema.levers


def test_a_spec_answers_no_question_by_itself(tmp_path):
    log = tips(2000).assign(seen=lambda rows: rows.action == "tip", episode=lambda rows: rows.index * 7 % 9)
    rled.inspect(log=log, quiet=True).save(path := tmp_path / "spec.yaml")
    assert "Was 'seen' known" in path.read_text()
    assert questions(log, spec=path) == questions(log) == {"episode": ["episode"], "timing": ["seen"]}
    path.write_text(path.read_text() + "episode: none\nignore: [seen]\n")
    assert rled.evaluate(ALWAYS, log, spec=path) == rled.evaluate(ALWAYS, log, episode="none", ignore="seen")


def test_flags_override_a_spec_column_by_column():
    spec = rled.inspect(log=(log := tips().assign(y=1.5, z=2, profit=3.0, junk=0)), ignore="junk", quiet=True)
    assert read(log, spec=spec, ignore="y", reward="profit").schema.names == ["x", "z"]
    assert read(log, spec=spec, state="junk").schema.names == ["junk"]
    assert read(log, spec=spec, categorical="z").schema.columns[2].categories == ("2",)
    assert not read(log, spec={"minimise": True}, minimise=False).spec.minimise


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rewards: x", "spec.yaml: unknown key 'rewards'; did you mean 'reward'"),
        ("state: [x, yy]", "no column 'yy'"),
        ("numeric: [x, yy]", "no column 'yy'"),
        ("ignore: [x]\nignore: [y]", "line 2: 'ignore' is given twice"),
        ("ignore: [x]\nopen_state: [x]", "also named in"),
        ("state: [x\n", "line 2 is not YAML"),
        ("- x", "keys and values"),
        ("minimise: perhaps", "true or false"),
        ("other_columns: during", "before or after"),
        ("state: &a [x]\nadjust: [*a, *a]", "plain list"),
        ("state: !!python/object/apply:os.getcwd [yy]", "no column 'yy'"),
    ],
)
def test_a_bad_spec_gets_a_short_error(text, message, tmp_path):
    (tmp_path / "spec.yaml").write_text(text)
    with pytest.raises(rled.RledError, match=message) as error:
        read(tips(), spec=tmp_path / "spec.yaml")
    assert len(str(error.value).replace(str(tmp_path), "")) < 150


@settings(max_examples=50)
@given(
    st.lists(
        st.text(min_size=1).filter(lambda text: text == text.strip())
        | st.sampled_from(["no", "1.10", "null", "a, b", "#"])
    )
)
def test_any_name_survives_the_file(tmp_path_factory, names):
    spec = rled.Spec(state=tuple(names), charges=tuple((name, "1") for name in dict.fromkeys(names)))
    spec.save(path := tmp_path_factory.mktemp("spec") / "spec.yaml")
    assert rled.Spec.of({"spec": path}) == spec


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["sample", "--env", "retention", "--log-episodes", "30"]) == 0
    assert rled.Spec.of({"spec": "sample/spec.yaml"}).horizon == 12
    assert main(["fit", "--log", "sample/log.csv", "--spec", "sample/spec.yaml", "--algo", "constant"]) == 0
    tips().assign(seen=lambda rows: rows.action).to_csv("log.csv")
    assert main(["inspect", "--log", "log.csv"]) == 0
    assert "--ignore seen" in capsys.readouterr().out and "  - x  # has no" in (tmp_path / "spec.yaml").read_text()
    assert main(["inspect", "--log", "log.csv", "--ignore", "seen"]) == 2
    assert main(["inspect", "--log", "log.csv", "--ignore", "seen", "--spec", "spec.yaml"]) == 0
    assert main(["evaluate", "--always", "tip", "--log", "log.csv", "--spec", "spec.yaml"]) == 0


def test_several_columns_name_an_episode(tmp_path):
    log = shapes.orchard()
    split = log.assign(farm=log.episode // 10, row=log.episode % 10).drop(columns="episode")
    shape = {"horizon": 3, "gamma": 1, "history": True, "algo": "boosted_q", "quiet": True}
    policy = rled.fit(log=split, episode="farm,row", **shape)
    assert read(split, episode=["farm", "row"], horizon=3).log.groups().max() == log.episode.nunique() - 1
    assert policy.predict(split).tolist() == rled.fit(log=log, **shape).predict(log).tolist()
    policy.export(tmp_path / "p.sql")
    with sqlite3.connect(":memory:") as database:
        split.assign(n=range(len(split))).to_sql("states", database, index=False)
        rows = database.execute((tmp_path / "p.sql").read_text()).fetchall()
    assert [row[0] for row in sorted(rows, key=lambda row: row[-1])] == policy.predict(split).tolist()


@pytest.mark.parametrize("spelling", ["{:.17g}", "{:.9g}", "{:.10f}"])
def test_a_label_that_was_saved_in_single_precision(spelling):
    log = tips()
    prices = [spelling.format(each) for each in np.where(log.action == "tip", 1.29, 0.99).astype(np.float32).tolist()]
    assert rled.evaluate(rled.always(1.29), log.assign(action=prices)).gain == rled.evaluate(ALWAYS, log).gain


@pytest.mark.parametrize("name", ["X", "rownames", "shop_no"])
def test_row_numbers_are_never_state(name):
    for numbers in (np.arange(1, 601), np.arange(600)[::-1], 3 * np.arange(600)):
        assert read(tips().rename(columns={"x": "y"}).assign(**{name: numbers})).schema.names == ["y"]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_predict_leaves_out_a_row_of_sums(ending, tmp_path):
    states = pd.DataFrame({"name": [*"abcdefg", "Total"], "x": [1, 2, 3, 2, 1, 2, 3, 14]})
    (states.to_csv if ending == "csv" else states.to_excel)(tmp_path / f"states.{ending}", index=False)
    policy = rled.fit(log=tips(), algo="boosted_q", quiet=True)
    assert len(policy.predict(tmp_path / f"states.{ending}")) == 7
    assert len(policy.predict(states)) == 8


@pytest.mark.parametrize("case", ["one decision", "stages"])
def test_nothing_is_proposed_about_the_ends_of_rows_that_are_whole_episodes(case):
    log, flags = TABLES[case]
    assert not rled.inspect(log=log, quiet=True, **flags).last_row


def test_a_saved_word_on_the_other_columns_holds_for_no_new_one():
    spec = rled.inspect(log=tips(2000), quiet=True, **BEFORE)
    assert (spec.state, spec.other_columns) == (("x",), None)
    assert questions(tips(2000).assign(paid=lambda rows: rows.reward), spec=spec) == {"timing": ["paid"]}


@pytest.mark.parametrize("flags", [BEFORE, {"action_per": "kg"}])
def test_the_state_keeps_the_tables_order_whoever_vouches_for_it(flags):
    log = by_weight(0, 300)[["x", "kg", "action", "reward"]]
    assert read(log, spec=rled.inspect(log=log, quiet=True, **flags)).schema.names == ["x", "kg"]
