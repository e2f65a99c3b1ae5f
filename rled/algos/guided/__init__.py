"""The default learner: one rule that chooses among a few strong ones. docs/guided.md gives it in full."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rled.algos.base import TABLES, Algorithm, Fit, Need, Problem, check_some_table
from rled.algos.boosted_q import BoostedQ
from rled.algos.effects import Effects, affordable, evaluator_for
from rled.algos.guided.preparing import on_columns, reading, without_outliers
from rled.algos.guided.selection import Candidate, chosen, select
from rled.algos.guided.structure import clearly_relevant, recurring_columns, smooth_columns
from rled.algos.planners.counts import CountPlanner, deconfounded
from rled.algos.planners.smooth import SmoothPlanner
from rled.algos.tiny import tiny_problem
from rled.nuisance.expert import suits_a_network
from rled.ope.confounding import Confounding
from rled.ope.evaluator import Evaluator
from rled.ope.logged import Logged

_FEWEST_ROWS = 200
_WELL_EXPLAINED = 0.5


@dataclass(frozen=True)
class Guided(Algorithm):
    """Starts from the learner that the log's structure suits, and lets others challenge it on held-out episodes."""

    uses = TABLES | Need.STATES
    takes_weights = takes_context = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        check_some_table(problem)
        problem, warnings = without_outliers(problem)
        fit = _choose(problem, rng)
        return replace(fit, warnings=(*warnings, *fit.warnings))

    def warm_up(self) -> None:
        self.fit(tiny_problem(), np.random.default_rng(0))


def _choose(problem: Problem, rng: np.random.Generator) -> Fit:
    schema, log = problem.schema, problem.tables()[1]
    by_name = np.argsort(schema.names, kind="stable").tolist()  # so that the columns' order cannot matter
    has_future = not log.terminated.all()
    if len(log) < _FEWEST_ROWS:
        reason = "the log is too short to choose by" if log else "there is no log"
        if schema.finite:
            return chosen("count_planner", _plan(CountPlanner(), by_name, rng, deconfounded(problem, rng)), reason)
        if has_future or not log:
            return chosen("smooth_planner", _plan(SmoothPlanner(), by_name, rng, problem), reason)
    if schema.finite and has_future:
        fit = _plan(CountPlanner(), by_name, rng, deconfounded(problem, rng))
        if _explains_rewards(fit):
            return chosen("count_planner", fit, "states recur, and its model explains the rewards")
    # Reordering the columns copies the log, so it comes after the log is cut down.
    return reading(by_name, _contest(on_columns(affordable(problem, rng), by_name), has_future, rng))


def _contest(problem: Problem, has_future: bool, rng: np.random.Generator) -> Fit:
    schema, evaluator = problem.schema, evaluator_for(problem, rng)
    confounding = Confounding(evaluator)
    effects, choices = Effects().improve(problem, evaluator, confounding.propensity, rng)
    candidates = [Candidate("effects", choices, lambda: effects)]
    if has_future:
        weighted = replace(problem, transitions=confounding.weighted_log)
        candidates.append(
            Candidate.cross_fitted("boosted_q", partial(BoostedQ().iterate, rng=rng), weighted, evaluator)
        )
    reason = "the outcomes are noisy" if has_future else "each row is one decision"
    if schema.finite:
        counts = _counts(range(len(schema.columns)), deconfounded(problem, rng, confounding), evaluator, rng)
        candidates, reason = ([counts, *candidates], "states recur") if has_future else ([*candidates, counts], reason)
    elif has_future and (planners := _planners(problem, evaluator, rng)):
        candidates, reason = [*planners[0], *candidates], planners[1]
    return select(evaluator, candidates, reason) if len(candidates) > 1 else chosen("effects", effects, reason)


def _planners(problem: Problem, evaluator: Evaluator, rng: np.random.Generator) -> tuple[list[Candidate], str] | None:
    """The candidates that go first where states do not recur as they stand, and why; if the log has their structure."""
    schema, (shown, log) = problem.schema, problem.tables()
    relevant = clearly_relevant(schema, log, rng)
    columns = recurring_columns(schema, log, relevant, evaluator.relevant_columns.tolist())
    if columns and _explains_rewards(_plan(CountPlanner(), columns, rng, problem), _timing_share(evaluator.logged)):
        return [_counts(columns, problem, evaluator, rng)], "the states recur in the columns that matter"
    if not (columns := smooth_columns(schema, log, relevant, rng)):
        return None
    candidates = [Candidate.as_fitted("smooth_planner", _plan(SmoothPlanner(), columns, rng, problem), problem)]
    if suits_a_network(schema, shown):  # an expert who is well known yields to the log, but not to a simulation
        clone = _plan(SmoothPlanner(), range(len(schema.columns)), rng, replace(problem, transitions=None))
        candidates.insert(0, Candidate.as_fitted("the expert's clone", clone, problem))
    return candidates, "the states move smoothly"


def _counts(columns: Sequence[int], problem: Problem, evaluator: Evaluator, rng: np.random.Generator) -> Candidate:
    return Candidate.cross_fitted("count_planner", partial(_plan, CountPlanner(), columns, rng), problem, evaluator)


def _plan(
    planner: CountPlanner | SmoothPlanner, columns: Sequence[int], rng: np.random.Generator, problem: Problem
) -> Fit:
    narrow = on_columns(problem, columns, finite=isinstance(planner, CountPlanner))
    return reading(columns, planner.plan(narrow, rng))


def _explains_rewards(fit: Fit, taken_for_granted: float = 0) -> bool:
    """Of the share of their variance that is not `taken_for_granted`."""
    return fit.diagnostics["reward_variance_explained"] - taken_for_granted > _WELL_EXPLAINED * (1 - taken_for_granted)


def _timing_share(logged: Logged) -> float:
    """Where only the end pays, the share of the rewards' variance that its time alone explains, unless that is all."""
    if not logged.pays_only_at_the_end:
        return 0.0
    rewards, times = logged.log.rewards, logged.log.terminated * (1 + logged.times)
    means = np.bincount(times, rewards) / np.bincount(times).clip(1)
    left = (rewards - means[times]).var() / (rewards.var() or 1)
    return 1 - float(left) if left > 1e-9 else 0.0
