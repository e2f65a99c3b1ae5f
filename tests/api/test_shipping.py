"""From a policy to decisions: reasons, limits, exploration, rules, exports, questions and trials."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

import rled
from rled.cli import main
from rled.decide.allocation import allocate
from rled.decide.limits import Limits
from rled.plugin import Schema
from tests import shapes
from tests.support import ROOT

LOG, FRESH = shapes.letters(), shapes.letters(1)


@pytest.fixture(scope="module")
def policy():
    return rled.fit(log=LOG)


def test_reasons_name_the_column_that_decided(policy):
    states = FRESH.assign(id=FRESH.index * 10).set_index(FRESH.index + 5)
    decided = policy.decide(states, keep="id", explain=True)
    assert list(decided) == ["id", "action", "runner_up", "advantage", "reason", "unfamiliar"]
    assert decided.id.equals(states.id) and decided.action.tolist() == policy.predict(states).tolist()
    assert (decided.reason.str.partition(";")[0] == "km = " + states.km.astype(str)).mean() > 0.9
    assert decided.advantage.median() == pytest.approx(1, abs=0.15)
    assert decided.unfamiliar.mean() < 0.02


def test_unfamiliar_rows_and_a_drifted_table(policy):
    assert policy.decide(FRESH[:3].assign(km=[50, 400, None]), explain=True).unfamiliar.tolist() == [False, True, True]
    with pytest.warns(UserWarning, match="drifted.* in 'noise1'$"):
        policy.decide(FRESH.assign(noise1=FRESH.noise1 + 1))


def test_an_old_policy_file_says_what_it_cannot_explain(capsys):
    folder = ROOT / "tests/policies/format1"
    assert rled.load(folder / "clone.rled").decide(folder / "states.csv", explain=True).reason.str.len().min() > 0
    assert "does not record" in capsys.readouterr().err


def best_possible(scores, limits, whole):
    n_rows, n_actions = scores.shape
    rows = sparse.kron(sparse.eye(n_rows), np.ones((1, n_actions)))
    return -optimize.linprog(
        -scores.ravel(),
        limits.uses.reshape(scores.size, -1).T,
        limits.capacities,
        rows,
        np.ones(n_rows),
        integrality=whole,
    ).fun


@given(st.integers(0, 999), st.integers(0, 30), st.integers(0, 80))
def test_an_allocation_is_the_integer_programmes(seed, limit, budget):
    scores = np.random.default_rng(seed).normal(size=(40, 3))
    limits = Limits.of(Schema((), ("a", "b", "c")), np.ones(40), {"b": limit}, np.array([[0, 2, 3.5]]), budget)
    actions = allocate(scores, scores.argmax(axis=1), limits).actions
    assert limits.are_kept(actions)
    assert scores[range(40), actions].sum() == pytest.approx(best_possible(scores, limits, 1), abs=0.01)


@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.slow
def test_a_large_allocation_reaches_the_linear_programme(spread):
    scores = spread * np.random.default_rng(0).normal(size=(12_000, 3)) + [0, 1, 2]
    limits = Limits.of(Schema((), ("a", "b", "c")), np.ones(12_000), {"b": "30%", "c": 500}, None, None)
    actions = allocate(scores, scores.argmax(axis=1), limits).actions
    assert np.bincount(actions).tolist() == [7900, 3600, 500]
    assert scores[range(12_000), actions].sum() == pytest.approx(best_possible(scores, limits, 0), rel=1e-5)


@pytest.mark.parametrize("limit", [9000, 9990, 10_010, 11_000])
def test_a_gap_in_the_scores_at_the_limit_keeps_the_programmes_small(limit, monkeypatch):
    rng = np.random.default_rng(0)
    gains = rng.random(100_000) + 10 * (rng.permutation(100_000) < 10_000)
    scores = np.column_stack([np.zeros(100_000), gains])
    limits = Limits.of(Schema((), ("a", "b")), np.ones(100_000), {"b": limit}, None, None)
    sizes, linprog = [], optimize.linprog
    monkeypatch.setattr(
        optimize, "linprog", lambda c, *rest, **named: sizes.append(len(c)) or linprog(c, *rest, **named)
    )
    actions = allocate(scores, scores.argmax(axis=1), limits).actions
    assert gains @ actions == pytest.approx(np.sort(gains)[-limit:].sum())
    assert max(sizes) <= 20_000


def test_limits_that_only_conflict_together_are_refused_on_a_large_table():
    scores = np.random.default_rng(0).normal(size=(30_000, 3))
    limits = Limits.of(Schema((), ("a", "b", "c")), np.ones(30_000), dict.fromkeys("abc", "33%"), None, None)
    with pytest.raises(rled.RledError, match="cannot all be kept"):
        allocate(scores, scores.argmax(axis=1), limits)


def test_limits_hold_with_exploration_and_in_estimates(policy):
    decided = policy.decide(FRESH, limits={"phone": "20%"}, explore=0.1, seed=0)
    assert (decided.action == "phone").sum() == 240
    assert set(decided.action_probability.round(9)) == {0.05, 0.95}
    assert (decided.action_probability < 0.5).mean() == pytest.approx(0.05, abs=0.02)
    assert rled.evaluate(policy, FRESH, costs={"phone": 5}, budget=1200).estimate == pytest.approx(0.7, abs=0.07)
    with pytest.raises(rled.RledError, match="cannot all be kept"):
        policy.decide(FRESH, limits={"phone": 5, "post": 5})


def test_rules_are_short_and_give_up_little(policy, tmp_path):
    rled.simplify(policy, log=FRESH).save(tmp_path / "rules.rled")
    rules = rled.load(tmp_path / "rules.rled")
    assert str(rules).startswith("if km <= ") and "Value given up" in str(rules)
    assert (rules.predict(FRESH) == np.where(FRESH.km >= 50, "phone", "post")).mean() > 0.96
    assert rules.diagnostics["ci_low"] <= rules.diagnostics["value_given_up"] < 0.05


def test_the_trial_is_the_textbooks(policy):
    size = rled.trial_size(policy, log=FRESH, gain=0.1)
    followed = FRESH.reward[policy.predict(FRESH) == FRESH.action]
    assert size.episodes_per_arm == pytest.approx(7.85 * (FRESH.reward.var() + followed.var()) / 0.01, rel=0.02)
    assert rled.trial_size(policy, log=FRESH).gain == pytest.approx(0.5, abs=0.07)


def test_a_trial_of_1_against_3_percent_has_its_power():
    log = pd.DataFrame({"action": ["old", "new"] * 2000, "reward": np.arange(4000) < 40})
    n = rled.trial_size(rled.always("new"), log=log, gain=0.02, quiet=True).episodes_per_arm
    today, new = np.random.default_rng(0).binomial(n, [[0.01], [0.03]], (2, 20_000)) / n
    errors = np.sqrt((today * (1 - today) + new * (1 - new)) / n)
    assert np.mean(new - today > 1.96 * errors) == pytest.approx(0.8, abs=0.03)


def test_the_commands_and_the_answers_that_become_demonstrations(policy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    policy.save("p.rled")
    FRESH.assign(id="=1+1").to_csv("log.csv", index=False)
    for line in [
        "simplify p.rled --log log.csv",
        "export rules.rled r.sql",
        "trial-size p.rled --log log.csv",
        "ask p.rled --log log.csv -n 12 -o q.csv",
    ]:
        assert main(line.split()) == 0
    asked = pd.read_csv("q.csv")
    assert len(asked.drop_duplicates()) == 12 and asked.action.isna().all()
    assert rled.fit(asked.assign(action="post"), LOG).columns == policy.columns
    capsys.readouterr()
    assert main(["predict", "p.rled", "log.csv", "--keep", "id", "--explain", "--limit", "phone=3"]) == 0
    output = capsys.readouterr().out
    assert output.count("'=1+1,phone,") == 3 and "a limit" in output
