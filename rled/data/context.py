"""Columns that estimates and learning adjust for, and that no policy reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.schema import UNSEEN, Column


@dataclass(frozen=True)
class CalendarColumn(Column):
    """Made from the times of an episode's decisions."""


@dataclass(frozen=True, eq=False)
class Context:
    """The `values` (N, C) of C `columns` before each decision, and their `next_values`, coded as states are."""

    columns: tuple[Column, ...]
    values: Floats
    next_values: Floats

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def calendar(self) -> list[str]:
        return [column.name for column in self.columns if isinstance(column, CalendarColumn)]

    def __getitem__(self, rows: Ints | Bools | slice) -> "Context":
        return Context(self.columns, self.values[rows], self.next_values[rows])

    def only(self, positions: Sequence[int]) -> "Context":
        kept = list(positions)
        return Context(tuple(self.columns[i] for i in kept), self.values[:, kept], self.next_values[:, kept])

    def blank(self, n_rows: int) -> "Context":
        """The same columns for rows that lack them."""
        gaps = np.tile([np.nan if column.categories is None else UNSEEN for column in self.columns], (n_rows, 1))
        return Context(self.columns, gaps, gaps)


def side_by_side(*contexts: Context | None) -> Context | None:
    """All the columns of some contexts of the same rows, or None if there are none."""
    parts = [context for context in contexts if context is not None and context.columns]
    if not parts:
        return None
    return Context(
        tuple(column for part in parts for column in part.columns),
        np.hstack([part.values for part in parts]),
        np.hstack([part.next_values for part in parts]),
    )


def stacked(parts: Sequence[Context]) -> Context:
    """All the rows of some contexts with the same columns."""
    values = np.concatenate([part.values for part in parts])
    return Context(parts[0].columns, values, np.concatenate([part.next_values for part in parts]))
