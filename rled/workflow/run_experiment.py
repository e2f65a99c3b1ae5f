"""Running the pipeline: from plans to the two tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from rled.errors import RledError
from rled.experiment.composing import Application, Composer
from rled.experiment.hydra_jobs import HydraJobs
from rled.experiment.plan import Plan, plans_of
from rled.experiment.runner import Failure, execute
from rled.experiment.summary import select
from rled.reporting.final_stage import write_report

_MAX_FAILURES_SHOWN = 20
_MAX_TRACEBACKS_SHOWN = 3


class FailedFits(RledError):
    """Some fits raised an error. The others are stored."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """The `scores` and the `summary` of the settings that were asked for, and the `files` in each folder."""

    scores: pd.DataFrame
    summary: pd.DataFrame
    files: dict[str, list[str]]
    failures: list[Failure]

    def failure_lines(self) -> list[str]:
        tracebacks = [*dict.fromkeys(failure.traceback for failure in self.failures if failure.traceback)]
        failed = [f"failed: {failure}" for failure in self.failures[:_MAX_FAILURES_SHOWN]]
        return tracebacks[:_MAX_TRACEBACKS_SHOWN] + failed

    def check(self, details: Sequence[str] = ()) -> None:
        if self.failures:
            headline = f"{len(self.failures):,} of the fits failed; all other results are stored"
            raise FailedFits("\n".join([headline, *details]))


def run_experiment(
    overrides: Sequence[str] = (), *, config_dirs: Sequence[str] = (), config_name: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What `rled run -m` does with these overrides. Returns their rows of scores.csv and of summary.csv."""
    arguments = [overrides] if isinstance(overrides, str) else list(overrides)
    application, arguments = Application.of(
        [each for each in arguments if each not in ("-m", "--multirun")], config_dirs, config_name
    )
    composer = Composer(application)
    if jobs := HydraJobs.wanted(application, composer, arguments, multirun=True):
        arguments = jobs.without_hydra()
    outcome = run_plans(plans_of(composer, arguments, multirun=True))
    outcome.check(outcome.failure_lines())
    return outcome.scores, outcome.summary


def run_plans(plans: Sequence[Plan]) -> Outcome:
    failures = [failure for plan in plans for failure in execute(plan)]
    scores, summaries, files = [], [], {}
    for out in dict.fromkeys(plan.out for plan in plans):
        labels = {request.label for plan in plans if plan.out == out for request in plan.requests}
        report = write_report(out)
        scores.append(select(report.scores, labels))
        summaries.append(select(report.summary, labels))
        files[out] = report.files
    return Outcome(pd.concat(scores, ignore_index=True), pd.concat(summaries, ignore_index=True), files, failures)
