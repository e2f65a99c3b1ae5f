"""APID's own solver against Clarabel, and LSPI's reduced system against the whole one."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rled.algos.baselines import active_set
from rled.algos.baselines.apid import APID
from rled.algos.baselines.lspi import LSPI
from rled.envs.finite.garnet import Garnet
from rled.envs.finite.highway import Highway
from tests.support import awkward_problem, task_and_problem


def criterion(learner, problem, projection, policy, weights):
    errors = weights - projection.offset - problem.gamma * (projection.backup(policy) @ weights)
    q = projection.state_features @ weights.reshape(-1, projection.n_actions)
    shown, actions = projection.situations.demonstrated, problem.demonstrations.actions
    rivals = np.where(projection.situations.allowed[shown], q[shown] + 1 - np.eye(q.shape[1])[actions], -np.inf)
    slack = (rivals.max(axis=1) - q[shown, actions]).sum() / max(1, len(shown))
    smooth = errors @ projection.covariance @ errors + learner.weight_ridge * weights @ weights
    return smooth + learner.expert_weight * slack


def assert_same_optima(learner, problem):
    rng = np.random.default_rng(0)
    projection, _ = learner.project(problem, rng)
    ours, theirs = (replace(learner, solver=name).evaluator(problem, projection) for name in ("auto", "clarabel"))
    for _ in range(3):
        policy = (rng.random(projection.situations.allowed.shape) * projection.situations.allowed).argmax(axis=1)
        found, reference = (criterion(learner, problem, projection, policy, solve(policy)) for solve in (ours, theirs))
        assert reference - 1e-6 * max(1, reference) <= found <= reference + 1e-8 * reference + 1e-11


@pytest.mark.parametrize(
    ("environment", "dataset"),
    [(Garnet(), {}), (Garnet(), {"expert_horizon": 5, "random_trajectories": 50}), (Highway(), {})],
)
def test_the_active_set_reaches_clarabels_optimum_unaided(environment, dataset, monkeypatch):
    minimise, answers = active_set.ActiveSet.minimise, []
    monkeypatch.setattr(
        active_set.ActiveSet, "minimise", lambda *given: answers.append(minimise(*given)) or answers[-1]
    )
    problem = task_and_problem(environment, **dataset)[1]
    assert_same_optima(APID(weight_ridge=1e-6), problem)
    assert [answer is not None for answer in answers] == [True] * 3
    assert_same_optima(APID(), problem)  # with its far smaller ridge, a short log may need Clarabel


def test_a_noisy_expert_has_the_same_optimum():
    """Demonstrations at odds in one state make the multipliers ambiguous, and Clarabel may have to step in."""
    assert_same_optima(APID(), task_and_problem(Garnet(), expert_noise=0.3, random_trajectories=50)[1])


@given(st.integers(0, 1000), st.sampled_from([(0, 40), (15, 0), (1, 1), (15, 40)]), st.sampled_from([0, 0.01, 1, 50]))
def test_awkward_tables_have_the_same_optimum(seed, sizes, expert_weight):
    assert_same_optima(APID(expert_weight=expert_weight), awkward_problem(seed, *sizes))


def test_clarabel_takes_over_when_the_guesses_do_not_settle(monkeypatch):
    monkeypatch.setattr(active_set, "_MAX_STEPS", 1)
    assert_same_optima(APID(), awkward_problem(0, 15, 40))


@given(st.integers(0, 1000), st.sampled_from([1, 40]))
def test_lspis_reduced_system_gives_the_fixed_point(seed, n_logged):
    problem, rng = awkward_problem(seed, 0, n_logged), np.random.default_rng(seed)
    projection, _ = LSPI().project(problem, rng)
    policy = rng.integers(3, size=len(projection.situations.states))
    weights = LSPI().evaluator(problem, projection)(policy)
    np.testing.assert_allclose(weights, projection.offset + 0.9 * (projection.backup(policy) @ weights), atol=1e-10)
