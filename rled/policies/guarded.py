"""Scores that keep a policy away from actions which its log never tried in similar states."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats
from rled.policies.rules import Rules
from rled.policies.scorers import Scorer, SummedScores


@dataclass(frozen=True, eq=False)
class Guarded:
    """Each of the `guards` takes a penalty off one action's score, in the states where that action is untried."""

    scorer: Scorer
    guards: tuple[Rules, ...]

    @property
    def summed(self) -> Scorer:
        return SummedScores((self.scorer, *self.guards), np.ones(1 + len(self.guards)))

    def __call__(self, states: Floats) -> Floats:
        return self.summed(states)
