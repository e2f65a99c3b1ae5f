"""A table as named columns of raw cells, whatever kind of source it came from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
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
    """The distinct cells as text, in the order in which they come, and each cell's number among them."""
    if cells.dtype != TEXT:
        values, firsts, codes = np.unique(cells, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        return ["" if value != value else str(value) for value in values[order]], np.argsort(order)[codes]
    numbers: dict[str, int] = {}
    codes = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells.tolist()], dtype=np.int64)
    return list(numbers), codes


def marked(value: Any) -> str:
    """A cell's text, with TYPED before a number that has decimals."""
    return (TYPED if isinstance(value, float | Decimal | np.floating) else "") + str(value).strip()


def is_blank(cells: Cells) -> Bools:
    return cells == "" if cells.dtype == TEXT else cells != cells


class Columns(MutableMapping[str, Cells]):
    """Cells by their column's name. A function stands for cells that are fetched when they are first asked for."""

    def __init__(self) -> None:
        self.held: dict[str, Cells | Callable[[], Cells]] = {}

    def __getitem__(self, name: str) -> Cells:
        cells = self.held[name]
        self.held[name] = cells = cells() if callable(cells) else cells
        return cells

    def __setitem__(self, name: str, cells: Cells | Callable[[], Cells]) -> None:
        self.held[name] = cells

    def __delitem__(self, name: str) -> None:
        del self.held[name]

    def __contains__(self, name: object) -> bool:
        return name in self.held

    def __iter__(self) -> Iterator[str]:
        return iter(self.held)

    def __len__(self) -> int:
        return len(self.held)


@dataclass(eq=False)
class Table:
    """`places` (N,) gives each row's number as its author sees it, counted in `unit`s.

    `misfits` maps the place of a line with the wrong number of cells to that number; its cells here are blank.
    `text_columns` were typed as text in their source, so that a label "1" there is no number.
    `typed` marks the cells of text columns that were numbers there. Of several `files`, the k-th has its places raised
    by k·PLACES_A_FILE.
    `parsed` holds the numbers of text columns that have nothing else, with NaN for a missing one, and `marks` the
    decimal marks that they show. As integers, they are spelled just as Python would. Their text is seldom needed.
    """

    source: str
    columns: MutableMapping[str, Cells]
    places: Ints
    unit: str = "row"
    separator: str | None = None
    misfits: dict[int, int] = field(default_factory=dict)
    text_columns: frozenset[str] = frozenset()
    typed: dict[str, Bools] = field(default_factory=dict)
    files: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    parsed: dict[str, Cells] = field(default_factory=dict)
    marks: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls,
        source: str,
        names: Sequence[str],
        cells: Sequence[Cells | Callable[[], Cells]],
        places: Ints,
        numbers: Mapping[int, Cells] | None = None,
        **details: Any,
    ) -> "Table":
        """`numbers` are the `parsed` ones, by position. Columns without a name, such as pandas' index, are left out."""
        table = cls(source, columns := Columns(), places, **details)
        seen = set()
        for position, (name, column) in enumerate(zip(names, cells, strict=True)):
            parsed = (numbers or {}).get(position)
            if not folded(name) or re.fullmatch(r"Unnamed: \d+", name):
                if parsed is not None or not is_blank(column() if callable(column) else column).all():
                    table.notes.append(f"column {position + 1} has no name and is ignored")
            elif folded(name) in seen:
                raise RledError(f"{source}: the column name {quoted(name)} is repeated; rename or remove one")
            else:
                seen.add(folded(name))
                name = name.translate(_INVISIBLE).strip()
                if (
                    not callable(column)
                    and column.dtype == TEXT
                    and (typed := np.strings.startswith(column, TYPED)).any()
                ):
                    table.typed[name], column = typed, np.strings.lstrip(column, TYPED)
                columns[name] = column
                table.parsed |= {} if parsed is None else {name: parsed}
        return table

    def __len__(self) -> int:
        return len(self.places)

    def find(self, name: str) -> str | None:
        """The column that `name` stands for, if there is one."""
        return self._by_folded.get(folded(name)) or self._by_loose.get(loose(name))

    def values(self, column: str) -> Cells:
        """The cells for a reader of numbers."""
        return self.parsed[column] if column in self.parsed else self.columns[column]

    def labels(self, column: str) -> Cells:
        """The cells for a reader of labels, to whom 1.50 is not 1.5."""
        return self.values(column) if self.values(column).dtype.kind == "i" else self.columns[column]

    def blanks(self, column: str) -> Bools:
        gaps = is_blank(self.values(column))
        return is_blank(self.columns[column]) if gaps.any() else gaps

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
        for numbers in self.parsed.values():  # a number is neither a blank nor a name
            rows = rows[is_blank(numbers[rows])]
        for name in self.columns:
            rows = rows[matches(name, self.columns[name][rows])] if len(rows) else rows
        if len(rows):
            self.skipped[reason] += len(rows)
            self.places = np.delete(self.places, rows)
            for arrays in (self.columns, self.typed, self.parsed):
                for name, cells in arrays.items():
                    arrays[name] = np.delete(cells, rows)

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {folded(name): name for name in self.columns}

    @cached_property
    def _by_loose(self) -> dict[str, str]:
        counts = Counter(map(loose, self.columns))
        return {loose(name): name for name in self.columns if counts[loose(name)] == 1}
