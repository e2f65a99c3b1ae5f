"""Rows of text with a header somewhere near the top: what CSV files and worksheets have in common."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rled.io.table import TEXT, TYPED, Cells, Table, check_size, folded, loose

HEAD_ROWS = 100
_CHUNK_CELLS = 50_000

Row = tuple[int, Sequence[str]]
"""A row's place in its file, and its cells."""


class Header(NamedTuple):
    """The likelier header has more of the wanted names, then more cells that are words; then it comes first."""

    n_wanted: int
    n_words: int
    position: int


def find_header(head: Sequence[Row], wanted: Collection[str]) -> Header | None:
    keys = set(map(loose, wanted))
    headers = [
        Header(len(keys.intersection(map(loose, cells))), sum(any(map(str.isalpha, cell)) for cell in cells), position)
        for position, (_, cells) in enumerate(head)
        if any(map(str.strip, cells))
    ]
    return max(headers, key=lambda header: header[:2], default=None)


def table_of(source: str, rows: Iterable[Row], header: Header, **details: Any) -> Table:
    """`rows` starts at the top of the file. A worksheet's rows may stop short; the lines of a text file may not."""
    rows = islice(rows, header.position, None)
    names = names_in(next(rows)[1])
    check_size(source, 0, len(names))

    chunks: list[list[Cells]] = [[np.empty(0, dtype=TEXT)] for _ in names]
    places: list[int] = []
    misfits: dict[int, int] = {}
    while chunk := list(islice(rows, 1 + _CHUNK_CELLS // len(names))):
        if len(names) == 1 and "separator" in details:  # a line of two quotes is a missing value, not an empty line
            chunk = [(place, ["NA"] if cells == [""] else cells) for place, cells in chunk]
        places.extend(place for place, _ in chunk)
        check_size(source, len(places), len(names))
        fitted = [
            cells if len(cells) == len(names) else _fitted(place, cells, len(names), misfits, "separator" in details)
            for place, cells in chunk
        ]
        for column, cells in zip(chunks, zip(*fitted, strict=True), strict=True):
            column.append(np.array([cell.strip() for cell in cells], dtype=TEXT))

    columns = [np.concatenate(chunks.pop(0)) for _ in names]  # popping frees each column's chunks at once
    table = Table.of(source, names, columns, np.array(places, dtype=np.int64), misfits=misfits, **details)
    return without_clutter(table, header)


def count_line_ends(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))  # far quicker than bytes.count


def names_in(cells: Sequence[str]) -> list[str]:
    names = [name.strip().lstrip(TYPED) for name in cells]
    while not names[-1]:
        names.pop()
    return names


def without_clutter(table: Table, header: Header, n_empty: int = 0) -> Table:
    """`n_empty` rows have been left out already."""
    table.skipped.update(+Counter({"above the header": header.position, "empty": n_empty}))
    table.skip_empty_rows()
    if len(table.columns) > 1:  # in a lone column, the name may well be a value
        table.skip("repeats the header", _repeats_name)
    return table


def _fitted(place: int, cells: Sequence[str], width: int, misfits: dict[int, int], must_fill: bool) -> list[str]:
    is_short = must_fill and len(cells) < width and any(map(str.strip, cells))
    if is_short or any(map(str.strip, cells[width:])):
        misfits[place] = len(cells)
        return [""] * width
    return [*cells[:width], *[""] * (width - len(cells))]


def _repeats_name(name: str, cells: Cells) -> Any:
    # A file that was appended to another brings its byte order mark along.
    return np.isin(np.strings.lower(cells), np.array([folded(name), "\ufeff" + folded(name), name.lower()], dtype=TEXT))
