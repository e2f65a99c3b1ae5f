"""State columns: whether each holds numbers or categories, and their cells as rows of floats."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rled.arrays import Bools, Floats
from rled.data.schema import Column
from rled.errors import RledError
from rled.io.cells.cells import MISSING_LABELS, Cells
from rled.io.cells.dates import holds_dates
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NOT_FINITE, TRUTH, NumberReader, are_numbers
from rled.io.faults import Faults
from rled.io.notes import Note
from rled.io.table import Table
from rled.io.text import quoted

_LONG_INTEGERS = (pa.int64(), pa.uint64())
_POSTGRES_BOOLEANS = {"t", "f"}
_NUMBER_AND_UNIT = re.compile(r"[-+]?[0-9][0-9.,]*\s*\D*|\D{1,3}\s[0-9][0-9.,]*")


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

    def learn(self, parts: Sequence[Cells]) -> None:
        if self.vocabulary is not None:
            self.vocabulary.extend(sum(map(Cells.counts, parts), Counter()))

    def column(self) -> Column:
        return Column(self.name, None if self.vocabulary is None else tuple(self.vocabulary.spellings))


def infer_column(name: str, source: str, parts: Sequence[Cells], exact: bool, notes: list[Note]) -> StateColumn:
    """Numbers, if at least half of the filled cells are; the rest are then faults, never categories."""
    samples = [cells.sample for cells in parts if cells.is_text or cells.array.type in _LONG_INTEGERS]
    texts = [text for sample in samples for text in sample if text.lower() not in NOT_FINITE]
    whole = {text for text in texts if text.isdecimal() and len(text) < 40}
    if len(set(map(int, whole))) > len(set(map(float, whole))):
        notes.append(Note("its numbers are too long to tell apart as such, so they are read as categories", name))
        return StateColumn.of_labels(name, exact)
    if len(set(map(int, whole))) < len(whole):
        notes.append(Note("numbers come with and without leading zeros; if they are codes, use --categorical", name))
    is_number = are_numbers(texts)
    words = {text.lower() for text in texts}
    if 2 * is_number.sum() >= len(texts) or words <= {*TRUTH, "0", "1"} or words == _POSTGRES_BOOLEANS:
        return StateColumn(name)
    if holds_dates(parts):
        raise RledError(
            f"{source}, column {quoted(name)} holds dates or times, which make no state; "
            "name it with --step if it orders the rows, else with --ignore or --categorical"
        )
    others = [text for text, is_one in zip(texts, is_number, strict=True) if not is_one]
    with_digits = [text for text in others if _NUMBER_AND_UNIT.fullmatch(text)]
    if is_number.any() or 2 * len(with_digits) > len(texts):
        example = quoted((with_digits + others)[0])
        notes.append(Note("read as categories, since most cells are not plain numbers", name, example))
    return StateColumn.of_labels(name, exact)


def read_states(table: Table, names: Sequence[str], columns: Sequence[StateColumn], numbers: NumberReader) -> Floats:
    """States (N, D), with NaN for a missing or bad number and -1 for a category that is not in its vocabulary."""
    states = np.empty((len(table), len(names)))
    for i, (name, column) in enumerate(zip(names, columns, strict=True)):
        states[:, i] = numbers.read(name) if column.vocabulary is None else column.vocabulary.encode(table[name])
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
