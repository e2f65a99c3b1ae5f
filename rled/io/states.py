"""State columns: whether each holds numbers or categories, and their cells as rows of floats."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rled.arrays import Bools, Floats
from rled.data.sampling import sample_rows
from rled.data.schema import Column
from rled.errors import RledError
from rled.io.cells.dates import is_date
from rled.io.cells.labels import Vocabulary, count_labels
from rled.io.cells.missing import MISSING_LABELS, is_missing
from rled.io.cells.numbers import NOT_FINITE, TRUTH, NumberReader, is_number
from rled.io.faults import Faults
from rled.io.table import TEXT, Cells, Table, quoted

_SAMPLE_CELLS = 2000
_CLOCK_TIME = re.compile(r"[0-2]?[0-9](:[0-5][0-9]){1,2}(\.[0-9]+)?( ?[AaPp][Mm])?")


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
            self.vocabulary.extend(sum(map(count_labels, parts), Counter()))

    def column(self) -> Column:
        return Column(self.name, None if self.vocabulary is None else tuple(self.vocabulary.spellings))


def infer_column(name: str, source: str, parts: Sequence[Cells], exact: bool, notes: list[str]) -> StateColumn:
    """Numbers, if at least half of the filled cells are; the rest are then faults, never categories."""
    texts = _sample(parts)
    whole = {text for text in texts if text.isdecimal() and len(text) < 40} | {
        str(value)
        for cells in parts
        if cells.dtype.kind in "iu"
        for value in cells[np.abs(cells) > 2**53][:_SAMPLE_CELLS]
    }
    if len(set(map(float, whole))) < len(whole):
        if len(set(map(int, whole))) > len(set(map(float, whole))):
            notes.append(f"{name!r} holds numbers too long to tell apart as such, so it is read as categories")
            return StateColumn.of_labels(name, exact)
        notes.append(
            f"{name!r} has numbers with and without leading zeros; if they are codes, name it in --categorical"
        )
    if any(cells.dtype != TEXT for cells in parts) and not texts:
        return StateColumn(name)
    n_numbers = sum(map(is_number, texts))
    if 2 * n_numbers >= len(texts) or all(text.lower() in (*TRUTH, "0", "1") for text in texts):
        return StateColumn(name)
    if holds_dates(parts):
        raise RledError(
            f"{source}, column {quoted(name)} holds dates or times, which make no state; "
            "name it with --step if it orders the rows, else with --ignore or --categorical"
        )
    with_digits = [text for text in texts if re.fullmatch(r"[-+]?[0-9][0-9.,]*\s*\D*|\D{1,3}\s[0-9][0-9.,]*", text)]
    if n_numbers or 2 * len(with_digits) > len(texts):
        example = next(text for text in with_digits + texts if not is_number(text))
        notes.append(
            f"{name!r} is read as categories, not as numbers, since most of its cells are like {quoted(example)}"
        )
    return StateColumn.of_labels(name, exact)


def read_states(table: Table, names: Sequence[str], columns: Sequence[StateColumn], numbers: NumberReader) -> Floats:
    """States (N, D), with NaN for a missing or bad number and -1 for a category that is not in its vocabulary."""
    by_column = np.empty((len(names), len(table)))
    for i, (name, column) in enumerate(zip(names, columns, strict=True)):
        by_column[i] = numbers.read(name) if column.vocabulary is None else column.vocabulary.encode(table.labels(name))
    return np.ascontiguousarray(by_column.T)


def add_state_faults(
    faults: Faults, table: Table, names: Sequence[str], states: Floats, matters: Bools, hint: str = ""
) -> Bools:
    """A cell that is neither a number nor missing is a fault. Returns the rows that have one."""
    is_faulty = np.zeros(len(states), dtype=bool)
    for name, is_nan in zip(names, np.isnan(states).T, strict=True):
        is_bad = is_nan & matters
        is_bad[is_bad] = ~is_missing(table.values(name)[is_bad])
        faults.add(is_bad, name, f"is not a finite number{hint}")
        is_faulty |= is_bad
    return is_faulty


def gives_no_state(table: Table, names: Sequence[str]) -> Bools:
    """The rows in which all of these columns are missing."""
    is_absent = np.ones(len(table), dtype=bool)
    for name in names:
        is_absent[is_absent] = is_missing(table.values(name)[is_absent], MISSING_LABELS)
    return is_absent


def holds_dates(parts: Sequence[Cells]) -> bool:
    texts = _sample(parts)
    return 2 * sum(is_date(text) or bool(_CLOCK_TIME.fullmatch(text)) for text in texts) > len(texts) and 2 * sum(
        map(is_number, texts)
    ) < len(texts)


def _sample(parts: Sequence[Cells]) -> list[str]:
    """Some of the text cells that hold a value."""
    texts = []
    for cells in parts:
        if cells.dtype == TEXT:
            filled = np.flatnonzero(cells != "")
            texts += cells[filled[sample_rows(len(filled), _SAMPLE_CELLS)]].tolist()
    return [text for text in texts if text.lower() not in NOT_FINITE]
