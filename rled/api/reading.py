"""What the functions that judge a policy on a log share."""

from typing import Any

from rled.io.sources.opening import Source
from rled.settings import check_whole
from rled.workflow.judged_log import JudgedLog
from rled.workflow.training import speaker


def judged_log(
    log: Source,
    policy: Any,
    gamma: float | None,
    seed: int,
    quiet: bool,
    columns: dict[str, Any],
    asks: bool = False,
    may_be_young: bool = False,
) -> JudgedLog:
    """Unless `quiet`, what was read goes to standard error."""
    judged = JudgedLog.read(
        log, [policy], gamma, check_whole("seed", seed, 0), columns, asks=asks, may_be_young=may_be_young
    )
    speaker(quiet)(judged.experience.account.text())
    return judged
