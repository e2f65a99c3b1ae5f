"""Outcomes that take time, as rewards that any learner and estimator can use."""

from dataclasses import replace

from rled.data.findings import Finding, Severity
from rled.errors import RledError
from rled.io.experience import Experience
from rled.io.text import quoted
from rled.study.reach import Reach, in_unwatched_segments
from rled.study.unfinished import with_completed_rewards

YOUNG_LOG = "young_log"


def completed(experience: Experience, seed: int, may_be_young: bool) -> Experience:
    """The outcomes of a rare action or a segment that was not watched for long enough count as missing."""
    log, follow_up = experience.log, experience.log.follow_up
    if follow_up is None:
        return experience
    reach, findings = Reach.of(experience.schema, log), experience.findings
    is_unknown = reach.falls_short | in_unwatched_segments(experience.schema, log, follow_up)
    log = with_completed_rewards(experience.schema, log, seed, experience.open_columns)
    if reach.action is not None:
        longest = experience.source.timing.as_span(reach.time)
        message = (
            f"too few rows with the action {quoted(reach.action)} were watched for longer than {longest}, so "
            f"nothing is known of a window of {experience.spec.within}"
        )
        if not may_be_young:
            remedy = f"give --within {longest} or less, or wait" if reach.time else "wait for a longer log"
            raise RledError(f"{experience.source.table.source}: {message}; {remedy}")
        findings = [*findings, Finding(YOUNG_LOG, Severity.WITHHOLDS_VERDICT, "the log", message)]
    elif is_unknown.any() and not is_unknown.all():
        log = replace(log, recorded=~is_unknown)
        message = f"{is_unknown.sum():,} rows are of a kind that was never watched for long enough to show its outcome"
        findings = [
            *findings,
            Finding("unwatched", Severity.WARNS, "the log", message, "A shorter --within would use them"),
        ]
    return replace(experience, log=log, findings=findings)
