"""What the columns of a state row and the numbers of the actions stand for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats

Label = str | bool | int | float

UNSEEN = -1.0
"""The code of a category that the schema does not list."""

MAX_INDICATORS = 32
DIGIT_BASE = 128


@dataclass(frozen=True)
class Column:
    """A number or, where `categories` is given, the position of a name in that list."""

    name: str
    categories: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Schema:
    """A state is a row of D floats, one for each column. An action is a position in `actions`.

    `finite` says that states recur, so that it makes sense to keep a table over them.
    """

    columns: tuple[Column, ...]
    actions: tuple[Label, ...]
    finite: bool = True

    @classmethod
    def numeric(cls, columns: Sequence[str], actions: Sequence[Label], finite: bool = True) -> "Schema":
        return cls(tuple(Column(name) for name in columns), tuple(actions), finite)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def inputs(self, states: Floats) -> Floats:
        """States (N, D) as inputs (N, F) for models that compare numbers, such as trees.

        A column of a few categories becomes indicators, so that their order means nothing. A column of many
        becomes the digits of its code, which keeps F small and lets binned trees tell all of them apart.
        """
        if all(column.categories is None for column in self.columns):
            return np.ascontiguousarray(states, dtype=float)
        return np.hstack([_inputs(column, states[:, [i]]) for i, column in enumerate(self.columns)], dtype=float)

    def input_columns(self) -> list[int]:
        """For each of the F inputs, the column that it comes from."""
        return [i for i, column in enumerate(self.columns) for _ in _inputs(column, np.zeros((1, 1)))[0]]


def _inputs(column: Column, values: Floats) -> Floats:
    if column.categories is None:
        return values
    count = len(column.categories)
    if count <= MAX_INDICATORS:
        return (values == np.arange(count)).astype(float)
    places = [DIGIT_BASE**power for power in range(5) if DIGIT_BASE**power < count]
    return np.where(values == UNSEEN, UNSEEN, values // np.array(places[::-1]) % DIGIT_BASE)
