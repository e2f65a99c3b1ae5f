"""The apprentices through the door for tables, on tables that hold no reward."""

import numpy as np
import pandas as pd
import pytest

import rled
from rled.cli import main
from rled.errors import RledError

MOVES = {"down": -1, "hold": 0, "up": 1}


def walk(actions):
    """A heater with the levels 0 to 4. It is comfortable from level 3 on, and wears only at level 4."""
    levels = [0]
    for action in actions[:-1]:
        levels.append(min(4, max(0, levels[-1] + MOVES[action])))
    frame = pd.DataFrame({"episode": 0, "step": range(len(actions)), "level": levels, "action": actions})
    return frame.assign(comfort=20.0 + 5 * (frame["level"] >= 3), wear=7.0 * (frame["level"] == 4))


DEMOS = walk(["up"] * 4 + ["hold"] * 60)
LOG = walk(np.random.default_rng(0).choice(list(MOVES), 300))
FEATURES = {"state": ["level"], "more_is_better": "comfort", "less_is_better": "wear", "gamma": 0.9, "quiet": True}


@pytest.mark.parametrize(("algo", "at_level_3"), [("mwal", "hold"), ("lpal", "hold"), ("projection", "up")])
def test_mwal_and_lpal_spare_the_heater_that_the_expert_wears_out(algo, at_level_3):
    policy = rled.fit(DEMOS, LOG, algo=algo, **FEATURES)
    assert policy.predict(pd.DataFrame({"level": [0, 1, 2, 3]})).tolist() == ["up", "up", "up", at_level_3]
    comfort, wear = policy.diagnostics["features"]
    assert (comfort["name"], wear["name"]) == ("comfort", "wear")
    assert (comfort["expert"], wear["expert"]) == pytest.approx((0.9**3, 1 - 0.9**4), abs=0.002)
    assert wear["policy"] == pytest.approx(wear["expert"] if algo == "projection" else 1, abs=0.002)


def test_the_commands_fit_report_and_predict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DEMOS.to_csv("demos.csv", index=False)
    LOG.to_csv("log.csv", index=False)
    tables = ["--demos", "demos.csv", "--log", "log.csv", "--state", "level", "--gamma", "0.9"]
    features = ["--more-is-better", "comfort", "--less-is-better", "wear"]
    assert main(["fit", *tables, "--algo", "mwal", *features, "--report", "report.html"]) == 0
    assert "vacuous" in capsys.readouterr().err
    report = (tmp_path / "report.html").read_text().partition('id="features"')[2].partition("</section>")[0]
    assert all(word in report for word in ("comfort", "wear", "0.729"))
    assert main(["predict", "policy.rled", "demos.csv", "-o", "actions.csv"]) == 0
    assert pd.read_csv("actions.csv")["action"].tolist()[2:5] == ["up", "hold", "down"]


def test_without_a_log_mwal_can_only_follow_the_expert():
    assert rled.fit(DEMOS, algo="mwal", **FEATURES).predict(DEMOS).tolist() == DEMOS["action"].tolist()


def test_continuous_states_are_refused_with_advice():
    rng = np.random.default_rng(0)
    demos, log = (table.assign(level=table["level"] + rng.normal(size=len(table))) for table in (DEMOS, LOG))
    with pytest.raises(RledError, match=r"continuous.*round the state columns"):
        rled.fit(demos, log, algo="mwal", **FEATURES)
