"""Guided planning, the default learner. docs/guided.md explains the method."""

from dataclasses import dataclass

import numpy as np

from rled.algos.base import TABLES, Algorithm, Fit, Need, Problem
from rled.algos.clone import Clone
from rled.algos.guided.finite import fit_finite


@dataclass(frozen=True)
class Guided(Algorithm):
    """Learns a model from the log and plans in it, with the demonstrations as evidence of the best actions."""

    uses = TABLES | Need.STATES

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        if not problem.transitions:
            return Clone().fit(problem, rng)
        if not problem.schema.finite and problem.demonstrations:
            return Clone().fit(problem, rng)
        return fit_finite(problem, rng)
