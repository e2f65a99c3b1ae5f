"""`rled.compare`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from rled.algos.base import Need
from rled.api.choices import Choice, Learner
from rled.api.policy import Decider
from rled.api.training import Names, Training, directions, speaker
from rled.data.records import Demonstrations
from rled.errors import RledError
from rled.evaluation.comparison import BASELINE, Comparison, compare_on
from rled.evaluation.estimates import N_DRAWS, Judge
from rled.explain.insight import Insight
from rled.io.options import names_in
from rled.io.sources.opening import Source
from rled.reporting.page import Page
from rled.streams import stream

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
    quiet: bool = False,
    **columns: Any,
) -> Comparison:
    """Fit `algos` and `clone` on the demonstrations and half of the log's episodes, and judge them on the others.

    The arguments are those of `fit`. Without demonstrations, `clone` imitates the log.
    """
    tell, features = speaker(quiet), directions(more_is_better, less_is_better)
    learners = _named([*(names_in(algos) if isinstance(algos, str) else algos), BASELINE])
    training = Training.read(
        demos, log, columns, features=features, needs_rewards=True, gamma=gamma, seed=seed, quiet=quiet
    )
    experience = training.experience
    if not experience.log:
        raise RledError("compare judges the learners on a log; pass one with --log")
    training, held_out = training.split()
    trainings, kept = dict.fromkeys(learners, training), training.experience.log
    if not experience.demonstrations:
        tell(f"note: there are no demonstrations, so {BASELINE} imitates the log")
        imitated = Demonstrations(
            states=kept.states, actions=kept.actions, episodes=kept.episodes, allowed=kept.allowed
        )
        trainings[BASELINE] = replace(training, problem=replace(training.problem, demonstrations=imitated))
    for name, learner in learners.items():
        trainings[name].check(learner)

    deciders = {}
    for name, learner in learners.items():
        tell(f"Fitting {name}")
        deciders[name] = Decider.of(trainings[name].fit(learner))
    n_draws = N_DRAWS * min(len(learners), 3)  # the gains' intervals reach further into the tails
    judge = Judge(held_out, experience.schema, training.problem.gamma, seed, training.problem.progress, n_draws)
    log_users = [name for name, learner in learners.items() if Need.TRANSITIONS in learner.algorithm.sees()]
    with threadpool_limits(1, "blas"):
        comparison = compare_on(judge, {name: decider.act for name, decider in deciders.items()}, log_users)
    comparison = replace(comparison, warnings=experience.doubts + comparison.warnings)
    for warning in comparison.warnings:
        tell(f"warning: {warning}")
    if report is not None:
        best = deciders[comparison.entries[0].algo]
        insight = Insight.of(
            best.act, experience.schema, experience.demonstrations, experience.log, stream(seed, "insight")
        )
        Page(best.about, experience.account, insight=insight, comparison=comparison).write(report)
    return comparison


def _named(choices: Sequence[Choice]) -> dict[str, Learner]:
    """Each learner once. Two that differ but share a name are numbered."""
    learners: dict[str, Learner] = {}
    for learner in map(Learner.of, reversed(choices)):
        if learner not in learners.values():
            learners[learner.name + (f" {len(learners)}" if learner.name in learners else "")] = learner
    return dict(reversed(learners.items()))
