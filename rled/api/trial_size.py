"""`rled.trial_size`."""

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from rled.api.policy import opened
from rled.errors import RledError
from rled.io.sources.opening import Source
from rled.ope.evaluation import evaluation_of
from rled.ope.results import LEVEL
from rled.ope.trial import TrialSize
from rled.parallel import on_cores
from rled.workflow.choices import check_share
from rled.workflow.judged_log import JudgedLog
from rled.workflow.training import speaker


def trial_size(
    policy: Any,
    log: Source,
    *,
    power: float = 0.8,
    level: float = 0.95,
    gain: float | None = None,
    seed: int = 0,
    quiet: bool = False,
    **columns: Any,
) -> TrialSize:
    """The episodes that each arm of a test against the behaviour needs, to show a `gain` or the estimated one."""
    power = check_share("--power", power)
    level = check_share("--level", level)
    tell, policy = speaker(quiet), opened(policy)
    if gain is not None and not (isinstance(gain, numbers.Real) and 0 < gain < np.inf):
        raise RledError(f"--gain must be a number above 0, not {gain!r}")
    judged = JudgedLog.read(log, [policy], columns.pop("gamma", None), seed, columns)
    tell(judged.experience.account.text())
    with on_cores():
        evaluator, target = judged.evaluator, judged.targets.of(policy)
        warnings = []
        if gain is None:
            result = evaluation_of(evaluator, target, LEVEL, known=judged.findings([policy]))
            assert result.gain is not None
            if (gain := result.gain.estimate) <= 0:
                raise RledError(
                    f"the estimated gain is {result.gain}; name the smallest gain worth showing with --gain"
                )
            tell(f"note: the estimated gain is {result.gain}; half that gain takes four times the episodes")
            warnings += result.warnings
        if not evaluator.logged.is_nearly_complete:
            warnings.append("the log's episodes stop early, so whole ones vary more and the test needs more of them")
        for warning in warnings:
            tell(f"warning: {warning}")
        return replace(TrialSize.of(evaluator, target, gain, power, level), warnings=warnings)
