"""Each shape of table, from `fit` to `predict`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import rled
from rled.cli import main
from rled.plugin import Algorithm, Fit, GreedyPolicy, Need
from tests import shapes
from tests.support import ROOT


def test_one_decision_a_row_needs_no_flag_and_leaves_out_ids_and_dates(capsys):
    table = shapes.letters().assign(customer_id=range(1200), sent="2025-03-01", empty=None)
    policy = rled.fit(log=table)
    assert policy.columns == ["noise0", "noise1", "km"]
    assert "each is one decision" in capsys.readouterr().err
    assert (policy.predict(table) == np.where(table.km >= 50, "phone", "post")).mean() > 0.93


def test_without_a_state_column_the_best_action_serves_all(tmp_path):
    table = pd.DataFrame({"action": list("abc") * 100, "reward": [0.1, 0.3, 0.2] * 100})
    rled.fit(log=table, output=tmp_path / "p.rled", report=tmp_path / "r.html")
    policy = rled.load(tmp_path / "p.rled")
    assert policy.predict(table[:2]).tolist() == policy.predict(pd.DataFrame(index=[0, 1])).tolist() == ["b", "b"]
    assert policy.act({}) == "b"


@pytest.mark.parametrize("steps", [[0, 1, 2], [1, 2, 3], [0, 3, 12]])
def test_under_a_horizon_the_policy_reads_the_step(steps):
    table = shapes.orchard().assign(step=lambda rows: np.array(steps)[rows.step])
    policy = rled.fit(log=table, horizon=3, gamma=1)
    assert policy.predict({"step": steps, "trees": [0, 1, 1]})[[0, 2]].tolist() == ["plant", "pick"]
    with pytest.raises(rled.RledError, match="none of the policy's steps"):
        policy.predict({"step": [13], "trees": [0]})


def test_with_dates_for_steps_decisions_are_counted():
    table = shapes.orchard().assign(step=lambda rows: pd.Timestamp("2025") + pd.to_timedelta(rows.index, unit="D"))
    policy = rled.fit(log=table, horizon=3, gamma=1)
    assert policy.predict({"decision_number": [1, 3], "trees": [0, 2]}).tolist() == ["plant", "pick"]
    with pytest.warns(UserWarning, match="first row counts as its first decision"):
        assert policy.predict(table[::-1])[-1] == "plant"
    with pytest.raises(rled.RledError, match=r"'decision_number'.*from 1 to 3"):
        policy.predict(table[table.index % 3 == 1])


def test_equal_lengths_without_an_end_name_the_flag(capsys):
    with pytest.raises(rled.RledError, match="--horizon"):
        rled.fit(log=shapes.orchard(), gamma=1)
    assert "pass --horizon 3" in capsys.readouterr().err


@pytest.mark.slow
def test_stages_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = shapes.two_doses()
    table.to_csv("trial.csv", index=False)
    table[["before"]].to_csv("new.csv", index=False)
    flags = ["--stage", "before:first", "--stage", "between:second", "--reward", "outcome", "--report", "r.html"]
    assert (
        main(["fit", "--log", "trial.csv", *flags]) == main(["predict", "policy.rled", "new.csv", "--stage", "1"]) == 0
    )
    assert capsys.readouterr().out.count("high") > 0.95 * len(table)
    policy = rled.load("policy.rled")
    assert policy.gamma == 1
    assert (policy.predict(table, stage=2) == np.where(table.between > 0, "high", "low")).mean() > 0.85
    with pytest.raises(rled.RledError, match="--stage 1"):
        policy.predict(table)


@pytest.mark.parametrize(
    "algo", [path.stem for path in sorted((ROOT / "conf/algo").glob("*.yaml")) if path.stem != "mwal_known"]
)
def test_every_learner_can_act_on_a_gap(algo):
    """The right action, b in a gap and else a, earns 1 and leads to x = 2. The other leads to x = 1."""
    rng, rows = np.random.default_rng(0), []
    for episode in range(80):
        x = [1, 2, np.nan][episode % 3]
        for _ in range(6):
            is_right = episode < 30 or rng.random() < 0.5
            rows.append((episode, x, "ab"[int(np.isnan(x) == is_right)], 1.0 * is_right, x := 1.0 + is_right))
    table = pd.DataFrame(rows, columns=["episode", "x", "action", "reward", "next_x"])
    features = {"more_is_better": "x"} if algo in ("mwal", "lpal", "projection") else {}
    policy = rled.fit(table[table.episode < 30][["episode", "x", "action"]], table, algo=algo, gamma=0.5, **features)
    assert policy.predict({"x": [1, "NA"]}).tolist() == ["a", "a" if algo == "constant" else "b"]


def test_a_plugin_gets_filled_values_and_an_indicator():
    @dataclass(frozen=True)
    class Spy(Algorithm):
        needs = Need.DEMONSTRATIONS

        def fit(self, problem, rng):
            seen = {"names": problem.schema.names, "states": problem.demonstrations.states[:4]}
            return Fit(GreedyPolicy(lambda states: np.eye(2)[(states[:, 1] > 6).astype(int)]), seen)

    policy = rled.fit({"x": [1, None, 5, 9] * 4, "y": [7, 7, 7, 2] * 4, "action": list("abab") * 4}, algo=Spy())
    assert policy.diagnostics == {
        "names": ["x", "y", "x is missing"],
        "states": [[1, 7, 0], [5, 7, 1], [5, 7, 0], [9, 2, 0]],
    }
    assert policy.predict({"x": [1, 1], "y": [None, 2]}).tolist() == ["b", "a"]


def test_a_cost_is_minimised_and_shown_as_a_cost():
    table = shapes.letters().assign(cost=lambda rows: 10 - rows.reward).drop(columns="reward")
    policy = rled.fit(log=table, reward="cost", minimize=True)
    result = rled.evaluate(policy, shapes.letters(1).assign(cost=lambda rows: 10 - rows.pop("reward")))
    assert result.ci_low < result.estimate == pytest.approx(9, abs=0.1)
    assert (result.behaviour.estimate, result.gain.estimate) == pytest.approx((9.5, 0.5), abs=0.1)
    assert result.verdict == "better"


def test_counts_give_what_the_repeated_rows_give():
    table = pd.DataFrame({"action": list("aabb"), "reward": [1, 0, 1, 0], "n": [30, 970, 60, 940]})
    assert rled.fit(log=table, count="n").act({}) == "b"
    whole = table.loc[table.index.repeat(table.n)].drop(columns="n")
    assert rled.evaluate(rled.always("b"), table, count="n") == rled.evaluate(rled.always("b"), whole)


@pytest.mark.parametrize("algo", ["guided", "fqi"])
def test_sampling_weights_shift_the_answer(algo):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=900), "action": rng.choice(["a", "b"], 900), "w": [9.5, 1, 1] * 300})
    table["reward"] = np.where(table.action == "a", 0.6, table.w > 1)
    settings = {"min_leaf": 400} if algo == "fqi" else {}
    assert (rled.fit(log=table, weight="w", algo=algo, settings=settings).predict(table) == "b").mean() > 0.9
    assert rled.evaluate(rled.always("b"), table, weight="w").estimate == pytest.approx(9.5 / 11.5, abs=0.04)


@pytest.mark.parametrize("branch_matters", [False, True])
def test_a_column_of_many_categories_counts_only_if_it_tells(branch_matters):
    table, branches = shapes.letters(n_rows=6000), np.random.default_rng(1).integers(300, size=6000)
    best = branches % 2 == 0 if branch_matters else table.km >= 50
    table["reward"] += 1.0 * (best == (table.action == "phone")) - ((table.km >= 50) == (table.action == "phone"))
    table["branch"] = [f"b{number}" for number in branches]
    assert ((rled.fit(log=table).predict(table) == "phone") == best).mean() > 0.95


@pytest.mark.parametrize("env", ["campaign", "retention", "maintenance", "table", "classification", "stock"])
def test_sampled_exports_fit_without_a_flag(env):
    tables = rled.sample(env, log_episodes=60)
    assert len(rled.fit(tables["demos"], tables["log"], algo="classif").predict(tables["states"])) == 20


def test_act_takes_a_row_of_a_frame_and_refuses_several():
    demos = pd.DataFrame({"plan": ["basic", "gold"] * 10, "action": ["wait", "call"] * 10})
    policy = rled.fit(demos=demos, algo="clone", quiet=True)
    assert policy.act(demos.iloc[1]) == "call"
    with pytest.raises(rled.RledError, match="use predict"):
        policy.act(demos[["plan"]].iloc[[0, 1]])


def test_a_sample_pays_for_the_decisions_that_were_sent():
    held_out = rled.sample("campaign", log_episodes=300)["held_out"]
    same = rled.sample("campaign", log_episodes=300, sent=held_out[::-2])["next_log"]
    pd.testing.assert_frame_equal(same, held_out[::-2])
    other = rled.sample("campaign", log_episodes=300, sent=held_out.assign(action="voucher"))["next_log"]
    differs = other.reward != held_out.reward
    assert differs.any() and not differs[held_out.action == "voucher"].any()
    with pytest.raises(rled.RledError, match="none of the cases"):
        rled.sample("campaign", log_episodes=300, sent={"customer_id": ["C1"], "action": ["email"]})
