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
    schema, log = experience.schema, experience.log
    if log.follow_up is None:
        return experience
    reach = Reach.of(schema, log)
    findings = [] if reach.action is None else [_on_young_log(experience, reach.action, reach.time, may_be_young)]
    is_unknown = reach.falls_short | in_unwatched_segments(schema, log, log.follow_up)
    log = with_completed_rewards(schema, log, seed, experience.open_columns)
    if reach.action is None and is_unknown.any() and not is_unknown.all():
        log = replace(log, recorded=~is_unknown)
        message = f"{is_unknown.sum():,} rows are of a kind that was never watched for long enough to show its outcome"
        findings = [Finding("unwatched", Severity.WARNS, "the log", message, "A shorter --within would use them")]
    return replace(experience, log=log, findings=experience.findings + findings)


def _on_young_log(experience: Experience, action: str, time: float, may_be_young: bool) -> Finding:
    """An `action` was watched for only that `time`. Unless the log `may_be_young`, it is refused."""
    longest = experience.source.timing.as_span(time)
    message = (
        f"too few rows with the action {quoted(action)} were watched for longer than {longest}, so nothing is known "
        f"of a window of {experience.spec.within}"
    )
    if may_be_young:
        return Finding(YOUNG_LOG, Severity.WITHHOLDS_VERDICT, "the log", message)
    remedy = f"give --within {longest} or less, or wait" if time else "wait for a longer log"
    raise RledError(f"{experience.source.table.source}: {message}; {remedy}")
