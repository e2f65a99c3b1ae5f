"""`rled.compare`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rled.algos.base import Need, Problem
from rled.errors import RledError
from rled.io.options import names_in
from rled.io.outputs import check_outputs
from rled.io.sources.opening import Source
from rled.ope.comparison import BASELINE, Comparison, compare_on
from rled.parallel import on_cores
from rled.policies.kinds import Policy
from rled.reporting.page import Page
from rled.workflow.choices import Choice, Learner
from rled.workflow.holdout import Holdout, latest_share
from rled.workflow.report import insight_into
from rled.workflow.training import Names, Training, directions, speaker

USUAL_LEARNERS = ("guided", "residual2", "lspi")


def compare(
    demos: Source = None,
    log: Source = None,
    *,
    algos: str | Sequence[Choice] = USUAL_LEARNERS,
    gamma: float | None = None,
    seed: int = 0,
    more_is_better: Names = (),
    less_is_better: Names = (),
    report: str | os.PathLike[str] | None = None,
    holdout: str | None = None,
    jobs: int | None = None,
    quiet: bool = False,
    **columns: Any,
) -> Comparison:
    """Fit `algos` and `clone` on the tables, and judge each on episodes of the log that it was fitted without.

    The arguments are those of `fit`. Without demonstrations, `clone` imitates the log.
    """
    with on_cores(jobs):
        tell, features = speaker(quiet), directions(more_is_better, less_is_better)
        check_outputs([report], [demos, log])
        latest = latest_share(holdout)
        learners = _named([*(names_in(algos) if isinstance(algos, str) else algos), BASELINE])
        training = Training.read(
            demos, log, columns, features=features, needs_rewards=True, gamma=gamma, seed=seed, quiet=quiet
        )
        experience = training.experience
        if not experience.log:
            raise RledError("compare judges the learners on a log; pass one with --log")
        holding = Holdout.of(training, latest)
        if not experience.demonstrations:
            tell(f"note: there are no demonstrations, so {BASELINE} imitates the log")

        def given_to(name: str, problem: Problem) -> Problem:
            if name != BASELINE or experience.demonstrations:
                return problem
            return replace(problem, demonstrations=problem.tables()[1].as_demonstrations())

        def learn(name: str, problem: Problem) -> Policy:
            return training.learn(learners[name], given_to(name, problem)).policy

        trainings = {name: replace(training, problem=given_to(name, training.problem)) for name in learners}
        for name, learner in learners.items():
            trainings[name].check(learner)
        targets = {}
        for name in learners:
            tell(f"Fitting {name}")
            targets[name] = holding.target(partial(learn, name))[0]
        tell(f"note: {holding.description}")
        log_users = [name for name, learner in learners.items() if Need.TRANSITIONS in learner.algorithm.sees()]
        with on_cores():
            comparison = compare_on(holding.evaluator, targets, log_users, training.findings)
        comparison = comparison.as_cost() if training.options.minimise else comparison
        for warning in comparison.warnings:
            tell(f"warning: {warning}")
        if report is not None:
            winner = comparison.entries[0].algo
            best = trainings[winner].fit(learners[winner])
            insight = insight_into(best, trainings[winner])
            Page(
                best.about.algo,
                best.about,
                experience.account,
                insight=insight,
                comparison=comparison,
                leaks=training.leaks,
            ).write(report)
        return comparison


def _named(choices: Sequence[Choice]) -> dict[str, Learner]:
    """Each learner once. Two that differ but share a name are numbered."""
    learners: dict[str, Learner] = {}
    for learner in map(Learner.of, reversed(choices)):
        if learner not in learners.values():
            learners[learner.name + (f" {len(learners)}" if learner.name in learners else "")] = learner
    return dict(reversed(learners.items()))
