"""The policy that is judged, as its action probabilities in the log's states."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Decisions
from rled.policies.kinds import Act


@dataclass(frozen=True, eq=False)
class Target:
    """π(·|s) of each row (N, A). Under cross-fitting, `instability` is the share of decisions that vary by fold.

    `may_share_noise` says that the folds' policies learned from each other's rows, so they may agree by chance.
    What a row's chances lack of 1 goes to actions that the log does not know at all.
    """

    chances: Floats
    instability: float = 0.0
    may_share_noise: bool = False

    @classmethod
    def of(cls, act: Act, log: Decisions, n_actions: int) -> "Target":
        return cls(act(log.states, log.allowed)[:, None] == np.arange(n_actions))

    @classmethod
    def constant(cls, action: int, log: Decisions, n_actions: int) -> "Target":
        """Where the action is not on offer, any of those that are."""
        return cls(among(np.broadcast_to(np.arange(n_actions) == action, (len(log), n_actions)), log.allowed))

    @classmethod
    def cross_fitted(cls, actions: Sequence[Ints], folds: Ints, n_actions: int) -> "Target":
        """`actions[k]` (N,) are those of the policy that was learned without the rows of fold k, and judged on them."""
        instability = np.mean([(first != second).mean() for first, second in combinations(actions, 2)] or [0])
        return cls(np.array(actions)[folds, np.arange(len(folds)), None] == np.arange(n_actions), float(instability))

    def taken(self, log: Decisions) -> Floats:
        """π(a|s) of each logged action."""
        return self.chances[np.arange(len(log)), log.actions].astype(float)


def among(probabilities: Floats, allowed: Bools | None) -> Floats:
    """The probabilities given that the action is an allowed one, and uniform ones where that has no chance."""
    if allowed is None:
        return probabilities
    masses = probabilities * allowed
    masses = np.where(masses.any(axis=1, keepdims=True), masses, allowed)
    return masses / masses.sum(axis=1, keepdims=True).clip(1e-300)
