"""`rled.trial_size`."""

import numbers
from typing import Any

import numpy as np

from rled.api.policy import opened
from rled.api.reading import judged_log
from rled.errors import RledError
from rled.io.sources.opening import Source
from rled.ope.trial import TrialSize
from rled.parallel import on_cores
from rled.workflow.choices import check_share
from rled.workflow.sizing import trial_size_for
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
    policy = opened(policy)
    if gain is not None and not (isinstance(gain, numbers.Real) and 0 < gain < np.inf):
        raise RledError(f"--gain must be a number above 0, not {gain!r}")
    with on_cores():
        judged = judged_log(log, policy, columns.pop("gamma", None), seed, quiet, columns, asks=gain is None)
        return trial_size_for(policy, judged, gain, power, level, speaker(quiet))
