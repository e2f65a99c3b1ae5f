"""The default learner: an incumbent, which is left only on evidence. docs/guided.md gives it in full."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rled.algos.base import TABLES, Algorithm, Fit, Need, Problem, check_some_table, given
from rled.algos.effects.effects import affordable
from rled.algos.guided.choosing import Choosing
from rled.algos.guided.contest import chosen
from rled.algos.guided.incumbents import CLONE, clone_without_log
from rled.algos.guided.preparing import on_columns, reading
from rled.algos.tiny import tiny_problem
from rled.features.covariates import canonical_order
from rled.policies.kinds import GreedyPolicy
from rled.study.confounding import Confounding


@dataclass(frozen=True)
class Guided(Algorithm):
    """Unless it may `extrapolate`, it takes no action that neither table has tried in similar states."""

    extrapolate: bool = False

    uses = TABLES | Need.STATES
    takes_amounts = takes_weights = takes_context = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        check_some_table(problem)
        if not problem.transitions:
            order = canonical_order(given(problem.demonstrations)).tolist()
            clone = clone_without_log(on_columns(problem, order), rng)
            return chosen(CLONE, reading(order, Fit(GreedyPolicy(clone))), "there is no log")
        # Reordering the columns copies the log, so it comes after the log is cut down.
        whole = problem.studied(rng)[0]
        problem, study = affordable(whole, rng)
        order = canonical_order(given(problem.transitions)).tolist()
        problem = on_columns(problem, order)
        confounding = Confounding.of(study, problem.schema, given(problem.transitions))
        problem = replace(problem, transitions=confounding.log)
        choosing = Choosing(problem, partial(on_columns, whole, order), confounding, self.extrapolate, rng)
        return reading(order, choosing.fit())

    def warm_up(self) -> None:
        self.fit(tiny_problem(), np.random.default_rng(0))
