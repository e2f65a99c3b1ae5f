"""Guided planning, the default learner. docs/guided.md explains the method."""

from dataclasses import dataclass

import numpy as np

from rled.algos.base import TABLES, Algorithm, Fit, Need, Problem
from rled.algos.guided.continuous import fit_continuous
from rled.algos.guided.finite import fit_finite
from rled.algos.tiny import tiny_problem
from rled.errors import RledError


@dataclass(frozen=True)
class Guided(Algorithm):
    """Learns a model from the log and plans in it, with the demonstrations as evidence of the best actions."""

    uses = TABLES | Need.STATES
    groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        if not (problem.demonstrations or problem.transitions):
            raise RledError("guided needs demonstrations, a log of transitions or both")
        return fit_finite(problem, rng) if problem.schema.finite else fit_continuous(problem, rng)

    def warm_up(self) -> None:
        self.fit(tiny_problem(), np.random.default_rng(0))
