"""Planning on raw counts with a lower bound on each reward: the usual tabular answer to a log with gaps."""

from dataclasses import dataclass

import numpy as np

from rled.algos.base import Algorithm, Fit, Need, Problem
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.errors import RledError
from rled.mdp.planning import solve
from rled.nuisance.cloners import fit_forest
from rled.nuisance.counts import MAX_EMPIRICAL_GAMMA, Tally
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import TableScores
from rled.settings import NonNegative
from rled.streams import draw_seed

_N_TREES = 20


@dataclass(frozen=True)
class Pessimistic(Algorithm):
    """A pair that the tables hold n times pays its mean reward less `penalty`·sd(r)/√(n+1).

    A pair that they lack pays the log's mean on those terms, and stays in its state. A demonstrated state allows
    only the expert's commonest actions. In a state where no action was seen, a forest imitates the plan.
    """

    penalty: NonNegative = 0.3

    needs = Need.TRANSITIONS
    uses = Need.DEMONSTRATIONS
    groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        tally = Tally.of(problem.schema, *problem.tables(), problem.states)
        logged, demonstrated = tally.logged, tally.demonstrated
        bounds = tally.mean_rewards - self.penalty * (tally.rewards.std() or 1) / np.sqrt(1 + logged + demonstrated)
        allowed = tally.allowed & (demonstrated == demonstrated.max(axis=1, keepdims=True))
        solution = solve(tally.empirical_moves, bounds, min(problem.gamma, MAX_EMPIRICAL_GAMMA), allowed)

        known, seed = (logged + demonstrated).any(axis=1), draw_seed(rng)
        states, q = tally.states[known], solution.q[known]
        imitator = fit_forest(problem.schema, Decisions(states=states, actions=solution.actions[known]), seed, _N_TREES)
        floor = q[allowed[known]].min() - np.abs(q[allowed[known]]).max() - 1
        return Fit(GreedyPolicy(TableScores.of(states, q.clip(floor), imitator), seed))

    def check(self, schema: Schema) -> None:
        if not schema.finite:
            raise RledError("pessimistic counts visits, so it needs states that recur; try guided or fqi")
