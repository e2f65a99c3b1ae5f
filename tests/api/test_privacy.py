"""What is written holds only what the policy uses, and reads back the same."""

import io
import os
import re
import sqlite3
import zipfile

import numpy as np
import pandas as pd
import pytest

import rled
from rled.commands.spreadsheet import csv_text
from rled.data.archive import read_arrays
from tests.support import run_rled
from tests.tables import read, tips

N = 600
PEOPLE = np.maximum(np.arange(N), 1)


def written(policy, folder):
    policy.save(folder / "policy.rled")
    policy.export(folder / "policy.onnx")
    with zipfile.ZipFile(folder / "policy.rled") as archive:
        return b"".join([*map(archive.read, archive.namelist()), (folder / "policy.onnx").read_bytes()]).decode(
            "latin-1"
        )


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("contact", [f"zed{i}@example.com" for i in PEOPLE]),
        ("contact", [f"zed{i % 9}@example.com" for i in PEOPLE]),
        ("Full Name", [f"zed {i % 12}" for i in PEOPLE]),
        ("advisor", [f"Ann zed{'abc'[i % 3]}" for i in PEOPLE]),
        ("mrn", [f"zed{i % 25:06}" for i in PEOPLE]),
        ("who", [f"zed {i}" for i in PEOPLE]),
        ("handler", [f"zed {i % 200}" for i in PEOPLE]),
    ],
)
def test_names_and_addresses_reach_no_file(name, cells, tmp_path):
    policy = rled.fit(log=tips().assign(**{name: cells}), report=tmp_path / "report.html", quiet=True)
    assert policy.columns == ["x"]
    assert "zed" not in (written(policy, tmp_path) + (tmp_path / "report.html").read_text()).replace("ized", "")


def test_rules_hold_only_their_own_columns_and_categories(tmp_path):
    rng = np.random.default_rng(1)
    log = tips(3000).assign(
        wing=rng.choice(["oak", "elm", "fir"], 3000), tier=rng.choice(["ruby", "jade", "opal"], 3000)
    )
    log["reward"] = (log.action == "tip") * np.where(log.tier == "jade", 2, -2) + rng.normal(size=3000)
    fresh = log.assign(reward=log.reward + rng.normal(size=3000), x=rng.normal(size=3000))
    rules = rled.simplify(rled.fit(log=log, quiet=True), fresh, depth=1, quiet=True)
    rules.export(tmp_path / "rules.sql")
    text = written(rules, tmp_path) + (tmp_path / "rules.sql").read_text()
    assert [word for word in ("wing", "oak", "ruby", "opal", "tier", "jade") if word in text] == ["tier", "jade"]

    rules, expected = rled.load(tmp_path / "policy.rled"), np.where(log.tier == "jade", "tip", "none").tolist()
    assert rules.predict(log[["tier"]]).tolist() == expected
    assert rules.predict(log[["x", "wing", "tier"]].to_numpy()).tolist() == expected
    assert rules.act([0.5, "oak", "jade"]) == rules.act(["jade"]) == "tip"
    with sqlite3.connect(":memory:") as database:
        log[["tier"]].to_sql("states", database, index=False)
        assert pd.read_sql((tmp_path / "rules.sql").read_text(), database).action.tolist() == expected
    with pytest.warns(UserWarning, match=r"not seen \('gold'\)"):
        rules.predict({"tier": ["gold", "ruby"]})
    assert "trained" in rled.evaluate(rules, log, quiet=True).warnings[0]


@pytest.mark.parametrize("algo", ["guided", "boosted_q", "clone_all", "constant"])
def test_leaving_unused_columns_out_changes_no_action(algo, monkeypatch):
    rng = np.random.default_rng(1)
    log = tips(1500).assign(flat=1.0, town=rng.integers(60, size=1500).astype(str), kind=rng.choice(list("abcd"), 1500))
    log = log.assign(town="t" + log.town, gappy=log.x.where(log.kind != "a"))
    log["reward"] += 3 * (log.action == "tip") * (log.town < "t2")
    narrow = rled.fit(log=log, algo=algo, quiet=True)
    monkeypatch.setattr("rled.policies.usage._of_policy", lambda policy, width: {(i, None) for i in range(width)})
    np.testing.assert_array_equal(narrow.scores(log), rled.fit(log=log, algo=algo, quiet=True).scores(log))


def test_saving_over_a_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "policy.rled").touch(0o600)
    rled.fit(log=tips(), output=path, quiet=True)
    assert path.stat().st_mode & 0o777 == 0o600


def test_written_labels_and_keys_read_back_the_same():
    labels, keys = ["-10%", "+5%", "=SUM(A1)", "@home", "-x"], ["+00 555 0001", "007", "-3", "+1 (555) 010-01", "1.50"]
    text = csv_text({"=key": keys, "action": labels})
    assert pd.read_csv(io.StringIO(text), dtype=str).iloc[:, 0].tolist() == keys
    assert "'=SUM" in text
    schema = read(demos=io.StringIO(text), categorical="=key").schema
    assert (set(schema.actions), set(schema.columns[0].categories)) == (set(labels), set(keys))


@pytest.mark.parametrize(
    "flags", [{}, {"horizon": 3, "episode": "case"}, {"horizon": 3, "episode": "case", "step": "day"}]
)
def test_the_questions_of_ask_serve_as_demonstrations(flags):
    log = tips().assign(
        case=np.arange(N) // 3, day=pd.date_range("2025-01-01", periods=N), flat=["+a", "-b", None] * 200
    )
    log = log if "step" in flags else log.drop(columns="day" if flags else ["day", "case"])
    policy = rled.fit(log=log, algo="boosted_q", quiet=True, **flags)
    questions = rled.ask(policy, log, n=12, quiet=True).assign(action="tip")
    experience = read(log, io.StringIO(csv_text(questions.to_dict("list"))), **flags)
    shown = {tuple(row) for row in experience.demonstrations.states}
    assert len(shown) == 12
    assert shown <= {tuple(row) for row in experience.log.states}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")  # noqa: PTH110
def test_a_full_disk_on_standard_output_gets_one_line(tmp_path):
    rled.fit(log=tips(), output=tmp_path / "policy.rled", quiet=True)
    tips().to_csv(tmp_path / "states.csv")
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = run_rled("predict", tmp_path / "policy.rled", tmp_path / "states.csv", stdout=full)
    assert (done.returncode, done.stderr) == (1, "error: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("algo", ["guided", "effects", "boosted_q", "network", "lspi", "residual2", "clone", "amounts"])
def test_no_value_that_only_one_row_holds_is_written(algo, tmp_path):
    rng, log = np.random.default_rng(0), tips(601)
    log["line"] = 555_000_000_000 + rng.choice(10**9, 601, replace=False)
    log["pay"] = pd.Series(rng.lognormal(10, 0.5, 601)).mask(log.index % 9 == 0)
    log["town"] = np.where(log.index % 100, rng.choice(["Ash", "Elm"], 601), "zed" + log.index.astype(str))
    log["reward"] += 4 * (log.action == "tip") * ((log.line > log.line.median()) + (log.pay > 2e4) - 1)
    demos = log.drop(columns="reward")[1:90].assign(action=np.where(log.line[1:90] > 555.5e9, "tip", "none"))
    if algo == "amounts":
        algo, demos, log["action"] = "guided", None, rng.uniform(0, 9, 601)
        log["reward"] = rng.normal(-((log.action - 3 - 3 * (log.line > log.line.median())) ** 2))
    policy = rled.fit(demos, log, algo=algo, output=tmp_path / "p.rled", report=tmp_path / "r.html", quiet=True)
    arrays = read_arrays(tmp_path / "p.rled")
    text = arrays.pop("policy.json").tobytes().decode() + (tmp_path / "r.html").read_text()
    numbers = [np.array(re.findall(r"\d+\.?\d*", text), dtype=float), *map(np.ravel, arrays.values())]
    assert "line" in policy.columns and "zed" not in text.replace("ized", "")
    assert not np.isin(log[["line", "pay"]], np.concatenate(numbers)).any()
