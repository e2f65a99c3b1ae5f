"""Choosing among learners by cross-fitted estimates of their values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rled.algos.base import Fit, Problem, given, no_progress
from rled.arrays import Bools, Ints
from rled.nuisance.cross_fit import cross_fit
from rled.ope.evaluator import Evaluator
from rled.ope.targets import Target

_LEVEL = 0.8  # of the two-sided interval, so a challenger is ahead with a confidence of 90%

Learn = Callable[[Problem], Fit]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A learner's choices in the log, and how to get its fit on the whole of it."""

    name: str
    target: Target
    fit: Callable[[], Fit]

    @classmethod
    def cross_fitted(cls, name: str, learn: Learn, problem: Problem, evaluator: Evaluator) -> "Candidate":
        log, quiet = given(problem.transitions), replace(problem, progress=no_progress)

        def actions_from(rows: Bools) -> Ints:
            return learn(quiet.only(rows)).policy.act(log.states, log.allowed)

        actions = cross_fit(actions_from, evaluator.folds, lambda folds: problem.progress(folds, f"trying {name}"))
        target = Target.cross_fitted(actions.models, evaluator.folds, problem.schema.n_actions)
        return cls(name, target, lambda: learn(problem))

    @classmethod
    def as_fitted(cls, name: str, fit: Fit, problem: Problem) -> "Candidate":
        """Judged on the rows that trained it, which can only favour it."""
        return cls(name, Target.of(fit.policy.act, given(problem.transitions), problem.schema.n_actions), lambda: fit)


def select(evaluator: Evaluator, candidates: list[Candidate], reason: str) -> Fit:
    """The first candidate, which suits the log for this `reason`, unless the log shows another to be better."""
    safest, *challengers = found = evaluator.assess([candidate.target for candidate in candidates])
    leads = [0.0] + [
        evaluator.gain_interval(each.gain_over(safest), _LEVEL).ci_low if each.is_supported else -np.inf
        for each in challengers
    ]
    winner = int(np.argmax(leads))
    if winner:
        reason = f"on held-out episodes it did better than {candidates[0].name}, with 90% confidence"
    else:
        reason += f", and the log does not show {' or '.join(each.name for each in candidates[1:])} to be better"
    gains = {
        f"estimated_gain_of_{each.name}": evaluator.gain_interval(own.gain, _LEVEL).estimate
        for each, own in zip(candidates, found, strict=True)
        if own.is_supported
    }
    return chosen(candidates[winner].name, candidates[winner].fit(), reason, gains)


def chosen(name: str, fit: Fit, reason: str, more: dict[str, Any] | None = None) -> Fit:
    return replace(fit, diagnostics={"chosen_learner": name, "reason": reason, **(more or {}), **fit.diagnostics})
