"""What stands in for a missing value, and which of a column's many categories are treated alike."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from rled.arrays import Floats, Ints, unrevealing_quantiles
from rled.data.index import hash_rows
from rled.data.records import Demonstrations, Records, Transitions
from rled.data.sampling import sample_rows
from rled.data.schema import MAX_INDICATORS, UNSEEN, Column, Schema
from rled.features.categories import group_categories

Item = TypeVar("Item")

_MOST_ROWS = 20_000
_ROWS_TO_KNOW_A_PAIR = 30


@dataclass(frozen=True, eq=False)
class Coding:
    """A missing number becomes its column's entry in `fills` (D,), and the columns `flagged` add an indicator of that.

    The category c of the column `grouped[i]` becomes `groups[i][c]`; the last entry there is for unseen ones. A state
    of no columns becomes a single 0. If `places` are given, a state holds only the columns with these numbers.
    """

    fills: Floats
    flagged: Ints
    grouped: tuple[int, ...] = ()
    groups: tuple[Ints, ...] = ()
    places: Ints | None = None

    @classmethod
    def identity(cls, width: int) -> "Coding":
        return cls(np.full(width, np.nan), np.zeros(0, dtype=int))

    def __call__(self, states: Floats) -> Floats:
        if not len(self.fills):
            return np.zeros((len(states), 1))
        if self.places is not None:
            given, states = states, np.zeros((len(states), len(self.fills)))
            states[:, self.places] = given
        is_missing = np.isnan(states)
        if not (is_missing.any() or len(self.flagged) or self.grouped):
            return states
        coded = np.hstack([np.where(is_missing, self.fills, states), is_missing[:, self.flagged]])
        for position, groups in zip(self.grouped, self.groups, strict=True):
            coded[:, position] = groups[coded[:, position].clip(-1, len(groups) - 1).astype(int)]
        return coded

    @property
    def has_learned_groups(self) -> bool:
        """Whether the rewards have sorted some column's categories into several groups."""
        return any(groups.any() for groups in self.groups)

    def spread(self, items: list[Item], filler: Item) -> list[Item]:
        """One of the `items` of a state's columns in each of its `places`, and the `filler` elsewhere."""
        if self.places is None:
            return items
        by_place = dict(zip(self.places.tolist(), items, strict=True))
        return [by_place.get(place, filler) for place in range(len(self.fills))]

    def schema(self, schema: Schema) -> Schema:
        columns = [*schema.columns, *(Column(f"{schema.names[position]} is missing") for position in self.flagged)]
        for position, groups in zip(self.grouped, self.groups, strict=True):
            columns[position] = Column(columns[position].name, tuple(f"group {i}" for i in range(groups.max() + 1)))
        return replace(schema, columns=tuple(columns) or (Column("constant"),))

    def records(self, records: Records) -> Records:
        names = ("states", "next_states") if isinstance(records, Transitions) else ("states",)
        coded: dict[str, Any] = {name: self(getattr(records, name)) for name in names}
        return records if all(coded[name] is getattr(records, name) for name in names) else replace(records, **coded)


def fit_coding(
    schema: Schema, demonstrations: Demonstrations, log: Transitions, *, fill: bool = True, group: bool = True
) -> Coding:
    """With `fill`, gaps get their column's median. With `group`, many categories become a few groups."""
    fills, flagged = np.full(len(schema.columns), np.nan), np.zeros(len(schema.columns), dtype=bool)
    if fill:
        for states in (demonstrations.states, log.states):
            flagged |= np.isnan(states).any(axis=0)
        flagged |= np.isnan(log.next_states).any(axis=0, where=~log.terminated[:, None])
        sample = np.concatenate([rows.states[sample_rows(len(rows), _MOST_ROWS)] for rows in (demonstrations, log)])
        fills = np.where([column.categories is None for column in schema.columns], _medians(sample), UNSEEN)
    groups = {
        position: group_categories(position, len(column.categories), demonstrations, log, schema.n_actions)
        for position, column in enumerate(schema.columns)
        if group
        and column.categories
        and len(column.categories) > MAX_INDICATORS
        and not _names_states(schema, log, position)
    }
    return Coding(fills, np.flatnonzero(flagged), tuple(groups), tuple(groups.values()))


def _medians(states: Floats) -> Floats:
    """Of two middle values the lower, so that a finite state stays on its grid. An empty column gets 0."""
    known = [values[~np.isnan(values)] for values in states.T]
    return np.array([unrevealing_quantiles(each, [0.5], "lower")[0] if len(each) else 0.0 for each in known])


def _names_states(schema: Schema, log: Transitions, position: int) -> bool:
    """Whether a table over states needs the column whole: it moves with the state, or each state is well known."""
    if not schema.finite:
        return False
    moves = (log.states[:, position] != log.next_states[:, position]) & ~log.terminated
    return moves.any() or len(log) >= _ROWS_TO_KNOW_A_PAIR * schema.n_actions * len(np.unique(hash_rows(log.states)))
