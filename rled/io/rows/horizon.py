"""Episodes with a last decision: which decision each row is, and the state column that says so."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.schema import Horizon
from rled.io.roles.roles import Roles
from rled.io.rows.episodes import Timeline
from rled.io.spec import COUNTED_COLUMN


@dataclass(frozen=True, eq=False)
class Clock:
    """`counter` lists the values by which these tables number their decisions, if they do so alike in each episode."""

    horizon: Horizon
    counter: Floats | None

    @classmethod
    def of(cls, length: int, roles: Roles, timeline: Timeline) -> "Clock":
        """From the table that leads: the log, if there is one."""
        if length == 1:
            horizon = Horizon(1)
        elif timeline.counter is None:
            horizon = Horizon(length, COUNTED_COLUMN)
        else:
            horizon = Horizon(length, roles.single["step"], tuple(timeline.counter[:length].tolist()))
        return cls(horizon, timeline.counter)

    def decisions(self, timeline: Timeline, positions: Ints) -> Ints:
        """Each row's decision from 0 up: by its step, so that an episode may lack its start, or else by `positions`."""
        if self.counter is None or timeline.steps is None or (self.horizon.length == 1 and timeline.counter is None):
            return positions
        return np.searchsorted(self.counter, timeline.steps)

    def stamped(self, states: Floats, names: Sequence[str], decisions: Ints) -> Floats:
        """The states, whose columns have these `names`, with the step in its own column or in a last one."""
        if self.horizon.column is None:
            return states
        if self.horizon.column not in names:
            return np.column_stack([states, self.horizon.step_of(decisions)])
        states[:, names.index(self.horizon.column)] = self.horizon.step_of(decisions)
        return states
