"""The default learner: one rule that chooses among a few strong ones. docs/guided.md gives it in full."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rled.algos.base import TABLES, Algorithm, Fit, Need, Problem, check_some_table
from rled.algos.boosted_q import BoostedQ
from rled.algos.effects import Effects, affordable, evaluator_for
from rled.algos.guided.preparing import on_columns, reading, without_outliers
from rled.algos.guided.selection import Candidate, chosen, select
from rled.algos.guided.structure import clearly_relevant, recurring_columns, smooth_columns
from rled.algos.planners.counts import CountPlanner
from rled.algos.planners.smooth import SmoothPlanner
from rled.algos.tiny import tiny_problem
from rled.data.weights import resampled

_FEWEST_ROWS = 200
_WELL_EXPLAINED = 0.5


@dataclass(frozen=True)
class Guided(Algorithm):
    """Starts from the learner that the log's structure suits, and lets others challenge it on held-out episodes."""

    uses = TABLES | Need.STATES
    takes_weights = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        check_some_table(problem)
        by_name = np.argsort(problem.schema.names, kind="stable").tolist()  # so that the columns' order cannot matter
        problem, warnings = without_outliers(on_columns(problem, by_name))
        fit = reading(by_name, _choose(problem, rng))
        return replace(fit, warnings=(*warnings, *fit.warnings))

    def warm_up(self) -> None:
        self.fit(tiny_problem(), np.random.default_rng(0))


def _choose(problem: Problem, rng: np.random.Generator) -> Fit:
    schema, log = problem.schema, problem.tables()[1]
    everything, has_future = list(range(len(schema.columns))), not log.terminated.all()

    def plan(planner: Algorithm, columns: list[int], problem: Problem) -> Fit:
        narrow = on_columns(problem, columns, finite=isinstance(planner, CountPlanner))
        shown, log = narrow.tables()
        shown, log = resampled(shown, rng), resampled(log, rng)
        return reading(
            columns, planner.fit(replace(narrow, demonstrations=shown or None, transitions=log or None), rng)
        )

    if len(log) < _FEWEST_ROWS:
        name, planner = ("count_planner", CountPlanner()) if schema.finite else ("smooth_planner", SmoothPlanner())
        if log and not has_future and not schema.finite:
            return chosen("effects", Effects().fit(problem, rng), "each row is one decision")
        return chosen(
            name, plan(planner, everything, problem), "the log is too short to choose by" if log else "there is no log"
        )
    if schema.finite and has_future:
        fit = plan(CountPlanner(), everything, problem)
        if fit.diagnostics["reward_variance_explained"] > _WELL_EXPLAINED:
            return chosen("count_planner", fit, "states recur, and its model explains the rewards")

    problem = affordable(problem, rng)
    log, evaluator = problem.tables()[1], evaluator_for(problem, rng)
    effects, choices = Effects().improve(problem, evaluator, rng)
    candidates = [Candidate("effects", choices, lambda: effects)]
    reason = "the outcomes are noisy" if has_future else "each row is one decision"
    if has_future:
        candidates.append(Candidate.cross_fitted("boosted_q", partial(BoostedQ().fit, rng=rng), problem, evaluator))
    relevant = clearly_relevant(schema, log, rng) if has_future and not schema.finite else []
    if columns := everything if schema.finite else recurring_columns(schema, log, relevant):
        counts = Candidate.cross_fitted("count_planner", partial(plan, CountPlanner(), columns), problem, evaluator)
        candidates, reason = (
            ([counts, *candidates], "the states that matter recur") if has_future else ([*candidates, counts], reason)
        )
    elif has_future and (columns := smooth_columns(schema, log, relevant, rng)):
        candidates.insert(0, Candidate.as_fitted("smooth_planner", plan(SmoothPlanner(), columns, problem), problem))
        reason = "the states move smoothly"
    return select(evaluator, candidates, reason) if len(candidates) > 1 else chosen("effects", effects, reason)
