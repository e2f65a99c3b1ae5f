"""State columns, and their cells as rows of floats."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rled.arrays import Bools, Floats, row_blocks
from rled.data.schema import Column
from rled.io.cells.cells import MISSING_LABELS, Cells
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NumberReader
from rled.io.faults import Faults
from rled.io.spec import Spec
from rled.io.table import Table

_COLUMNS_AT_ONCE = 4  # one at a time would pass over all the rows for each


class StateColumn:
    """One part of the state, over all the tables. It holds categories if it has a `vocabulary`."""

    def __init__(self, name: str, vocabulary: Vocabulary | None = None) -> None:
        self.name, self.vocabulary = name, vocabulary

    @classmethod
    def known(cls, column: Column, exact: bool) -> "StateColumn":
        return cls(column.name, None if column.categories is None else Vocabulary(column.categories, exact, True))

    @classmethod
    def of_labels(cls, name: str, exact: bool) -> "StateColumn":
        return cls(name, Vocabulary(exact=exact, with_missing=True))

    @classmethod
    def typed_by(cls, spec: Spec, name: str) -> "StateColumn":
        return cls.of_labels(name, spec.exact_labels) if spec.lists("categorical", name) else cls(name)

    def learn(self, parts: Sequence[Cells]) -> None:
        if self.vocabulary is not None:
            self.vocabulary.extend(sum(map(Cells.counts, parts), Counter()))

    def column(self) -> Column:
        return Column(self.name, None if self.vocabulary is None else tuple(self.vocabulary.spellings))


def read_states(table: Table, names: Sequence[str], columns: Sequence[StateColumn], numbers: NumberReader) -> Floats:
    """States (N, D), with NaN for a missing or bad number and -1 for a category that is not in its vocabulary."""
    states = np.empty((len(table), len(names)))
    for first in range(0, len(names), _COLUMNS_AT_ONCE):
        some = slice(first, first + _COLUMNS_AT_ONCE)
        values = [
            numbers.read(name) if column.vocabulary is None else column.vocabulary.encode(table[name])
            for name, column in zip(names[some], columns[some], strict=True)
        ]
        for rows in row_blocks(len(table)):
            np.stack([each[rows] for each in values], axis=1, out=states[rows, some])
    return states


def add_state_faults(
    faults: Faults, table: Table, names: Sequence[str], states: Floats, matters: Bools, hint: str = ""
) -> Bools:
    """A cell that is neither a number nor missing is a fault. Returns the rows that have one."""
    is_faulty = np.zeros(len(states), dtype=bool)
    for name, is_nan in zip(names, np.isnan(states).T, strict=True):
        is_bad = is_nan & matters
        if is_bad.any():
            is_bad[is_bad] = ~table[name][is_bad].missing()
        faults.add(is_bad, name, f"is not a finite number{hint}")
        is_faulty |= is_bad
    return is_faulty


def gives_no_state(table: Table, names: Sequence[str]) -> Bools:
    """The rows in which all of these columns are missing."""
    is_absent = np.ones(len(table), dtype=bool)
    for name in names:
        if is_absent.any():
            is_absent &= table[name].missing(MISSING_LABELS)
    return is_absent
