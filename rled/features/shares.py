"""How often a group took each action. Over several decisions, that stands in for what the group's rows share."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Ints
from rled.data.context import Context
from rled.data.records import Transitions
from rled.data.schema import Column, Schema


@dataclass(frozen=True, eq=False)
class Shares:
    """The share of some actions in each row's group, as `context`, and the groups' `sizes` (N,).

    Given its group's shares, an action is independent of whatever else the group's rows share (Mundlak, 1978;
    Arkhangelsky and Imbens, 2024).
    """

    context: Context
    sizes: Ints

    @classmethod
    def of(cls, schema: Schema, log: Transitions, actions: Ints, name: str, groups: Ints, counted: Ints) -> "Shares":
        """`counted` (N,) is the row whose action counts for each row."""
        rows = np.unique(counted)
        is_taken = 1.0 * (log.actions[:, None] == actions)
        counts = np.zeros((groups.max() + 1, len(actions)))
        np.add.at(counts, groups[rows], is_taken[rows])
        sizes = np.bincount(groups[rows], minlength=len(counts))[groups].clip(1)
        shares = counts[groups] / sizes[:, None]
        columns = tuple(Column(f"the share of {schema.actions[action]} by {name}") for action in actions)
        following = np.arange(len(log)) + log.continues()
        return cls(Context(columns, shares, shares[following]), sizes)
