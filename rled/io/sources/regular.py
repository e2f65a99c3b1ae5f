"""Large CSV files that have a row on every line, read by pyarrow's parser.

It gives the table that the line-by-line reader would, and leaves to that one any file that it is not sure of, and so
every error. Columns of plain numbers are parsed here; their text is fetched again only if it is asked for.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from rled.arrays import Ints
from rled.errors import RledError
from rled.io.cells.missing import MISSING_LABELS
from rled.io.cells.numbers import EVIDENCE_ROWS, is_number, proven_mark
from rled.io.sources.grid import Header, Row, count_line_ends, names_in, without_clutter
from rled.io.table import TEXT, TYPED, Cells, Table, check_size

_BLOCK_BYTES = 2**21
_SHORT_LINE = 60_000  # twice this is within the limits on a line and on a cell
_EXACT = 2**53


@dataclass(frozen=True)
class _Grid:
    """The rows below the header, which is on the line `top`."""

    path: Path
    separator: str
    top: int
    width: int

    def batches(self, positions: Sequence[int]) -> Iterator[Any]:
        names = list(map(str, range(self.width)))
        options = (
            csv.ReadOptions(column_names=names, skip_rows=self.top, block_size=_BLOCK_BYTES, use_threads=False),
            csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), include_columns=[names[i] for i in positions]
            ),
        )
        with self.path.open("rb") as file, csv.open_csv(file, *options) as reader, ThreadPoolExecutor(1) as parser:
            coming = parser.submit(next, reader, None)
            while (batch := coming.result()) is not None:
                coming = parser.submit(next, reader, None)  # it splits the next lines while the caller converts these
                yield batch

    def text(self, position: int, places: Ints) -> Cells:
        try:
            return _text([batch.column(0) for batch in self.batches([position])])[places - self.top - 1]
        except (OSError, pa.ArrowException, IndexError):
            raise RledError(f"{self.path} changed while it was being read") from None


class _Column:
    """One column as its batches arrive: as numbers while they are plain, or as text if the first are not."""

    def __init__(self, first: Any, decimal: str | None, n_rows: int) -> None:
        self.shown_mark = proven_mark(text.strip() for text in first[:EVIDENCE_ROWS].to_pylist())
        self._mark, self._filled = self.shown_mark and (decimal or self.shown_mark), 0
        start = self._parsed(first)
        is_numeric = start is not None and (start == start).any()
        self.numbers: Any = np.empty(n_rows, float if self._mark else np.int64) if is_numeric else None
        self.texts: list[Any] | None = None if is_numeric else []

    def add(self, cells: Any) -> None:
        if self.texts is not None:
            self.texts.append(cells)
        elif self.numbers is not None and (values := self._parsed(cells)) is not None:
            self.numbers = self.numbers.astype(np.result_type(self.numbers, values), copy=False)
            self.numbers[self._filled : self._filled + len(values)] = values
            self._filled += len(values)
        else:
            self.numbers = None

    def _parsed(self, cells: Any) -> Cells | None:
        values = self._cast(cells)
        if values is None:
            gaps = compute.is_in(compute.ascii_lower(cells), pa.array(sorted(MISSING_LABELS)))
            values = self._cast(compute.if_else(gaps, None, cells))
        return values

    def _cast(self, cells: Any) -> Cells | None:
        if self._mark == ",":  # a point among decimal commas must not pass
            cells = compute.replace_substring(compute.replace_substring(cells, ".", "?"), ",", ".")
        try:
            numbers = cells.cast(pa.float64() if self._mark else pa.int64())
        except pa.ArrowInvalid:
            return None
        values = numbers.to_numpy(zero_copy_only=False)
        is_exact = ((values > -_EXACT) & (values < _EXACT)).sum() + numbers.null_count == len(values)
        return values if is_exact and (self._mark or numbers.cast(pa.string()).equals(cells)) else None


def read_regular(
    source: str, path: Path, separator: str, head: Sequence[Row], header: Header, decimal: str | None
) -> Table | None:
    top, cells = head[header.position]
    names, n_lines = names_in(cells), _count_regular_lines(path, separator)
    is_one_line = top == header.position + 1 and not any("\n" in cell for cell in cells)
    if not (is_one_line and n_lines and len(cells) == len(names) > 1 and separator != " ") or any(
        map(is_number, names)
    ):
        return None
    check_size(source, n_lines - top, len(names))
    grid, is_empty, columns = _Grid(path, separator, top, len(names)), [], list[_Column]()
    try:
        for batch in grid.batches(range(len(names))):
            is_empty.append(_empty_rows(batch))
            batch = batch.filter(pa.array(~is_empty[-1])) if is_empty[-1].any() else batch
            columns = columns or [_Column(first, decimal, n_lines - top) for first in batch.columns]
            for column, part in zip(columns, batch.columns, strict=True):
                column.add(part)
    except pa.ArrowException:
        return None
    if not columns or sum(map(len, is_empty)) != n_lines - top:  # a quote spans lines
        return None

    places = np.flatnonzero(~np.concatenate(is_empty)) + top + 1
    texts = [
        partial(grid.text, position, places) if column.texts is None else _text(column.texts)
        for position, column in enumerate(columns)
    ]
    numbers = {
        position: each.numbers[: len(places)] for position, each in enumerate(columns) if each.numbers is not None
    }
    marks = frozenset(each.shown_mark for each in columns if each.shown_mark and each.numbers is not None)
    table = Table.of(source, names, texts, places, numbers, unit="line", separator=separator, marks=marks)
    return without_clutter(table, header, n_lines - top - len(places))


def _count_regular_lines(path: Path, separator: str) -> int | None:
    """None if a line is very long, ends in a lone carriage return, or holds what the two readers differ on."""
    count, last = 0, b""
    with path.open("rb") as file:
        while block := file.read(_SHORT_LINE) + file.readline(_SHORT_LINE):
            is_last = not block.endswith(b"\n")
            if is_last and file.read(1):
                return None
            if b"\0" in block or TYPED.encode() in block:
                return None
            # The csv module takes a quote after a cell's first spaces to open it, and pyarrow does not.
            if (
                b'"' in block
                and b' "' in block
                and any(f'{sign} "'.encode() in b"\n" + block for sign in f"{separator} \n")
            ):
                return None
            if b"\r" in block and block.count(b"\r") != block.count(b"\r\n"):
                return None
            count, last = count + count_line_ends(block) + is_last, block
    # A quote that is left open on the last line swallows no row, so the count would not show it.
    return None if last.rstrip().rpartition(b"\n")[2].count(b'"') % 2 else count


def _empty_rows(batch: Any) -> Cells:
    is_empty = np.ones(batch.num_rows, dtype=bool)
    for cells in batch.columns:
        if is_empty.any():
            is_empty &= compute.binary_length(cells).to_numpy() == 0
    return is_empty


def _text(parts: list[Any]) -> Cells:
    coded = pa.chunked_array(parts, pa.string()).cast(pa.large_string()).combine_chunks().dictionary_encode()
    parts.clear()
    return np.array([text.strip() for text in coded.dictionary.to_pylist()], dtype=TEXT)[coded.indices.to_numpy()]
