"""The policy that is judged, as its action probabilities in the log's states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from rled.arrays import Bools, Floats, Ints, greedy
from rled.data.records import Decisions
from rled.policies.kinds import Act


@dataclass(frozen=True, eq=False)
class Target:
    """π(·|s) of each row (N, A). What a row's `probabilities` lack of 1 is estimated as if the behaviour decided it.

    Under cross-fitting there is a policy for each of the rows' `folds` (N,), and `by_fold` holds each one's
    probabilities in all the rows. `may_share_noise` says that they learned from each other's rows.
    """

    probabilities: Floats
    by_fold: tuple[Floats, ...] = ()
    folds: Ints | None = None
    may_share_noise: bool = False

    @classmethod
    def of(cls, act: Act, log: Decisions, n_actions: int) -> "Target":
        return cls(act(log.states, log.allowed)[:, None] == np.arange(n_actions))

    @classmethod
    def greedy(cls, scores: Floats, log: Decisions) -> "Target":
        """The allowed action with the highest of the `scores` (N, A)."""
        return cls(greedy(scores, log.allowed)[:, None] == np.arange(scores.shape[1]))

    @classmethod
    def constant(cls, action: int, log: Decisions, n_actions: int) -> "Target":
        """Where the action is not on offer, any of those that are."""
        return cls(among(np.broadcast_to(np.arange(n_actions) == action, (len(log), n_actions)), log.allowed))

    @classmethod
    def cross_fitted(cls, actions: Sequence[Ints], folds: Ints, n_actions: int) -> "Target":
        """`actions[k]` (N,) are those of the policy that was learned without the rows of fold k, its judge."""
        own = np.array(actions)[folds, np.arange(len(folds))]
        target = cls(own[:, None] == np.arange(n_actions))
        if all(np.array_equal(each, own) for each in actions):
            return target
        return replace(target, by_fold=tuple(each[:, None] == np.arange(n_actions) for each in actions), folds=folds)

    @property
    def instability(self) -> float:
        """The share of the decisions on which two folds' policies differ."""
        pairs = combinations(self.by_fold, 2)
        return float(np.mean([(first != second).any(axis=1).mean() for first, second in pairs] or [0]))

    @property
    def deferred(self) -> Floats:
        """The share (N,) of each decision that is left to the behaviour."""
        return (1.0 - self.probabilities.sum(axis=1)).round(9)

    def parts(self) -> list[tuple["Target", Bools]]:
        """Each single policy, with the rows (N,) that judge it."""
        if self.folds is None:
            return [(self, np.ones(len(self.probabilities), dtype=bool))]
        return [(Target(each), self.folds == fold) for fold, each in enumerate(self.by_fold)]

    def within(self, is_kept: Bools) -> "Target":
        """The policy that leaves a decision to the behaviour unless its action `is_kept` (N, A)."""
        by_fold = tuple(each * is_kept for each in self.by_fold)
        return replace(self, probabilities=self.probabilities * is_kept, by_fold=by_fold)

    def take(self, rows: Ints) -> "Target":
        folds, by_fold = self.folds, self.by_fold
        if folds is not None:
            present, folds = np.unique(folds[rows], return_inverse=True)
            by_fold = tuple(by_fold[fold][rows] for fold in present)
        return replace(self, probabilities=self.probabilities[rows], by_fold=by_fold, folds=folds)

    def untried(self, is_tried: Bools) -> Floats:
        """The share (N,) of each decision that goes to actions outside the support `is_tried` (N, A)."""
        return 1 - (self.probabilities * is_tried).sum(axis=1)

    def taken(self, log: Decisions) -> Floats:
        """π(a|s) of each logged action."""
        return self.probabilities[np.arange(len(log)), log.actions].astype(float)

    def mean_of(self, q: Floats, log: Decisions) -> Floats:
        """Σ_a π(a|s)·q(s, a) (N,), with the logged action where the behaviour decides."""
        return (self.probabilities * q).sum(axis=1) + self.deferred * q[np.arange(len(log)), log.actions]


def among(probabilities: Floats, allowed: Bools | None) -> Floats:
    """The probabilities given that the action is an allowed one, and uniform ones where that has no chance."""
    if allowed is None:
        return probabilities
    masses = probabilities * allowed
    masses = np.where(masses.any(axis=1, keepdims=True), masses, allowed)
    return masses / masses.sum(axis=1, keepdims=True).clip(1e-300)
