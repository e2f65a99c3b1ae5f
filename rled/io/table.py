"""A table as named columns of raw cells, whatever kind of source it came from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rled.arrays import Bools, Ints
from rled.errors import RledError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 1000
MAX_CELLS = 150_000_000

TEXT = np.dtypes.StringDType()
Cells = NDArray[Any]
"""Stripped text, where a missing cell is empty; or numbers or booleans, where it is NaN."""

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))
_SHOWN_LENGTH = 40
PLACES_A_FILE = 10**9

TYPED = "\x01"
"""A source puts this before a number that it holds as one, among text. No decimal mark bears on that."""


def folded(text: str) -> str:
    """Text without the differences that people do not mean: letter case, spacing and the coding of accents."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).casefold().split())


def loose(name: str) -> str:
    """A column's name such that NextState, next state and next_state are the same."""
    return re.sub(r"[ _]|(?<=.)-", "", folded(name))  # a dash in front is a minus sign


def quoted(text: str) -> str:
    return repr(text if len(text) <= _SHOWN_LENGTH else text[:_SHOWN_LENGTH] + "…")


def listed(texts: Iterable[str], most: int = 6) -> str:
    texts = list(texts)
    return ", ".join(map(quoted, texts[:most])) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def check_size(source: str, n_rows: int, n_columns: int) -> None:
    limits = [(n_rows, MAX_ROWS, "rows"), (n_columns, MAX_COLUMNS, "columns"), (n_rows * n_columns, MAX_CELLS, "cells")]
    for count, limit, what in limits:
        if count > limit:
            raise RledError(f"{source} has more than the limit of {limit:,} {what}")


def factorise(cells: Cells) -> tuple[list[str], Ints]:
    """The distinct cells as text, and each cell's number among them."""
    if cells.dtype != TEXT:
        values, codes = np.unique(cells, return_inverse=True)
        return ["" if value != value else str(value) for value in values], codes
    numbers: dict[str, int] = {}
    codes = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells.tolist()], dtype=np.int64)
    return list(numbers), codes


def marked(value: Any) -> str:
    """A cell's text, with TYPED before a number that has decimals."""
    return (TYPED if isinstance(value, float | Decimal | np.floating) else "") + str(value).strip()


def is_blank(cells: Cells) -> Bools:
    return cells == "" if cells.dtype == TEXT else cells != cells


@dataclass(eq=False)
class Table:
    """`places` (N,) gives each row's number as its author sees it, counted in `unit`s.

    `misfits` maps the place of a line with the wrong number of cells to that number; its cells here are blank.
    `text_columns` were typed as text in their source, so that a label "1" there is no number.
    `typed` marks the cells of text columns that were numbers there. Of several `files`, the k-th has its places raised
    by k·PLACES_A_FILE.
    """

    source: str
    columns: dict[str, Cells]
    places: Ints
    unit: str = "row"
    separator: str | None = None
    misfits: dict[int, int] = field(default_factory=dict)
    text_columns: frozenset[str] = frozenset()
    typed: dict[str, Bools] = field(default_factory=dict)
    files: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, source: str, names: Sequence[str], cells: Sequence[Cells], places: Ints, **details: Any) -> "Table":
        """Columns without a name, such as the index that pandas writes, are left out."""
        table = cls(source, {}, places, **details)
        seen = set()
        for number, (name, column) in enumerate(zip(names, cells, strict=True), start=1):
            if not folded(name) or re.fullmatch(r"Unnamed: \d+", name):
                if not is_blank(column).all():
                    table.notes.append(f"column {number} has no name and is ignored")
            elif folded(name) in seen:
                raise RledError(f"{source}: the column name {quoted(name)} is repeated; rename or remove one")
            else:
                seen.add(folded(name))
                name = name.translate(_INVISIBLE).strip()
                if column.dtype == TEXT and (is_typed := np.strings.startswith(column, TYPED)).any():
                    table.typed[name], column = is_typed, np.strings.lstrip(column, TYPED)
                table.columns[name] = column
        return table

    def __len__(self) -> int:
        return len(self.places)

    def find(self, name: str) -> str | None:
        """The column that `name` stands for, if there is one."""
        return self._by_folded.get(folded(name)) or self._by_loose.get(loose(name))

    def where(self, row: int, column: str | None = None) -> str:
        file, place = divmod(int(self.places[row]), PLACES_A_FILE)
        source = self.files[file] if self.files else self.source
        return f"{source}, {self.unit} {place}" + (f", column {quoted(column)}" if column else "")

    def place_name(self, place: int) -> str:
        file, place = divmod(int(place), PLACES_A_FILE)
        return f"{place} of {self.files[file]}" if self.files else str(place)

    def shown(self, row: int, column: str) -> str:
        return quoted(str(self.columns[column][row]))

    def is_misfit(self) -> Bools:
        return np.isin(self.places, list(self.misfits))

    def skip_empty_rows(self) -> None:
        self.skip("empty", lambda name, cells: is_blank(cells))

    def skip(self, reason: str, matches: Callable[[str, Cells], Bools]) -> None:
        """Remove and count the rows in which every column `matches`."""
        rows = np.flatnonzero(~self.is_misfit())
        for name, cells in self.columns.items():
            rows = rows[matches(name, cells[rows])]
        if len(rows):
            self.skipped[reason] += len(rows)
            self.places = np.delete(self.places, rows)
            for arrays in (self.columns, self.typed):
                for name, cells in arrays.items():
                    arrays[name] = np.delete(cells, rows)

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {folded(name): name for name in self.columns}

    @cached_property
    def _by_loose(self) -> dict[str, str]:
        counts = Counter(map(loose, self.columns))
        return {loose(name): name for name in self.columns if counts[loose(name)] == 1}
