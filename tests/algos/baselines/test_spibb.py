import numpy as np
import pytest
from scipy.optimize import linprog

from rled.algos.base import fit_declared
from rled.algos.baselines.pessimistic import Pessimistic
from rled.algos.baselines.spibb import SPIBB, greedy_projection
from rled.envs.finite.garnet import Garnet
from tests.support import tally_of, task_and_problem


@pytest.mark.parametrize("keeps_rare", [False, True])
def test_the_greedy_step_solves_its_linear_programme(keeps_rare):
    rng = np.random.default_rng(0)
    q, baseline, is_rare = rng.normal(size=(40, 4)), rng.dirichlet(np.ones(4), 40), rng.random((40, 4)) < 0.6
    bounds = np.stack([baseline * is_rare * keeps_rare, np.where(is_rare, baseline, 1)], axis=-1)
    best = [linprog(-row, A_eq=np.ones((1, 4)), b_eq=[1], bounds=each).x for row, each in zip(q, bounds, strict=True)]
    assert greedy_projection(q, baseline, is_rare, keeps_rare) == pytest.approx(np.array(best))


def test_it_runs_from_the_baseline_to_planning_on_counts():
    _, problem = task_and_problem(Garnet(dimensions=2, side=4), random_trajectories=1000)
    problem = problem.limited_to(SPIBB.needs)
    tally = tally_of(problem)

    def chances(learner):
        return fit_declared(learner, problem, np.random.default_rng(0)).policy.probabilities(tally.states)

    assert chances(SPIBB(10**6, "equal")) == pytest.approx(tally.logged / tally.logged.sum(axis=1, keepdims=True))
    assert chances(SPIBB(1)) == pytest.approx(chances(Pessimistic(penalty=0)))
