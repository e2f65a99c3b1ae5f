"""Algorithm 2 as a whole: its steps, its reductions, and what the log adds."""

import numpy as np
import pytest

from rled.algos.base import Problem, fit_declared
from rled.algos.residual.boosting import Classif, Residual1, Residual2
from rled.envs.finite.garnet import Garnet
from rled.errors import RledError
from rled.plugin import Demonstrations, Schema
from tests.support import task_and_problem


def scores(learner, problem):
    return fit_declared(learner, problem, np.random.default_rng(0)).policy.scores(problem.states)


@pytest.fixture(scope="module")
def problem():
    return task_and_problem(Garnet(dimensions=2), expert_horizon=10, random_trajectories=40)[1]


@pytest.mark.parametrize(("decay", "total"), [(1, 1 + 1 / 2 + 1 / 3), (0, 3)])
def test_q_is_the_sum_of_the_steps_while_the_margin_is_unmet(decay, total):
    state = np.zeros((1, 1))
    problem = Problem(Schema.numeric(["x"], "ab"), 0.9, Demonstrations(states=state, actions=[1]), states=state)
    learner = Classif(n_trees=3, step_size=0.5, step_decay=decay, margin=100.0)
    np.testing.assert_allclose(scores(learner, problem), [[-total / 2, total / 2]])


def test_without_a_log_both_residual_methods_are_classif(problem):
    alone = problem.limited_to(~Residual1.uses | Classif.needs)
    for learner in (Residual1(), Residual2()):
        np.testing.assert_array_equal(scores(learner, alone), scores(Classif(), problem))


def test_where_moves_are_certain_the_embedding_changes_nothing():
    problem = task_and_problem(Garnet(dimensions=2, branching=1), random_trajectories=40)[1]
    first, second = (
        fit_declared(learner, problem, np.random.default_rng(0)).diagnostics
        for learner in (Residual1(n_trees=1), Residual2(n_trees=1, kernel_ridge=0))
    )
    assert second["bellman_term"] == pytest.approx(first["bellman_term"])


def test_a_margin_matrix_of_ones_is_the_unit_margin(problem):
    ones = tuple(map(tuple, 1 - np.eye(5)))
    np.testing.assert_array_equal(scores(Residual2(margin=ones), problem), scores(Residual2(), problem))


@pytest.mark.parametrize("margin", [((0, 1), (1, 0)), ((1,) * 5,) * 5, ((0, 1, 1, 1, 1),) * 4 + ((0,),)])
def test_a_margin_matrix_must_be_square_with_a_zero_diagonal(problem, margin):
    with pytest.raises(RledError, match="5×5 matrix with a zero diagonal"):
        Classif(margin=margin).check(problem.schema)


def test_the_log_helps_where_demonstrations_are_few():
    cases = [task_and_problem(Garnet(), seed, expert_horizon=5) for seed in range(1000, 1008)]
    classif, *residuals = (
        np.mean([task.loss(fit_declared(learner, data, np.random.default_rng(0)).policy) for task, data in cases])
        for learner in (Classif(), Residual1(), Residual2())
    )
    assert max(residuals) < classif - 0.08
