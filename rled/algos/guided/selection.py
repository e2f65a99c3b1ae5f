"""Choosing among learners by cross-fitted estimates of their values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rled.algos.base import Fit, Problem, given, no_progress
from rled.algos.guided.planners import Planner
from rled.arrays import Floats, Ints
from rled.nuisance.cross_fit import CrossFit
from rled.ope.estimators import assess_as_read
from rled.parallel import in_parallel
from rled.policies.kinds import best_actions
from rled.study.held_out import HeldOut
from rled.study.study import Study
from rled.study.target import Target


@dataclass(frozen=True, eq=False)
class Candidate:
    """A learner's held-out choices in the log, and how to get its fit on the whole of it.

    Its `credit`, in standard errors, is what the held-out accuracy of its model is worth beside a noisy estimate.
    """

    name: str
    held_out: HeldOut
    fit: Callable[[], Fit]
    credit: float = 0.0

    @classmethod
    def cross_fitted(cls, planner: Planner, problem: Problem, study: Study, folds: Ints) -> "Candidate":
        log, quiet = given(problem.transitions), replace(problem, progress=no_progress, study=None)
        planners = [replace(planner, rng=rng) for rng in planner.rng.spawn(folds.max() + 1)]

        def scores_without(fold: int) -> Floats:
            return planners[fold](quiet.only(folds != fold)).policy.scores(log.states)

        scores = in_parallel(scores_without, range(len(planners)))
        actions = [best_actions(each, log.states, log.allowed, None) for each in scores]
        target = replace(Target.cross_fitted(actions, folds, problem.schema.n_actions), may_share_noise=True)
        held_out = HeldOut(study, target, CrossFit(scores, folds).held_out(lambda each, rows: each[rows]))
        return cls(planner.name, held_out, lambda: planner(problem), planner.credit)


def select(study: Study, candidates: Sequence[Candidate]) -> Fit:
    """The one with the highest estimate, credit included. Where the log cannot judge them, credit alone decides."""
    found = assess_as_read(study, [candidate.held_out.target for candidate in candidates])
    gaps = [each.extrapolated_gain(found[0]) for each in found]
    error = max(gap.standard_error for gap in gaps)
    credits = np.array([candidate.credit for candidate in candidates])
    is_judged = all(each.is_supported for each in found)
    leads = np.array([gap.value for gap in gaps])
    best = int(np.argmax(leads + error * credits if is_judged else credits))
    winner = candidates[best]
    others = " and ".join(each.name for each in candidates if each is not winner)
    reason = f"it leads {others} on held-out episodes"
    if not is_judged or leads[best] < leads.max():
        reason = f"the log cannot clearly rank it against {others}, so the models' accuracy on held-out rows decides"
    gains = {
        f"estimated_gain_of_{each.name}": assessment.gain.value
        for each, assessment in zip(candidates, found, strict=True)
        if assessment.is_supported
    }
    fit = chosen(winner.name, winner.fit(), reason)
    return replace(fit, diagnostics={**fit.diagnostics, **gains}, held_out=winner.held_out)


def chosen(name: str, fit: Fit, reason: str) -> Fit:
    return replace(fit, diagnostics={"chosen_learner": name, "reason": reason, **fit.diagnostics})
