"""The default learner: a blend of model-free learners, or a planner. docs/guided.md gives it in full."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rled.algos.base import TABLES, Algorithm, Fit, Need, Problem, check_some_table, given
from rled.algos.effects.effects import Effects, affordable, clone_of
from rled.algos.effects.stacking import Member
from rled.algos.fitted_q.fitted_q import FittedQ
from rled.algos.guided.guarding import guarded
from rled.algos.guided.history_note import history_notes
from rled.algos.guided.planners import Planner, explains_rewards
from rled.algos.guided.preparing import on_columns, reading
from rled.algos.guided.selection import Candidate, chosen, select
from rled.algos.planners.counts.count_planner import CountPlanner, deconfounded
from rled.algos.planners.smooth.smooth_planner import SmoothPlanner
from rled.algos.tiny import tiny_problem
from rled.features.covariates import canonical_order
from rled.nuisance.levers import fit_clone
from rled.nuisance.propensity import Propensity
from rled.parallel import both
from rled.policies.kinds import GreedyPolicy
from rled.study.confounding import Confounding
from rled.study.study import Study

_FEWEST_ROWS = 200
_DECISIVE_CREDIT = 3.0  # no estimate from the log is likely to overturn it, so the others are not worth their cost


@dataclass(frozen=True)
class Guided(Algorithm):
    """Unless it may `extrapolate`, it takes no action that neither table has tried in similar states."""

    extrapolate: bool = False

    uses = TABLES | Need.STATES
    takes_amounts = takes_weights = takes_context = groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        check_some_table(problem)
        log = problem.tables()[1]
        if len(log) < _FEWEST_ROWS and not (log and log.terminated.all()):
            return _from_few_rows(problem, rng)
        # Reordering the columns copies the log, so it comes after the log is cut down.
        problem = problem.studied(rng)[0]
        ordered, study = affordable(problem, rng)
        order = canonical_order(given(ordered.transitions)).tolist()
        ordered = on_columns(ordered, order)
        confounding = Confounding.of(study, ordered.schema, given(ordered.transitions))
        ordered = replace(ordered, transitions=confounding.log)
        if fixed := confounding.propensity.fixed_levers:
            return reading(order, _without_evidence(ordered, fixed[0], confounding.propensity, rng))
        fit = _planned_from_counts(problem, order, rng) or _contest(ordered, study, confounding, rng)
        if not self.extrapolate:
            fit = guarded(ordered, confounding.support, fit)
        return reading(order, fit)

    def warm_up(self) -> None:
        self.fit(tiny_problem(), np.random.default_rng(0))


def _from_few_rows(problem: Problem, rng: np.random.Generator) -> Fit:
    schema, (demonstrations, log) = problem.schema, problem.tables()
    order = canonical_order(log or demonstrations).tolist()
    if schema.levers and not log:
        ordered = on_columns(problem, order)
        clone = fit_clone(ordered.schema, *ordered.tables(), rng)
        return chosen("clone", reading(order, Fit(GreedyPolicy(clone))), "there is no log")
    planner = Planner(CountPlanner() if schema.finite else SmoothPlanner(), order, rng)
    fit = planner(deconfounded(problem, rng) if schema.finite else problem)
    return chosen(planner.name, fit, "the log is too short to choose by" if log else "there is no log")


def _planned_from_counts(problem: Problem, columns: list[int], rng: np.random.Generator) -> Fit | None:
    """Where states recur and counts explain the rewards, the planner can afford the whole log, and needs no rival."""
    if problem.schema.levers or not problem.schema.finite or problem.tables()[1].terminated.all():
        return None
    fit = CountPlanner().plan(deconfounded(on_columns(problem, columns, finite=True), rng), rng)
    reason = "states recur, and its model explains held-out rewards"
    return chosen("count_planner", fit, reason) if explains_rewards(fit) else None


def _without_evidence(problem: Problem, lever: str, propensity: Propensity, rng: np.random.Generator) -> Fit:
    demonstrations, log = problem.tables()
    scorer, whose = (
        (fit_clone(problem.schema, demonstrations, log, rng), "the expert")
        if demonstrations
        else (propensity.scorer, "that rule")
    )
    warning = f"{lever!r} follows a fixed rule in the log, which so shows no other amounts; the policy copies {whose}"
    return chosen("clone", Fit(GreedyPolicy(scorer, None), warnings=(warning,)), "the log's amounts never vary")


def _contest(problem: Problem, study: Study, confounding: Confounding, rng: np.random.Generator) -> Fit:
    """The blend of the model-free learners against the planner that the log admits, if any."""
    clone = partial(clone_of, problem, study, rng)
    if study.is_one_decision:
        fit = Effects().improve(problem, study, confounding.propensity, clone=clone())
        return chosen("effects", fit, "each row is one decision")
    weighted = replace(problem, transitions=confounding.weighted_log)
    planner = Planner.for_log(weighted, study, rng)
    if planner and planner.credit > _DECISIVE_CREDIT:
        return chosen(planner.name, planner(weighted), "its model foresees held-out moves all but exactly")
    iterate = partial(FittedQ().iterate, weighted, study.folds, rng.spawn(1)[0])
    fitted_q, beside = both(iterate, lambda: (clone(), history_notes(problem, study)))
    teacher, notes = beside
    blend = Effects().improve(problem, study, confounding.propensity, [Member("fitted_q", *fitted_q)], teacher)
    if planner:
        folds = study.folds if isinstance(planner.algorithm, CountPlanner) else study.folds % 2
        rival = Candidate.cross_fitted(planner, weighted, study, folds)
        fit = select(study, [Candidate("blend", given(blend.held_out), lambda: blend), rival])
    else:
        fit = chosen("blend", blend, "no planner's model suits the log")
    return replace(fit, warnings=(*fit.warnings, *notes))
