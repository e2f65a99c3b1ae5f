"""When a table's decisions were made, and what followed them."""

from dataclasses import dataclass, field

import numpy as np

from rled.arrays import Floats
from rled.data.findings import Finding
from rled.data.follow_up import FollowUp
from rled.io.times.moments import Moments


@dataclass(frozen=True, eq=False)
class Timing:
    """The decisions' `times`, if anything depends on them, and the `end` of the records, in the table's order.

    Events give the `rewards` (N,), and perhaps further `outcomes`, by their names. With a `follow_up` there are no
    `times`, and `are_dates` says that its unit is a day. `overlaps` (N,) is how soon another decision cuts each row's
    window short, or ∞.
    """

    times: Moments | None = None
    end: float = np.inf
    rewards: Floats | None = None
    outcomes: dict[str, Floats] = field(default_factory=dict)
    follow_up: FollowUp | None = None
    are_dates: bool = False
    overlaps: Floats | None = None
    findings: list[Finding] = field(default_factory=list)

    def as_span(self, length: float) -> str:
        """For a flag: rounded down to a whole number, or to two digits."""
        decimals = 0 if length >= 10 or length == 0 else 1 - int(np.floor(np.log10(length)))
        rounded = round(np.floor(length * 10**decimals + 1e-9) / 10**decimals, decimals)
        return np.format_float_positional(rounded, trim="-") + "d" * self.are_dates
