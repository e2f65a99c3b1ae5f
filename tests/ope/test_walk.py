"""Support and estimates follow a policy to the states that it would reach."""

import numpy as np
import pandas as pd
import pytest

import rled
from rled.envs.simulated.small import Swing
from rled.ope.estimators import assess
from rled.ope.evaluation import evaluation_of
from rled.plugin import GreedyPolicy, Schema, Transitions
from rled.study.linear_q import _pull
from rled.study.study import Study
from rled.study.target import Target
from rled.study.walk import Terrain
from tests.support import task_and_problem
from tests.tables import BEFORE, plant


def test_the_walk_visits_a_cycle_as_its_discounts_say():
    """Three states follow one another. From the first, state k has the occupancy γᵏ/(1 − γ³)."""
    gamma, states = 0.8, np.tile(np.arange(30) % 3, 20)[:, None] * 1.0
    log = Transitions(
        states=states,
        actions=np.zeros(600, int),
        rewards=states[:, 0],
        next_states=(states + 1) % 3,
        terminated=np.zeros(600, bool),
        episodes=np.arange(600) // 30,
    )
    study = Study.of(Schema.numeric(["x"], [0, 1], finite=False), log, gamma, 0)
    walk = Terrain(study.episodes, study.nuisances).walk(study.episodes.weights, np.ones(600))
    visits = np.bincount(states[:, 0].astype(int), walk.occupancy)
    np.testing.assert_allclose(visits, gamma ** np.arange(3) / (1 - gamma**3), atol=0.005)
    assert not walk.strays.any()


def test_a_policy_that_runs_out_of_the_logs_range_is_not_supported():
    """Heating was tried at every temperature, but never for long."""
    log = plant()
    result = rled.evaluate(rled.always("heat"), log, gamma=0.95, quiet=True, **BEFORE)
    assert result.unsupported > 0.25
    assert result.verdict != "better"
    assert "in states beyond" in result.warnings[0]


def test_a_policy_that_stays_within_it_is():
    log = plant()
    rule = rled.fit(log[["x"]].assign(action=np.where(log.x < 0, "heat", "cool")), algo="clone", quiet=True)
    assert rled.evaluate(rule, log, gamma=0.95, quiet=True, **BEFORE).unsupported < 0.05


def test_cases_that_never_get_an_action_count_in_full_although_the_walk_leaves_them():
    rng, n = np.random.default_rng(0), 300
    size = rng.uniform(size=n).repeat(20)
    action = (size < 0.7) * rng.integers(2, size=20 * n)
    log = pd.DataFrame({"size": size, "action": action, "reward": size + action + rng.normal(size=20 * n)})
    transitions = Transitions(
        states=log[["size"]].to_numpy(),
        actions=action,
        rewards=log.reward.to_numpy(),
        next_states=log[["size"]].to_numpy(),
        terminated=np.zeros(20 * n, bool),
        episodes=np.arange(20 * n) // 20,
    )
    study = Study.of(Schema.numeric(["size"], [0, 1], finite=False), transitions, 0.95, 0)
    assert assess(study, [Target.constant(1, transitions, 2)])[0].unsupported == pytest.approx(0.3, abs=0.07)


def test_a_policy_that_is_caught_in_a_loop_is_not_called_better():
    """It holds the pendulum up as the expert does, and never swings it up. Smooth models blur the difference."""
    task, problem = task_and_problem(
        Swing(episodes=200), behaviour="epsilon_greedy", epsilon=0.5, random_trajectories=80, random_horizon=100
    )

    def scores(states):
        return np.eye(3)[np.where(states[:, 0] > -0.5, task.simulator.expert(states), 1)]

    policy, log = GreedyPolicy(scores), problem.transitions
    study = Study.of(problem.schema, log, problem.gamma, 0)
    result = evaluation_of(study, Target.of(policy.act, log, 3), 0.9)
    assert task.loss(policy) > 0.3
    assert result.verdict != "better"


def test_logged_probabilities_do_not_vouch_for_states_that_lack_something_lasting():
    """The action pays 0.4 at once, and wears down a hidden strength by which it is also chosen. It does not pay."""
    rng, n, steps = np.random.default_rng(0), 500, []
    strength = rng.normal(size=n)
    for step in range(20):
        chance = 0.1 + 0.8 / (1 + np.exp(-2 * strength))
        action = rng.random(n) < chance
        rows = {"episode": range(n), "step": step, "x": rng.normal(size=n), "action": 1 * action}
        rows |= {"action_probability": np.where(action, chance, 1 - chance), "terminated": step == 19}
        steps.append(pd.DataFrame(rows | {"reward": strength + 0.4 * action + rng.normal(size=n)}))
        strength = 0.95 * strength - 0.12 * action + rng.normal(0, 0.3, n)
    log = pd.concat(steps).sort_values(["episode", "step"])
    result = rled.evaluate(rled.always(1), log, gamma=0.95, quiet=True, **BEFORE)
    assert result.verdict == "cannot tell"
    assert any("knew more than the columns" in warning for warning in result.warnings)


def test_a_pull_counts_in_full_if_it_is_measured_well_and_not_at_all_if_it_is_noise():
    """The posterior mean of a normal mean with the prior N(0, τ²) is x·τ²/(τ² + σ²)."""
    assert _pull(np.full(10_000, 1e-4), variance=1.0) == pytest.approx(1, abs=1e-3)
    assert _pull(np.array([1000.0, -900.0]), variance=1.0) == pytest.approx(0, abs=1e-3)
    assert _pull(np.ones(4), variance=1.0) == pytest.approx(2)
