"""The default learner's rule, and what must not upset it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rled
from rled.algos.base import fit_declared
from rled.algos.guided import Guided
from rled.envs.finite.everyday.development import Inventory
from rled.envs.finite.highway import Highway
from rled.envs.simulated.small import Beam
from rled.experiment.tasks import Dataset, make_task
from rled.nuisance.teacher import Grade
from rled.plugin import Column, Demonstrations, GreedyPolicy, Problem, Schema, Transitions
from tests import shapes
from tests.support import awkward_problem, task_and_problem
from tests.tables import BEFORE, tips

LOG = shapes.letters()


def test_where_no_column_matters_it_keeps_to_the_best_arm():
    values, means = [], np.array([0, 0.35, 0.1, 0.15])
    for seed in range(5):
        rng = np.random.default_rng(seed)
        table, arms = pd.DataFrame(rng.normal(size=(1000, 10))), rng.integers(4, size=1000)
        policy = rled.fit(log=table.assign(action=arms, reward=means[arms] + rng.normal(size=1000)))
        values.append(means[policy.predict(table)].mean())
    assert np.mean(values) > 0.3


def test_the_order_and_units_of_the_columns_change_nothing():
    changed = LOG[LOG.columns[::-1]].assign(km=1024.0 * LOG.km, reward=LOG.reward / 1024)
    assert (rled.fit(log=changed).predict(changed) == rled.fit(log=LOG).predict(LOG)).mean() > 0.995


def test_one_great_loss_counts_in_full_and_its_row_is_named():
    log = tips(1000).assign(reward=lambda rows: rows.reward + 3 * (rows.action == "tip"))
    row = (log.action == "tip").idxmax()
    policy = rled.fit(log=log.assign(reward=log.reward.mask(log.index == row, -9000)), quiet=True)
    assert (policy.predict(log) == "none").mean() > 0.9
    assert f"9,000 in log, row {row}" in policy.warnings[0]
    assert not rled.fit(log=log, quiet=True).warnings


@pytest.mark.parametrize(("is_right", "least_trust", "most_trust"), [(True, 0.5, 1), (False, 0, 0.1)])
def test_the_log_grades_the_teacher_and_overrules_a_wrong_one(is_right, least_trust, most_trust, tmp_path):
    log = tips(1500)
    demos = log[["x"]][:80].assign(action=lambda rows: np.where((rows.x > 0) == is_right, "tip", "none"))
    policy = rled.fit(demos, log, report=tmp_path / "report.html", quiet=True)
    assert (policy.predict(log) == np.where(log.x > 0, "tip", "none")).mean() > 0.96
    assert least_trust <= policy.diagnostics["teacher_trust"] <= most_trust
    assert ("counts for little" in (tmp_path / "report.html").read_text()) != is_right


def test_a_teacher_decides_where_the_rewards_say_nothing():
    log = tips().assign(reward=1.0)
    demos = log[["x"]][:80].assign(action=lambda rows: np.where(rows.x > 0, "none", "tip"))
    assert (rled.fit(demos, log, quiet=True).predict(log) == np.where(log.x > 0, "none", "tip")).mean() > 0.9


@pytest.mark.parametrize("teacher", ["flawless", "biased", "useless"])
def test_no_teacher_of_the_ladder_does_much_harm_where_states_recur(teacher):
    harms = []
    for seed in range(3):
        task = make_task(Inventory(), seed, 0)
        problem = task.problem(Dataset(10, 10, 0.0, 300, 10, teacher=teacher), 0)
        taught, alone = (
            task.loss(fit_declared(Guided(), each, np.random.default_rng(seed)).policy)
            for each in (problem, replace(problem, demonstrations=None))
        )
        harms.append(taught - alone)
    assert np.mean(harms) <= 0.015


def test_the_grade_is_the_priors_without_evidence_and_follows_it_otherwise():
    """With τ = 1 and a lead of 0, every σ explains the actions alike, so the grade is the prior's."""
    shown, allowed = np.eye(2)[[0, 1] * 20], np.ones((40, 2), bool)
    prior = 0.5 + 0.5 * np.mean(1 / (1 + (0.1 * 2.0 ** np.arange(7)) ** 2))
    assert Grade.of(shown, allowed, 0 * shown, np.ones((40, 1))).trust == pytest.approx(prior**2)
    assert Grade.of(shown, allowed, 10 * shown, np.ones((40, 1))).trust > 0.7
    assert Grade.of(shown, allowed, -10 * shown, np.ones((40, 1))).trust < 0.01


def test_an_action_that_was_never_tried_there_needs_a_teacher_or_the_flag(tmp_path):
    log = tips(3000).assign(action=lambda rows: rows.action.mask(rows.x > 0.5, "none"))
    log["reward"] = (log.action == "tip") + np.random.default_rng(1).normal(size=len(log))
    states = {"x": [-1, 0.3, 0.8, 2]}
    rled.fit(log=log, output=tmp_path / "policy.rled", quiet=True, **BEFORE)
    policy = rled.load(tmp_path / "policy.rled")
    assert policy.predict(states).tolist() == ["tip", "tip", "none", "none"]
    assert "never takes 'tip' where x > 0.4" in policy.warnings[0].replace("> 0.5", "> 0.4")
    assert "never takes tip" in policy.decide(states, explain=True).reason[3]
    assert set(rled.fit(log=log, extrapolate=True, quiet=True, **BEFORE).predict(states)) == {"tip"}
    assert set(rled.fit(log[["x"]][:60].assign(action="tip"), log, quiet=True, **BEFORE).predict(states)) == {"tip"}


@pytest.mark.parametrize("algo", ["guided", "boosted_q", "fitted_q"])
def test_one_good_action_among_very_many(algo):
    actions = np.tile(np.arange(130), 30)
    log = {"x": np.random.default_rng(0).normal(size=len(actions)), "action": [f"a{each:03}" for each in actions]}
    assert set(rled.fit(log=log | {"reward": 1.0 * (actions == 77)}, algo=algo, quiet=True).predict(log)) == {"a077"}


def test_fitted_q_finds_the_values_of_a_chain_in_closed_form():
    """A push moves x up by 1 and costs 1; x itself is paid. With k steps left a push is worth k − 1 more than none."""
    rng, n = np.random.default_rng(0), 1500
    pushes = rng.integers(2, size=(n, 4))
    x = rng.normal(0, 2, (n, 1)) + pushes.cumsum(axis=1) - pushes
    log = {"episode": np.arange(n).repeat(4), "step": np.tile(range(4), n), "x": x.ravel(), "action": pushes.ravel()}
    policy = rled.fit(
        log=log | {"reward": (x - pushes).ravel()}, algo="fitted_q", horizon=4, gamma=1, quiet=True, **BEFORE
    )
    scores = policy.scores({"x": np.linspace(-1, 2, 10).repeat(4), "step": np.tile(range(4), 10)})
    np.testing.assert_allclose((scores @ [-1, 1]).reshape(10, 4).mean(axis=0), [2, 1, 0, -1], atol=0.25)


def calls(n=1500):
    """Each person answers to one of two channels, which no column shows. Repeating what worked pays."""
    rng = np.random.default_rng(0)
    suits, action = rng.integers(2, size=n).repeat(4), rng.integers(2, size=4 * n)
    log = pd.DataFrame({"episode": np.arange(n).repeat(4), "x": rng.normal(size=4 * n), "action": action})
    return log.assign(reward=(action == suits) + rng.normal(0, 0.1, 4 * n)), suits


def test_history_lets_the_policy_read_earlier_rows_and_no_others(tmp_path):
    log, suits = calls()
    assert "--history" in rled.fit(log=log, horizon=4, gamma=1, quiet=True).warnings[0]
    rled.fit(log=log, horizon=4, gamma=1, history=True, output=tmp_path / "policy.rled", quiet=True)
    policy, states = rled.load(tmp_path / "policy.rled"), log.assign(decision_number=log.index % 4 + 1)
    actions = policy.predict(states)
    assert (actions == suits)[log.index % 4 > 0].mean() > 0.95
    unfinished = states[:402].assign(action=log.action.mask(log.index == 401), reward=log.reward.mask(log.index == 401))
    np.testing.assert_array_equal(policy.predict(unfinished), actions[:402])
    assert rled.evaluate(policy, log, quiet=True).estimate == pytest.approx(3.5, abs=0.3)
    with pytest.raises(rled.RledError, match="earlier rows"):
        policy.predict(states.drop(columns="action"))
    with pytest.raises(rled.RledError, match="later row reads it"):
        policy.predict(states.assign(action="call"))


def test_a_useless_column_does_not_cost_it_the_count_planner():
    """On the Highway counts are exact, and a regression is not."""
    task, problem = task_and_problem(Highway(), random_trajectories=3000, random_horizon=5)
    log, rng = problem.transitions, np.random.default_rng(0)

    def widened(states):
        return np.column_stack([states, rng.normal(size=len(states))])

    schema = replace(problem.schema, columns=(*problem.schema.columns, Column("noise")), finite=False)
    noisy = replace(log, states=widened(log.states), next_states=widened(log.next_states))
    policy = fit_declared(Guided(), Problem(schema, problem.gamma, transitions=noisy), rng).policy
    assert task.loss(GreedyPolicy(lambda states: policy.scores(widened(states)))) < 0.05


def test_it_balances_a_beam_from_a_random_log_and_a_few_demonstrations():
    task, problem = task_and_problem(Beam(episodes=50), expert_horizon=8, random_trajectories=80, random_horizon=100)
    fit = fit_declared(Guided(), problem, np.random.default_rng(0))
    assert task.loss(fit.policy) < 0.2


@pytest.mark.parametrize("finite", [True, False])
@pytest.mark.parametrize(("n_logged", "n_actions"), [(1, 2), (70, 3), (250, 1), (250, 3)])
def test_awkward_tables_give_finite_scores(finite, n_logged, n_actions):
    problem = awkward_problem(0, 3, n_logged, n_actions=n_actions)
    for ends in (problem.transitions.terminated, np.ones(n_logged, dtype=bool)):
        own = replace(
            problem,
            schema=replace(problem.schema, finite=finite),
            transitions=replace(problem.transitions, terminated=ends),
        )
        assert np.isfinite(
            fit_declared(Guided(), own, np.random.default_rng(0)).policy.scores(np.arange(9.0)[:, None])
        ).all()


def test_sampling_weights_make_no_structure_of_noise():
    rng, n = np.random.default_rng(0), 1500
    log = pd.DataFrame(rng.normal(size=(n, 4))).assign(action=rng.integers(2, size=n), w=rng.lognormal(size=n))
    log["reward"] = 0.5 * log.action + rng.normal(size=n)
    assert rled.fit(log=log, weight="w", quiet=True).predict(log).mean() > 0.97


def test_a_held_out_episodes_demonstrations_are_held_out_with_it():
    rows = {"states": np.arange(4.0)[:, None], "actions": np.zeros(4, int), "episodes": np.arange(4)}
    log = Transitions(**rows, rewards=np.zeros(4), next_states=rows["states"], terminated=np.ones(4, bool))
    problem = Problem(Schema.numeric(["x"], [0, 1]), 1.0, Demonstrations(**rows, sources=np.array([0, 1, 2, 9])), log)
    kept = problem.only(np.array([True, False, True, False]))
    assert kept.demonstrations.states[:, 0].tolist() == [0, 2, 3]


def test_the_count_planner_keeps_to_tried_actions_too():
    rng = np.random.default_rng(0)
    band = rng.integers(6, size=3000)
    is_treated = (band < 4) & (rng.random(3000) < 0.5)
    log = {
        "episode": np.arange(3000) // 5,
        "band": band,
        "action": is_treated * 1,
    }
    policy = rled.fit(log=log | {"reward": rng.normal(is_treated + 0.1 * band, 0.2)}, quiet=True, **BEFORE)
    assert policy.diagnostics["chosen_learner"] == "count_planner"
    assert policy.predict({"band": range(6)}).tolist() == [1, 1, 1, 1, 0, 0]


def test_sentinel_rewards_are_named_beside_a_plainly_bad_action():
    log = tips(1500)
    log.loc[:300, ["action", "reward"]] = "insult", -20
    log.loc[[500, 900], "reward"] = 99999
    assert "99,999 in log, row 900, and 1 more" in rled.fit(log=log, quiet=True).warnings[0]


def test_one_slip_of_a_teacher_does_not_speak_for_an_untried_action():
    log = tips(3000).assign(action=lambda rows: rows.action.mask(rows.x > 0.5, "none"))
    log["reward"] = (log.action == "tip") + np.random.default_rng(1).normal(size=len(log))
    demos = log[["x"]][:200].assign(
        action=lambda rows: np.where((rows.x <= 0.5) | (rows.x == rows.x.max()), "tip", "none")
    )
    assert rled.fit(demos, log, quiet=True, **BEFORE).predict({"x": [0, 0.9]}).tolist() == ["tip", "none"]
