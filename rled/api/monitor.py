"""`rled.monitor`."""

import os
from typing import Any

from rled.api.policy import FittedPolicy, opened
from rled.api.reading import judged_log
from rled.io.sources.opening import Source
from rled.parallel import on_cores
from rled.workflow.monitoring import Monitoring, monitoring_of
from rled.workflow.targets import fitted
from rled.workflow.training import speaker


def monitor(
    policy: FittedPolicy | str | os.PathLike[str], log: Source, *, seed: int = 0, quiet: bool = False, **columns: Any
) -> Monitoring:
    """Whether a shipped policy earns what its file promises, in a `log` that it produced, and which columns drifted."""
    decider = fitted(opened(policy))
    with on_cores():
        return monitoring_of(
            decider, judged_log(log, decider, None, seed, quiet, columns, may_be_young=True), speaker(quiet)
        )
