"""LSPI against exact planning, and APID against LSPI and its own definition."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

from rled.algos.base import Problem
from rled.algos.baselines.apid import APID
from rled.algos.baselines.lspi import LSPI
from rled.mdp.planning import solve
from rled.mdp.sampling import sample_trajectories
from rled.plugin import Demonstrations
from tests.support import random_mdp

SEEDS = st.integers(0, 10_000)


def logged_problem(seed, n_rows=600):
    mdp = random_mdp(seed)
    log = sample_trajectories(mdp, np.full((6, 3), 1 / 3), n_rows, 1, np.random.default_rng(seed))
    return Problem(mdp.dynamics.schema, mdp.gamma, transitions=log, states=mdp.dynamics.states)


def fit(learner, problem):
    return learner.fit(problem, np.random.default_rng(0))


@given(SEEDS)
def test_tabular_lspi_solves_the_model_that_the_log_counts(seed):
    problem = logged_problem(seed)
    log, counts = problem.transitions, np.zeros((18, 6))
    cells = log.states[:, 0].astype(int) * 3 + log.actions
    np.add.at(counts, (cells, log.next_states[:, 0].astype(int)), 1)
    moves, rewards = counts / counts.sum(axis=1, keepdims=True), np.bincount(cells, log.rewards) / counts.sum(axis=1)
    values = solve(sparse.csr_array(moves), rewards.reshape(6, 3), problem.gamma).values

    fitted = fit(LSPI(ridge=1e-11), problem)
    np.testing.assert_allclose(fitted.policy.scores(problem.states).ravel(), rewards + 0.9 * moves @ values, atol=1e-5)
    assert (fitted.diagnostics["outcome"], fitted.warnings) == ("converged", ())


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
@pytest.mark.parametrize("features", ["tabular", "radial"])
@pytest.mark.parametrize("seed", range(3))
def test_apid_without_the_experts_term_is_lspi(seed, features, solver):
    problem = logged_problem(seed)
    problem = replace(problem, demonstrations=Demonstrations(states=problem.states, actions=np.zeros(6)))
    shared = {"features": features, "ridge": 1e-9}
    apid = fit(APID(expert_weight=0, weight_ridge=1e-12, solver=solver, **shared), problem).policy
    lspi = fit(LSPI(**shared), problem).policy
    np.testing.assert_allclose(apid.scores(problem.states), lspi.scores(problem.states), atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_an_apid_evaluation_solves_the_programme_written_out_densely(seed):
    problem, rng = logged_problem(seed, 80), np.random.default_rng(seed)
    shown = Demonstrations(states=problem.states[[0, 1, 2, 2]], actions=rng.integers(3, size=4))
    problem, log = replace(problem, demonstrations=shown), problem.transitions
    learner = APID(expert_weight=0.5, ridge=1e-3, weight_ridge=1e-3)
    projection, scorer_of = learner.project(problem, rng)
    policy = rng.integers(3, size=6)
    ours = learner.evaluator(problem, projection)(policy[projection.situations.states[:, 0].astype(int)])

    states, successors = log.states[:, 0].astype(int), log.next_states[:, 0].astype(int)
    here, there = np.eye(18)[3 * states + log.actions], np.eye(18)[3 * successors + policy[successors]]
    regression = np.linalg.solve(here.T @ here + 80 * 1e-3 * np.eye(18), here.T)

    def criterion(unknowns):
        w, slacks = np.split(unknowns, [18])
        u = regression @ (log.rewards + problem.gamma * there @ w)
        return np.mean((here @ (w - u)) ** 2) + 1e-3 * w @ w + 0.5 * slacks.mean()

    def leads(unknowns):
        q, slacks = unknowns[:18].reshape(6, 3)[[0, 1, 2, 2]], unknowns[18:, None]
        return (q[range(4), shown.actions, None] - q - (1 - np.eye(3)[shown.actions]) + slacks).ravel()

    options = {"ftol": 1e-14, "maxiter": 1000}
    theirs = optimize.minimize(criterion, np.ones(22), constraints={"type": "ineq", "fun": leads}, options=options)
    np.testing.assert_allclose(scorer_of(ours.reshape(-1, 3))(problem.states).ravel(), theirs.x[:18], atol=1e-3)


@given(SEEDS)
def test_a_heavy_expert_is_followed_whatever_the_rewards(seed):
    problem, actions = logged_problem(seed), np.random.default_rng(seed).integers(3, size=6)
    problem = replace(problem, demonstrations=Demonstrations(states=problem.states, actions=actions))
    assert fit(APID(expert_weight=100), problem).policy.act(problem.states).tolist() == actions.tolist()


def test_reaching_the_cap_is_reported():
    fitted = fit(LSPI(max_iterations=1), logged_problem(0))
    assert fitted.diagnostics["outcome"] == "capped"
    assert fitted.warnings == ("policy iteration capped without converging",)


def test_a_cycle_is_reported():
    class Restless(LSPI):
        def evaluator(self, problem, projection):
            return lambda policy: np.eye(3)[np.full(6, policy[0] == 0, dtype=int)].ravel()

    assert fit(Restless(), logged_problem(0)).warnings == ("policy iteration cycled without converging",)
