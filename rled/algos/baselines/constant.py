"""One action in every state: what a policy must beat to be worth its columns."""

from dataclasses import dataclass

import numpy as np

from rled.algos.base import TABLES, Algorithm, Fit, Problem, check_some_table
from rled.ope.estimators import assess_as_read
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import ConstantScores
from rled.study.target import Target


@dataclass(frozen=True)
class Constant(Algorithm):
    """The action with the best estimate among those that the log supports or, failing that, the commonest one."""

    uses = TABLES
    takes_elapsed = True  # it discounts nothing
    takes_weights = takes_context = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        check_some_table(problem)
        (demonstrations, log), n_actions = problem.tables(), problem.schema.n_actions
        rows = demonstrations or log
        scores = np.bincount(rows.actions, rows.weights, n_actions) * 1.0
        if log:
            found = assess_as_read(
                problem.studied(rng)[1], [Target.constant(action, log, n_actions) for action in range(n_actions)]
            )
            values, is_supported = (
                np.array([each.value.value for each in found]),
                np.array([each.is_supported for each in found]),
            )
            if is_supported.any():
                scores = np.where(is_supported, values, values.min() - np.abs(values).max() - 1)
        return Fit(GreedyPolicy(ConstantScores(scores), None), in_reward_units=bool(log) and bool(is_supported.all()))
