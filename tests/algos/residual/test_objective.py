"""The criterion of Piot, Geist and Pietquin (2014) against its definition, finite differences and Theorems 1 and 2."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rled.algos.base import Problem
from rled.algos.residual.boosting import Classif, Residual1, Residual2
from rled.data.index import Situations
from rled.mdp.sampling import sample_trajectories
from tests.support import awkward_problem, random_mdp

SEEDS = st.integers(0, 10_000)
MARGINS = ((0, 1, 2), (0.5, 0, 3), (0.2, 0.1, 0))


def objective_of(learner, problem):
    situations = Situations.of(*problem.tables(), problem.schema.n_actions)
    return learner.objective(problem, situations, np.random.default_rng(0)), situations


def gradient(objective, q, tie_breaks=None):
    weights = objective.subgradient(q, np.zeros_like(q) if tie_breaks is None else tie_breaks)
    assert (weights >= 0).all()
    return (weights[:, 1] - weights[:, 0]).reshape(q.shape)


@given(SEEDS, st.sampled_from([Residual1, Residual2]))
def test_the_criterion_is_its_definition_written_out(seed, kind):
    problem = awkward_problem(seed, 8, 25)
    objective, situations = objective_of(kind(expert_weight=0.7, margin=MARGINS), problem)
    q = np.random.default_rng(seed).normal(size=situations.allowed.shape)
    on_offer = np.where(situations.allowed, q, -np.inf)
    shown, log = problem.tables()

    same = np.equal.outer(log.states[:, 0], log.states[:, 0]) & np.equal.outer(log.actions, log.actions)
    betas = np.eye(25) if kind is Residual1 else np.linalg.solve(same + 1e-5 * 25 * np.eye(25), same * 1.0)
    next_values = np.where(log.terminated, 0, on_offer[situations.successors].max(axis=1))
    residuals = q[situations.origins, log.actions] - log.rewards - problem.gamma * betas @ next_values
    slacks = [
        (on_offer[situation] + MARGINS[action]).max() - q[situation, action]
        for situation, action in zip(situations.demonstrated, shown.actions, strict=True)
    ]
    assert objective.bellman_term(q) == pytest.approx(np.mean(residuals**2))
    assert objective.expert_term(q) == pytest.approx(0.7 * np.mean(slacks))


@pytest.mark.parametrize(
    "learner",
    [
        Classif(),
        Residual1(expert_weight=0.3, margin=MARGINS),
        Residual2(kernel_ridge=0.01),
        Residual2(kernel="smooth", kernel_ridge=0.01),
    ],
    ids=["classif", "residual1", "residual2", "smooth kernel"],
)
@given(seed=SEEDS, sizes=st.sampled_from([(8, 25), (1, 1), (0, 25), (8, 0)]))
def test_the_subgradient_agrees_with_finite_differences(learner, seed, sizes):
    objective, situations = objective_of(learner, awkward_problem(seed, *sizes))
    rng = np.random.default_rng(seed)
    q = rng.normal(size=situations.allowed.shape)

    def criterion(q):
        return objective.bellman_term(q) + objective.expert_term(q)

    for direction in rng.normal(size=(4, *q.shape)):
        slope = (criterion(q + 1e-7 * direction) - criterion(q - 1e-7 * direction)) / 2e-7
        assert np.vdot(gradient(objective, q), direction) == pytest.approx(slope, abs=1e-6)


def test_without_the_next_states_gradient_only_logged_cells_move():
    problem = awkward_problem(0, 0, 25)
    objective, situations = objective_of(Residual1(next_state_gradient=False), problem)
    q, log = np.random.default_rng(0).normal(size=situations.allowed.shape), problem.transitions
    next_values = np.where(situations.allowed, q, -np.inf).max(axis=1)[situations.successors]
    residuals = q[situations.origins, log.actions] - log.rewards - problem.gamma * next_values * ~log.terminated
    expected = np.zeros_like(q)
    np.add.at(expected, (situations.origins, log.actions), 2 * residuals / len(log))
    np.testing.assert_allclose(gradient(objective, q), expected, atol=1e-12)


@given(SEEDS)
def test_a_tie_is_broken_once_for_a_state(seed):
    """All that arrives in a state pulls on one action, and so do all demonstrations of one decision."""
    shown, log = awkward_problem(seed, 30, 30).tables()
    at = {"states": np.zeros((30, 1)), "actions": np.zeros(30), "allowed": None}
    shown = replace(shown, **at | {"states": np.full((30, 1), 2)})
    log = replace(log, **at, next_states=np.ones((30, 1)), next_allowed=None)
    objective, situations = objective_of(Residual1(), Problem(awkward_problem(0, 1, 1).schema, 0.9, shown, log))
    slopes = gradient(objective, np.zeros((3, 3)), 1e-10 * np.random.default_rng(seed).random((3, 3)))
    assert np.count_nonzero(slopes[situations.successors[0]]) == 1
    assert sorted(slopes[situations.demonstrated[0]]) == pytest.approx([-1, 0, 1])


@pytest.mark.parametrize("seed", range(3))
def test_theorems_1_and_2(seed):
    """As N grows, Residual1's criterion tends to the true residual plus a variance, and Residual2's to the residual."""
    mdp, rng = random_mdp(seed), np.random.default_rng(seed)
    q = 2 * rng.normal(size=mdp.rewards.shape)
    moves, values = mdp.dynamics.transitions.toarray(), q.max(axis=1)
    true_residual = np.mean((q.ravel() - mdp.rewards.ravel() - mdp.gamma * moves @ values) ** 2)  # ν is uniform
    variance = mdp.gamma**2 * np.mean(moves @ values**2 - (moves @ values) ** 2)

    def error(n_rows, limit, learner):
        log = sample_trajectories(mdp, np.full(q.shape, 1 / 3), n_rows, 1, rng)
        objective, situations = objective_of(learner, Problem(mdp.dynamics.schema, mdp.gamma, transitions=log))
        return objective.bellman_term(q[situations.states[:, 0].astype(int)]) - limit

    for learner, limit in [(Residual1(), true_residual + variance), (Residual2(), true_residual)]:
        few, many = (np.linalg.norm([error(n_rows, limit, learner) for _ in range(4)]) / 2 for n_rows in (200, 50_000))
        assert many < few / 4
        assert many < variance / 5  # so the two limits are told apart
