"""Choosing among learners by cross-fitted estimates of their values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rled.algos.base import Fit, Problem, given, no_progress
from rled.algos.guided.planners import Planner
from rled.arrays import Ints
from rled.ope.evaluator import Evaluator
from rled.ope.targets import Target
from rled.parallel import in_parallel


@dataclass(frozen=True, eq=False)
class Candidate:
    """A learner's held-out choices in the log, and how to get its fit on the whole of it.

    Its `credit`, in standard errors, is what the held-out accuracy of its model is worth beside a noisy estimate.
    """

    name: str
    target: Target
    fit: Callable[[], Fit]
    credit: float = 0.0

    @classmethod
    def cross_fitted(cls, planner: Planner, problem: Problem, folds: Ints) -> "Candidate":
        log, quiet = given(problem.transitions), replace(problem, progress=no_progress)
        planners = [replace(planner, rng=rng) for rng in planner.rng.spawn(folds.max() + 1)]

        def actions_without(fold: int) -> Ints:
            return planners[fold](quiet.only(folds != fold)).policy.act(log.states, log.allowed)

        target = Target.cross_fitted(
            in_parallel(actions_without, range(len(planners))), folds, problem.schema.n_actions
        )
        return cls(planner.name, target, lambda: planner(problem), planner.credit)


def select(evaluator: Evaluator, candidates: Sequence[Candidate]) -> Fit:
    """The one with the highest estimate, credit included. Where the log cannot judge them, credit alone decides."""
    found = evaluator.assess([candidate.target for candidate in candidates])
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
        f"estimated_gain_of_{each.name}": own.gain.value
        for each, own in zip(candidates, found, strict=True)
        if own.is_supported
    }
    fit = chosen(winner.name, winner.fit(), reason)
    return replace(fit, diagnostics={**fit.diagnostics, **gains}, promise=evaluator.promise(winner.target))


def chosen(name: str, fit: Fit, reason: str) -> Fit:
    return replace(fit, diagnostics={"chosen_learner": name, "reason": reason, **fit.diagnostics})
