"""An export takes `predict`'s action on the table as the user has it."""

import sqlite3

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pytest
import sqlglot

import rled
from rled.policies.export.sql import program
from tests import shapes
from tests.api.test_amounts import doses, levers
from tests.tables import by_product, by_weight

pytestmark = pytest.mark.filterwarnings("ignore:.*has not seen")
DIALECTS = ("sqlite", "duckdb", "postgres")


def check_sql(policy, table, databases, path, keep_nan=False):
    expected = policy.predict(table).tolist()
    for dialect, database in [*zip(DIALECTS, DIALECTS, strict=True), (None, "duckdb")]:
        policy.export(path / "p.sql", dialect=dialect, scores=True)
        result = databases.run(database, (path / "p.sql").read_text(), table, keep_nan)
        assert result.action.tolist() == expected, dialect
        np.testing.assert_allclose(
            result.filter(like="score_").astype(float), policy.scores(table), rtol=1e-5, atol=1e-5
        )


def run_onnx(path, states):
    session = onnxruntime.InferenceSession(path)
    feed = {
        each.name: states[[each.name]].fillna("").to_numpy(object if "string" in each.type else float)
        if "string" in each.type
        else states[[each.name]].to_numpy(float)
        for each in session.get_inputs()
    }
    return session.run(["action", "scores"], feed)


def awkward_table(seed):
    rng = np.random.default_rng(seed)
    table = shapes.letters(seed, 900).rename(columns={"noise1": 'say "x"'}).replace({"action": {"post": "it's; --"}})
    kinds = rng.choice(["a'b", "c", None], 900)
    table = table.assign(
        km=table.km.mask(rng.random(900) < 0.2), kind=kinds, shop=[f"s{i}" for i in rng.integers(40, size=900)]
    )
    return table.assign(reward=table.reward + (table.action == "phone") * (table.noise0 + (kinds == "c") - 0.3))


def story(env, **sizes):
    tables = rled.sample(env, **sizes)
    return {"demos": tables["demos"], "log": tables["log"]}, tables["held_out"]


CASES = {
    "effects": lambda: ({"log": awkward_table(0)}, awkward_table(1).replace({"kind": {"c": "new"}})),
    "boosted": lambda: ({"log": awkward_table(0), "algo": "boosted_q", "settings": {"n_backups": 2}}, awkward_table(1)),
    "ties": lambda: (
        {"log": {"x": [1, 1, 2, 2] * 40, "action": [7, 8, 7, 8] * 40, "reward": [1, 0, 0, 1] * 40}},
        pd.DataFrame({"x": [1, 2, 3]}),
    ),
    "amounts": lambda: ({"log": doses(0, 800)}, doses(1)),
    "doses by weight": lambda: (
        {"log": by_weight(0, 500), "action_range": (0, 1900)},
        by_weight(1).eval("kg = 2 * kg"),
    ),
    "prices by product": lambda: ({"log": by_product(0, 500)}, by_product(1)),
    "counts": lambda: story("subscriptions", log_episodes=40),
    "stages": lambda: ({"log": shapes.two_doses(), **shapes.STAGES}, shapes.two_doses(1).assign(stage=[1, 2] * 400)),
    "expert": lambda: story("campaign", log_episodes=600),
    "smooth": lambda: story("swing", log_episodes=5, horizon=30),
    "network": lambda: (
        {"demos": story("mountaincar", log_episodes=1, horizon=100)[0]["demos"]},
        story("mountaincar", log_episodes=3)[1],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_default_policy_exports(case, databases, tmp_path):
    keywords, table = CASES[case]()
    policy = rled.fit(**keywords, other_columns="before")
    states = table[policy.columns][:100].reset_index(drop=True)
    if " by " not in case:  # an amount needs its reference
        states.iloc[::7, 0] = None if case != "ties" else 5
    for each in [policy] + ([rled.simplify(policy, keywords["log"])] if case in ("effects", "stages") else []):
        each.export(tmp_path / "p.onnx")
        actions, scores = run_onnx(tmp_path / "p.onnx", states)
        assert actions.tolist() == each.predict(states).tolist()
        np.testing.assert_allclose(scores, each.scores(states), rtol=1e-5, atol=1e-5)
        check_sql(each, states, databases, tmp_path)


KINDS = {
    "flags as text": (["FALSE", "false"], ["TRUE"]),
    "flags": ([False], [True]),
    "answers": (["no"], ["Yes"]),
    "shares": (["7.3%", "8%"], ["20%"]),
    "money": (["$5.00", "($2.50)"], ["$1,200.00"]),
    "letters": (["básic", "BÁSIC ", "Straße"], ["gold  plan", "Gold Plan", "NA"]),
    "codes": ([2.0, 4.0, np.nan], [1.0, 3.5]),
    "whole numbers": ([1, 2], [3, 40]),
    "commas": (["1,5", "2,25"], ["1.200,5", "3.400"]),
}


@pytest.mark.parametrize("seed", range(2 * len(KINDS)))
def test_random_tables_types_and_policies(seed, databases, tmp_path):
    rng, n = np.random.default_rng(seed), 300
    low, high = list(KINDS.values())[seed % len(KINDS)]
    is_high, action = rng.random(n) < 0.5, rng.choice([["a", "it's"], [3, 7], [False, True]][seed % 3], n)
    table = pd.DataFrame({"x": rng.normal(size=n), "c": np.where(is_high, rng.choice(high, n), rng.choice(low, n))})
    table["action"] = action
    table["reward"] = (action == action[0]) * (4 * is_high - 2 + table.x) + rng.normal(size=n)
    table["x"] = table.x.mask(rng.random(n) < 0.1)
    algo = ["guided", "fitted_q"][rng.integers(2)]
    policy = rled.fit(log=table, algo=algo, categorical="c" if seed >= len(KINDS) else (), quiet=True)
    assert "c" in policy.columns
    if rng.random() < 0.3:
        policy = rled.simplify(policy, table, quiet=True)
    check_sql(policy, table[:60], databases, tmp_path, keep_nan=rng.random() < 0.5)
    check_sql(policy, table[:60].astype(str), databases, tmp_path)


def test_history_is_read_by_window_functions(databases, tmp_path):
    rng, n = np.random.default_rng(0), 400
    suits, action = rng.integers(2, size=n).repeat(4), rng.integers(2, size=4 * n)
    log = pd.DataFrame({"episode": np.arange(n).repeat(4), "step": np.tile([8, 9, 10, 11], n), "action": action})
    log = log.assign(x=rng.normal(size=4 * n), reward=(action == suits) + rng.normal(0, 0.1, 4 * n))
    policy = rled.fit(log=log, horizon=4, gamma=1, history=True, quiet=True)
    assert any("after" in name for name in policy.columns)
    check_sql(policy, log[:80].sample(frac=1, random_state=0).astype({"step": str}), databases, tmp_path)


@pytest.mark.parametrize("offers", [["0|1|2", "1 | 2", "0", ""], ["1|1|1", "0|1|1", "1|0|0"]])
def test_only_allowed_actions_are_taken(offers, databases, tmp_path):
    rng, n = np.random.default_rng(0), 400
    kinds = rng.integers(len(offers), size=n)
    action = np.choose(kinds, [rng.integers(3, size=n), rng.integers(1, 3, size=n), 0, 2])
    log = pd.DataFrame({"x": rng.normal(size=n), "allowed_actions": np.array(offers)[kinds], "action": action})
    policy = rled.fit(log=log.assign(reward=log.x * (action - 1) + rng.normal(size=n)), quiet=True)
    check_sql(policy, log[:80], databases, tmp_path)


def test_several_action_columns(databases, tmp_path):
    policy, states = rled.fit(log=levers(0, 600), action="call,letter,gift", quiet=True), levers(1, 50)
    policy.export(tmp_path / "p.sql", dialect="postgres")
    result = databases.run("postgres", (tmp_path / "p.sql").read_text(), states).astype({"gift": float})
    assert (
        list(result[["call", "letter", "gift"]].itertuples(index=False, name=None)) == policy.predict(states).tolist()
    )
    policy.export(tmp_path / "p.onnx")
    outputs = onnxruntime.InferenceSession(tmp_path / "p.onnx").run(
        ["call", "letter", "gift"], {"x": states[["x"]].to_numpy()}
    )
    assert list(zip(*outputs, strict=True)) == policy.predict(states).tolist()


def test_a_column_of_answers_that_the_database_took_for_booleans(databases, tmp_path):
    log = shapes.letters().assign(far=lambda rows: np.where(rows.km > 50, "yes", "no")).drop(columns="km")
    policy = rled.fit(log=log, quiet=True)
    policy.export(tmp_path / "p.sql", dialect="duckdb")
    result = databases.run("duckdb", (tmp_path / "p.sql").read_text(), log[:50].assign(far=log.far == "yes"))
    assert result.action.tolist() == policy.predict(log[:50]).tolist()


@pytest.fixture(scope="module")
def policy():
    return rled.fit(log=shapes.letters(), quiet=True)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_exploration_records_the_chance_of_each_draw(dialect, policy, databases, tmp_path):
    policy.export(tmp_path / "p.sql", dialect=dialect, explore=0.4, keep="row")
    states = pd.concat([shapes.letters(1)[policy.columns][:1]] * 1000)
    result = databases.run(dialect, (tmp_path / "p.sql").read_text(), states)
    is_planned = result.action == policy.predict(states)
    assert list(result) == ["action", "action_probability", "row"]
    assert is_planned.mean() == pytest.approx(0.8, abs=0.07)
    np.testing.assert_allclose(result.action_probability.astype(float), np.where(is_planned, 0.8, 0.2))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("cell", ["far", "1,5,2", "3-4"])
def test_a_cell_that_is_no_number_stops_the_query(dialect, cell, policy, databases, tmp_path):
    policy.export(tmp_path / "p.sql", dialect=dialect)
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match=cell):
        databases.run(dialect, (tmp_path / "p.sql").read_text(), shapes.letters(1)[:3].assign(km=cell))


@pytest.mark.parametrize("dialect", program.DIALECTS)
def test_every_dialect_parses_and_the_tables_name_stays_a_name(dialect, policy, tmp_path):
    policy.export(tmp_path / "p.sql", dialect=dialect, table='shop.a"; DROP TABLE b', explore=0.1)
    (statement,) = sqlglot.parse((tmp_path / "p.sql").read_text(), dialect=dialect)
    assert 'a"; DROP TABLE b' in {table.name for table in statement.find_all(sqlglot.exp.Table)}


def test_a_policy_that_is_too_large_is_offered_rules(policy, monkeypatch, tmp_path):
    monkeypatch.setattr(program, "_MOST_CHARACTERS", 1000)
    with pytest.raises(rled.RledError, match="rled simplify"):
        policy.export(tmp_path / "p.sql")
