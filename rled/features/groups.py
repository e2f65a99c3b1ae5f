"""Rows that share a unit, a day or a code may share a cause that no column shows, and that no smooth model finds."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints, total_by
from rled.data.context import Context
from rled.data.records import Transitions
from rled.data.schema import Column, Schema

FEWEST_GROUPS = 20


def groups_in(values: Floats) -> Ints | None:
    """Each row's number (N,) among the `values`, if there are many and they recur."""
    levels, groups = np.unique(values, return_inverse=True)
    return groups if FEWEST_GROUPS <= len(levels) <= len(values) / 2 else None


def shared_cause_score(groups: Ints, units: Ints, surprises: Floats, residuals: Floats) -> float:
    """In standard errors, how well a unit's `surprises` (N, K) foretell the `residuals` (N,) of others in its group.

    With s and e a unit's sums within a group, Σ_{i≠j} s_i·e_j has the mean 0 unless the groups confound the actions.
    """
    n_units = units.max() + 1
    cells, cell_of_row = np.unique(groups * n_units + units, return_inverse=True)

    def by_cell(values: Floats) -> Floats:
        return total_by(cell_of_row, (values - values.mean()) / (values.std() or 1))

    def over_pairs(first: Floats, second: Floats) -> float:
        return float(total_by(cells // n_units, first) @ total_by(cells // n_units, second) - first @ second)

    e = by_cell(residuals)
    return max(
        abs(over_pairs(s, e)) / np.sqrt(max(over_pairs(s**2, e**2) + over_pairs(s * e, s * e), 1e-9))
        for s in map(by_cell, surprises.T)
    )


@dataclass(frozen=True, eq=False)
class Shares:
    """The share of some actions in each row's group, as `context`, and the groups' `sizes` (N,).

    Given its group's shares, an action is independent of whatever else the group's rows share (Mundlak, 1978;
    Arkhangelsky and Imbens, 2024). The shares `of_others` (N, K) leave out the row's own decision.
    """

    context: Context
    of_others: Floats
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
        of_others = (counts[groups] - is_taken[counted] + is_taken[rows].mean(axis=0)) / sizes[:, None]
        columns = tuple(Column(f"the share of {schema.actions[action]} by {name}") for action in actions)
        following = np.arange(len(log)) + log.continues()
        return cls(Context(columns, shares, shares[following]), of_others, sizes)


def keeps_to_one_action(groups: Ints, actions: Ints) -> bool:
    """Whether nearly all the `groups` (N,) of several rows took one action, though the log as a whole did not."""
    counts = np.bincount(groups * (actions.max() + 1) + actions).astype(float)
    sizes, totals = np.bincount(groups), np.bincount(actions)
    differing_within = 1 - (counts @ (counts - 1)) / max(sizes @ (sizes - 1), 1)
    differing_overall = 1 - (totals @ totals) / len(actions) ** 2
    return bool(differing_within < 0.1 * differing_overall)
