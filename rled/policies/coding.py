"""From the states that a user has to those that a learner was given."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.features.coding import Coding
from rled.policies.guarded import Guarded
from rled.policies.kinds import GreedyPolicy, MixedPolicy, Policy
from rled.policies.scorers import ColumnScores


@dataclass(frozen=True, eq=False)
class CodedPolicy:
    coding: Coding
    policy: Policy

    def scores(self, states: Floats) -> Floats:
        return self.policy.scores(self.coding(states))

    def probabilities(self, states: Floats, allowed: Bools | None = None) -> Floats:
        coded = self.coding(states)  # a plugin's own policy need not know of allowed actions
        return self.policy.probabilities(coded) if allowed is None else self.policy.probabilities(coded, allowed)

    def act(self, states: Floats, allowed: Bools | None = None) -> Ints:
        return self.policy.act(self.coding(states), allowed)


def behind(coding: Coding, policy: Policy) -> Policy:
    """A policy on coded states, as one on the user's."""
    if isinstance(policy, MixedPolicy):
        components = tuple(CodedPolicy(coding, component) for component in policy.components)
        return MixedPolicy(components, policy.weights, CodedPolicy(coding, policy.stationary))
    return CodedPolicy(coding, policy)


def takes_missing(policy: Policy) -> bool:
    """Policy files of format 1 hold nothing to fill a gap with."""
    return isinstance(policy.stationary if isinstance(policy, MixedPolicy) else policy, CodedPolicy)


def barred_favourites(policy: Policy, states: Floats, scores: Floats) -> Iterator[tuple[Bools, int]]:
    """The rows (N,) in which an action would score best but for a guard, with each such action.

    The policy's `scores` (N, A) are -inf where an action is not on offer.
    """
    if not (isinstance(policy, CodedPolicy) and isinstance(policy.policy, GreedyPolicy)):
        return
    scorer, coded = policy.policy.scorer, policy.coding(states)
    while isinstance(scorer, ColumnScores):
        coded = coded[:, scorer.columns]
        scorer = scorer.scorer
    if isinstance(scorer, Guarded):
        kept = scores.argmax(axis=1)
        penalties = sum(guard(coded) for guard in scorer.guards)
        free = (scores - penalties).argmax(axis=1)
        for action in np.unique(free[free != kept]).tolist():
            yield (free == action) & (kept != action), action
