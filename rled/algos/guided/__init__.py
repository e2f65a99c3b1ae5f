"""The default learner: a blend of model-free learners, or a planner. docs/guided.md gives it in full."""

from dataclasses import dataclass, replace

import numpy as np

from rled.algos.base import TABLES, Algorithm, Fit, Need, Problem, check_some_table
from rled.algos.effects import Effects, affordable, clone_of, evaluator_for
from rled.algos.effects.stacking import Member
from rled.algos.fitted_q import FittedQ
from rled.algos.guided.guarding import guarded
from rled.algos.guided.history_note import history_notes
from rled.algos.guided.planners import Planner, explains_rewards
from rled.algos.guided.preparing import on_columns, reading
from rled.algos.guided.selection import Candidate, chosen, select
from rled.algos.planners.counts import CountPlanner, deconfounded
from rled.algos.planners.smooth import SmoothPlanner
from rled.algos.tiny import tiny_problem
from rled.ope.confounding import Confounding

_FEWEST_ROWS = 200
_DECISIVE_CREDIT = 4.0  # no estimate from the log is likely to overturn it, so the others are not worth their cost


@dataclass(frozen=True)
class Guided(Algorithm):
    """Unless it may `extrapolate`, it takes no action that neither table has tried in similar states."""

    extrapolate: bool = False

    uses = TABLES | Need.STATES
    takes_weights = takes_context = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        check_some_table(problem)
        schema, log = problem.schema, problem.tables()[1]
        by_name = np.argsort(schema.names, kind="stable").tolist()  # so that the columns' order cannot matter
        if len(log) < _FEWEST_ROWS and not (log and log.terminated.all()):
            planner = Planner(CountPlanner() if schema.finite else SmoothPlanner(), by_name, rng)
            fit = planner(deconfounded(problem, rng) if schema.finite else problem)
            return chosen(planner.name, fit, "the log is too short to choose by" if log else "there is no log")
        if schema.finite and not log.terminated.all():
            fit = Planner(CountPlanner(), by_name, rng)(deconfounded(problem, rng))
            if explains_rewards(fit):
                return chosen("count_planner", fit, "states recur, and its model explains held-out rewards")
        # Reordering the columns copies the log, so it comes after the log is cut down.
        return reading(by_name, self._contest(on_columns(affordable(problem, rng), by_name), rng))

    def _contest(self, problem: Problem, rng: np.random.Generator) -> Fit:
        evaluator = evaluator_for(problem, rng)
        confounding = Confounding(evaluator)
        weighted = replace(problem, transitions=confounding.weighted_log)
        has_future = not evaluator.logged.is_one_decision
        planner = Planner.for_log(weighted, evaluator, rng) if has_future else None
        if planner and planner.credit > _DECISIVE_CREDIT:
            return chosen(
                planner.name,
                planner(weighted),
                "its model foresees held-out moves all but exactly",
            )
        learners = [Member("fitted_q", *FittedQ().iterate(weighted, evaluator.folds, rng))] if has_future else []
        blend, choices = Effects().improve(
            problem, evaluator, confounding.propensity, learners, clone_of(problem, evaluator, rng)
        )
        if planner:
            folds = evaluator.folds if isinstance(planner.algorithm, CountPlanner) else evaluator.folds % 2
            rival = Candidate.cross_fitted(planner.name, planner, weighted, folds, planner.credit)
            fit = select(evaluator, [Candidate("blend", choices, lambda: blend), rival])
        else:
            fit = (
                chosen("blend", blend, "no planner's model suits the log")
                if has_future
                else chosen("effects", blend, "each row is one decision")
            )
        fit = replace(fit, warnings=(*fit.warnings, *history_notes(evaluator)))
        return fit if self.extrapolate else guarded(problem, confounding.propensity, fit)

    def warm_up(self) -> None:
        self.fit(tiny_problem(), np.random.default_rng(0))
