"""From the states that a user has to those that a learner was given."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Records, Transitions
from rled.data.schema import Column, Schema
from rled.policies.kinds import MixedPolicy, Policy


@dataclass(frozen=True, eq=False)
class Coding:
    """A missing number becomes its column's entry in `fills` (D,), and the columns `flagged` add an indicator of that.

    The category c of the column `grouped[i]` becomes `groups[i][c]`; the last entry there is for unseen ones. A state
    of no columns becomes a single 0.
    """

    fills: Floats
    flagged: Ints
    grouped: tuple[int, ...] = ()
    groups: tuple[Ints, ...] = ()

    def __call__(self, states: Floats) -> Floats:
        if not len(self.fills):
            return np.zeros((len(states), 1))
        is_missing = np.isnan(states)
        if not (is_missing.any() or len(self.flagged) or self.grouped):
            return states
        coded = np.hstack([np.where(is_missing, self.fills, states), is_missing[:, self.flagged]])
        for position, groups in zip(self.grouped, self.groups, strict=True):
            coded[:, position] = groups[coded[:, position].clip(-1, len(groups) - 1).astype(int)]
        return coded

    def schema(self, schema: Schema) -> Schema:
        columns = [*schema.columns, *(Column(f"{schema.names[position]} is missing") for position in self.flagged)]
        for position, groups in zip(self.grouped, self.groups, strict=True):
            columns[position] = Column(columns[position].name, tuple(f"group {i}" for i in range(groups.max() + 1)))
        return replace(schema, columns=tuple(columns) or (Column("constant"),))

    def records(self, records: Records) -> Records:
        names = ("states", "next_states") if isinstance(records, Transitions) else ("states",)
        coded: dict[str, Any] = {name: self(getattr(records, name)) for name in names}
        return records if all(coded[name] is getattr(records, name) for name in names) else replace(records, **coded)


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
