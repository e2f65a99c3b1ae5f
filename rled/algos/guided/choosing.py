"""From a log and its incumbents to one policy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from rled.algos.base import Fit, Problem, given
from rled.algos.effects.effects import Effects, as_fit, clone_of
from rled.algos.effects.stacking import Member
from rled.algos.fitted_q.fitted_q import FittedQ
from rled.algos.guided.contest import Candidate, chosen, winner_of
from rled.algos.guided.counting import planned_from_counts, recurring_columns
from rled.algos.guided.guarding import guarded
from rled.algos.guided.history_note import history_notes
from rled.algos.guided.incumbents import (
    CLONE,
    DESCRIPTIONS,
    RULE,
    anchored,
    clone_without_log,
    counts_apply,
    rule_of,
)
from rled.algos.guided.simulating import winner_in_simulation
from rled.arrays import greedy
from rled.data.records import Demonstrations
from rled.nuisance.expert import held_out_clone
from rled.parallel import both
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import Scorer
from rled.study.confounding import Confounding
from rled.study.held_out import HeldOut
from rled.study.study import Study

_MOST_STRAYING = 0.25  # of the decisions, beyond the incumbent's


@dataclass(frozen=True, eq=False)
class _Field:
    """The candidates. The first of the `learned` leaves the `incumbent` only in states where that clearly pays.

    `model_error` is that of its Q, in units of the usual spread between a state's actions.
    """

    incumbent: Candidate
    learned: dict[str, Fit]
    model_error: float = 0.0
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Choosing:
    """The `problem` has the rows of the `confounding`'s study, and `whole` gives it with all of the log's."""

    problem: Problem
    whole: Callable[[], Problem]
    confounding: Confounding
    extrapolate: bool
    rng: np.random.Generator

    def fit(self) -> Fit:
        if fixed := self.confounding.propensity.fixed_levers:
            return self._without_evidence(fixed[0])
        is_counted = counts_apply(self.problem) and not self._study.is_one_decision
        field = self._by_counts() if is_counted else self._by_regression()
        incumbent = field.incumbent
        holder, *others = Candidate.judged(
            self._study, {name: self._guarded(fit) for name, fit in field.learned.items()}
        )
        reason = f"it leaves {DESCRIPTIONS[incumbent.name]} only where that clearly pays, and no rival beats it"
        challengers = [incumbent, *others]
        if holder.assessment.strays > incumbent.assessment.strays + _MOST_STRAYING:
            reason = f"{holder.name} would lead out of the log's states"
            holder, challengers = incumbent, others
        winner = winner_of(holder, challengers)
        if winner is not holder:
            reason = f"it clearly beats {holder.name} on held-out rows"
        name, fit = winner.name, winner.fit
        if field.model_error and (simulated := self._in_simulation(winner, others)):
            name, fit = simulated
            reason = f"it clearly beats {winner.name} in a simulator that was learned from other rows"
        leads = {f"lead_of_{each.name}": each.lead_over(holder) for each in challengers}
        departures = self._departures(fit, incumbent)
        diagnostics = {"incumbent": incumbent.name, "departures": departures, **leads, "model_error": field.model_error}
        diagnostics = {**diagnostics, **next(iter(field.learned.values())).diagnostics, **fit.diagnostics}
        warnings = [*fit.warnings, *field.warnings]
        if winner is incumbent or (field.model_error > 1 and fit is holder.fit):
            warnings.append(
                f"the log does not show how to do clearly better than {DESCRIPTIONS[incumbent.name]}, so the policy "
                f"keeps to that in {1 - departures:.0%} of the log's decisions"
            )
        return chosen(name, replace(fit, diagnostics=diagnostics, warnings=tuple(warnings)), reason)

    @cached_property
    def _study(self) -> Study:
        return self.confounding.study

    def _by_regression(self) -> _Field:
        problem, study, propensity = self.problem, self._study, self.confounding.propensity
        fit_teacher = partial(clone_of, problem, study, self.rng)
        learners, model_error = [], 0.0
        notes: tuple[str, ...] = ()
        if study.is_one_decision:
            clone = fit_teacher()
        else:
            weighted = replace(problem, transitions=self.confounding.weighted_log)
            iterate = partial(FittedQ().iterate, weighted, study.folds, self.rng.spawn(1)[0])
            q, (clone, notes) = both(iterate, lambda: (fit_teacher(), history_notes(problem, study)))
            # Up to the size of the noise, the R-loss allows for it already.
            learners, model_error = [Member("fitted_q", q.scorer, q.held_out)], max(q.doubt - 1, 0.0)
        rule = rule_of(problem, propensity, model_error > 0, self.rng)
        incumbent = self._incumbent(clone, rule)
        advantages = Effects().improve(problem, study, propensity, learners, clone, model_error)
        cautious = anchored(advantages.taught, clone if clone and incumbent.name == CLONE else rule, model_error)
        name = "blend" if learners else "effects"
        learned = {name: as_fit(cautious, study, advantages.diagnostics, in_reward_units=model_error <= 1)}
        if cautious is not advantages.alone:
            learned[f"{name}_alone"] = as_fit(advantages.alone, study, {}, in_reward_units=True)
        if columns := recurring_columns(problem, study):
            learned["count_planner"] = planned_from_counts(problem, problem, study, columns, self.rng)
        return _Field(incumbent, learned, model_error, notes)

    def _by_counts(self) -> _Field:
        problem, study, clone = self.problem, self._study, None
        demonstrations, log = problem.tables()
        if demonstrations:

            def learn(some: Demonstrations) -> Scorer:
                return clone_without_log(replace(problem, demonstrations=some, transitions=None), self.rng)

            scorer = learn(demonstrations)
            clone = Member(
                CLONE, scorer, held_out_clone(problem.schema, scorer, learn, demonstrations, log, study.folds)
            )
        incumbent = self._incumbent(clone, rule_of(problem, self.confounding.propensity, False, self.rng))
        plan = planned_from_counts(self.whole(), problem, study, range(len(problem.schema.columns)), self.rng)
        return _Field(incumbent, {"count_planner": plan}, warnings=history_notes(problem, study))

    def _incumbent(self, clone: Member | None, rule: Member) -> Candidate:
        """The teacher's clone, unless there is none or the log's own rule beats it."""
        scores = {CLONE: clone, RULE: rule}
        fits = {name: as_fit(each, self._study, {}, in_reward_units=False) for name, each in scores.items() if each}
        first, *others = Candidate.judged(self._study, fits)
        return winner_of(first, others)

    def _in_simulation(self, holder: Candidate, rivals: list[Candidate]) -> tuple[str, Fit] | None:
        """What beats the `holder` there, unless the holder beats it on the log's own rows."""
        weighted = replace(self.problem, transitions=self.confounding.weighted_log)
        found = winner_in_simulation(weighted, {each.name: each.fit for each in [holder, *rivals]}, self.rng)
        if found is None:
            return None
        name, fit = found
        fit = fit if fit.held_out else self._guarded(fit)
        choices = fit.held_out or HeldOut.greedy(self._study, fit.policy.scores(given(self.problem.transitions).states))
        (challenger,) = Candidate.judged(self._study, {name: replace(fit, held_out=choices)})
        return None if holder.beats(challenger) else (name, fit)

    def _guarded(self, fit: Fit) -> Fit:
        return fit if self.extrapolate else guarded(self.problem, self.confounding.support, fit)

    def _departures(self, fit: Fit, incumbent: Candidate) -> float:
        """The share of the log's decisions in which the policy does not act as the incumbent would."""
        log = given(self.problem.transitions)
        scores = fit.held_out.scores if fit.held_out else fit.policy.scores(log.states)
        return float((greedy(scores, log.allowed) != greedy(given(incumbent.fit.held_out).scores, log.allowed)).mean())

    def _without_evidence(self, lever: str) -> Fit:
        clone = clone_of(self.problem, self._study, self.rng)
        name, scorer = (CLONE, clone.scorer) if clone else (RULE, self.confounding.propensity.scorer)
        whose = "the expert" if clone else "that rule"
        warning = (
            f"{lever!r} follows a fixed rule in the log, which so shows no other amounts; the policy copies {whose}"
        )
        return chosen(name, Fit(GreedyPolicy(scorer, None), warnings=(warning,)), "the log's amounts never vary")
