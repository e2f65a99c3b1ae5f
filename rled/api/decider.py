"""A fitted policy on coded states."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Decisions
from rled.policies.coding import CodedPolicy
from rled.policies.file import About
from rled.policies.kinds import GreedyPolicy, Policy, best_actions, in_batches

if TYPE_CHECKING:
    from rled.api.policy import FittedPolicy


@dataclass(frozen=True, eq=False)
class Decider:
    """It takes states in batches."""

    policy: Policy
    about: About

    @classmethod
    def of(cls, fitted: "FittedPolicy") -> "Decider":
        return cls(fitted._policy, fitted._about)

    def among_its_columns(self, records: Decisions) -> Decisions:
        """The decisions of the tables that it was just fitted on."""
        decisions = records.as_demonstrations()
        return replace(decisions, states=decisions.states[:, list(self.about.placed.positions)])

    def act(self, states: Floats, allowed: Bools | None = None, scores: Floats | None = None) -> Ints:
        """Its `scores` in these states, if they are known, may spare the work."""
        if not len(states):
            return np.empty(0, dtype=np.int64)
        inner = self.policy.policy if isinstance(self.policy, CodedPolicy) else None
        if scores is not None and isinstance(inner, GreedyPolicy) and inner.tie_seed is None:
            return best_actions(scores, states, allowed, None)
        return in_batches(self.policy.act, self.about.schema, states, allowed)

    def scores(self, states: Floats) -> Floats:
        if not len(states):
            return np.empty((0, self.about.schema.n_actions))
        return in_batches(self.policy.scores, self.about.schema, states).astype(float, copy=False)
