"""CSV and its relatives. Arrow's parser reads them a block of lines at a time, so each row's line is known."""

import csv
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rled.arrays import Ints
from rled.errors import RledError
from rled.io.cells.cells import Cells, mask_of
from rled.io.cells.numbers import parse_numbers, proven_mark
from rled.io.notes import Note
from rled.io.sources.blocks import MAX_LINE_BYTES, TextSource, count_lines
from rled.io.sources.escapes import refuse_escaped_quotes, with_doubled_quotes
from rled.io.sources.header import HEAD_ROWS, Header, Wanted, find_header, names_in, without_clutter
from rled.io.table import Size, Table, check_size

# A file of one column has no separator to find. With the comma late in the list, its 3,5 stays one cell.
_SEPARATORS = "\t;,|"
_MANY_DECIMALS = 64
_N_THREADS = 3


def read_delimited(source: TextSource, wanted: Wanted) -> Table:
    notes: list[Note] = []
    with closing(_blocks(source, wanted, notes)) as blocks:
        parser, header, parts = _opened(source, blocks, wanted)
        held, n_rows = [], 0
        for part in parts:
            held.append(part)
            n_rows += len(part.places)
            check_size(source.name, n_rows, len(parser.names), wanted.most)
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse what the parser has freed
    return _table(parser, header, held, notes)


def parts_of(source: TextSource, wanted: Wanted, size: Size) -> Iterator[Table]:
    """Consecutive tables, of about this `size`."""
    source = replace(source, is_scanned=True)
    notes: list[Note] = []
    with closing(_blocks(source, wanted, notes)) as blocks:
        parser, header, parts = _opened(source, blocks, wanted)
        held = []
        for part in parts:
            held.append(part)
            if sum(len(each.places) for each in held) >= size.rows_of(len(parser.names)):
                yield _table(parser, header, held, notes)
                held, header = [], header._replace(position=0)
        if held:
            yield _table(parser, header, held, notes)


def _blocks(source: TextSource, wanted: Wanted, notes: list[Note]) -> Generator[bytes, None, None]:
    return with_doubled_quotes(source, wanted.spec.separator or _SEPARATORS + " ", notes)


def _opened(source: TextSource, blocks: Iterator[bytes], wanted: Wanted) -> tuple["_Parser", Header, Iterator["_Part"]]:
    top = b""
    while count_lines(top) < HEAD_ROWS and (block := next(blocks, None)):
        top += block
    _refuse_zero_bytes(source.name, top, 1)
    head = [line.decode() + "\n" for line in top.split(b"\n", HEAD_ROWS)[:-1]]
    parser, header, n_above = _Parser.of(source.name, head, wanted)
    check_size(source.name, 0, len(parser.names))
    if not source.is_scanned:
        source.check_lines(n_above, len(parser.names), len(top) / count_lines(top), wanted.most)
    return parser, header, parser.parts(chain([top.split(b"\n", n_above)[-1]], blocks), n_above + 1)


def _table(parser: "_Parser", header: Header, parts: Sequence["_Part"], notes: list[Note]) -> Table:
    table = Table.of(
        parser.source,
        [(name, Cells.stacked([part.columns[i] for part in parts])) for i, name in enumerate(parser.names)],
        np.concatenate([part.places for part in parts]),
        unit="line",
        separator=parser.separator,
        misfits={place: count for part in parts for place, count in part.misfits.items()},
        notes=list(notes),
    )
    return without_clutter(table, header)


@dataclass(frozen=True, eq=False)
class _Part:
    columns: list[Cells]
    places: Ints
    misfits: dict[int, int]


@dataclass(frozen=True)
class _Parser:
    """The `measured` columns hold many different decimals. They are kept as numbers, which are smaller than text."""

    source: str
    separator: str
    names: list[str]
    measured: frozenset[int] = frozenset()

    @classmethod
    def of(cls, source: str, head: list[str], wanted: Wanted) -> tuple["_Parser", Header, int]:
        """From the first lines. It comes with the header, and with the number of lines down to the header's end."""
        spec = wanted.spec
        separator, header = _find_layout(source, head, wanted.header_names, spec.separator or _SEPARATORS)
        if header.n_words == 1 and not (header.n_wanted or spec.separator):
            spaced = _find_layout(source, head, wanted.header_names, " ")
            separator, header = spaced if spaced[1].n_wanted else (separator, header)
        reader = _splitter(head, separator)
        names = names_in([next(reader) for _ in range(header.position + 1)][-1])
        n_above = reader.line_num
        columns = zip(
            *(row for row in _split(source, head[n_above:], separator) if len(row) == len(names)), strict=True
        )
        measured = [
            i
            for i, texts in enumerate(columns)
            if spec.decimal != "," and not wanted.holds_labels(names[i]) and _are_measurements(texts)
        ]
        return cls(source, separator, names, frozenset(measured)), header, n_above

    def parts(self, blocks: Iterator[bytes], line: int) -> Iterator[_Part]:
        """`line` is the first block's. A block that ends inside a quoted cell is parsed again with the next."""
        unfinished, unfinished_line, open_line = b"", line, line
        for block, own_line, parsing in _ahead(self._parse, self._numbered(blocks, line)):
            if unfinished:
                block, own_line = unfinished + block, unfinished_line
            part = self._parse(block, own_line) if unfinished else parsing.result()
            if isinstance(part, _Part):
                yield part
                unfinished = b""
                continue
            unfinished, unfinished_line, open_line = block, own_line, part
            if len(block.split(b"\n", open_line - own_line)[-1]) > MAX_LINE_BYTES:
                break
        if unfinished:
            text = unfinished.split(b"\n")[open_line - unfinished_line].decode(errors="replace")
            refuse_escaped_quotes(f"{self.source}, line {open_line}", text, self.separator)
            raise RledError(f"{self.source}, line {open_line}: a quote is opened and never closed")

    def _numbered(self, blocks: Iterator[bytes], first_line: int) -> Iterator[tuple[bytes, int]]:
        line = first_line
        for block in blocks:
            _refuse_zero_bytes(self.source, block, line)
            yield block, line
            line += count_lines(block)

    def _parse(self, block: bytes, line: int) -> _Part | int:
        """The block's rows, or else the line of a quote that is still open at its end."""
        # An open quote swallows this added line, and that shows.
        data, n_lines = block + b"\n", count_lines(block)
        odd_rows: list[Any] = []
        try:
            rows = self._arrow(data, self.measured, None)
        except pa.ArrowInvalid:
            block.decode()  # names the cause, if it is the encoding
            rows = self._arrow(data, (), lambda row: odd_rows.append(row) or "skip")  # type: ignore[func-returns-value]
        n_rows = rows.num_rows + len(odd_rows)
        odd = np.array([row.number - 1 for row in odd_rows], dtype=int)
        regular = np.delete(np.arange(n_rows), odd)
        places = line + np.arange(n_rows)
        if n_rows != n_lines + 1:
            inner_lines = np.zeros(n_rows, dtype=int)
            inner_lines[odd] = [row.text.count("\n") for row in odd_rows]
            for texts in filter(lambda array: array.type == pa.string(), rows.columns):
                inner_lines[regular] += pc.count_substring(texts, "\n").fill_null(0).to_numpy()
            places += np.cumsum(inner_lines) - inner_lines
            if places[-1] < line + n_lines:
                return int(places[-1])
            self._refuse_swallowed_rows(block, places - line, line)
        columns, misfits = rows.columns, dict[int, int]()
        if odd_rows:
            mended = [self._mended(row.text, place, misfits) for row, place in zip(odd_rows, places[odd], strict=True)]
            order = np.argsort(np.append(regular, odd))
            columns = [
                pa.chunked_array([*texts.chunks, pa.array(more, pa.string())]).take(order)
                for texts, more in zip(columns, zip(*mended, strict=True), strict=True)
            ]
        return _Part([self._cells(i, array[:-1]) for i, array in enumerate(columns)], places[:-1], misfits)

    def _arrow(self, data: bytes, as_numbers: Collection[int], on_odd_row: Any) -> Any:
        keys = list(map(str, range(len(self.names))))
        return pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=on_odd_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={key: pa.float64() if i in as_numbers else pa.string() for i, key in enumerate(keys)},
                null_values=[""],
                strings_can_be_null=len(keys) == 1,
                quoted_strings_can_be_null=len(keys) > 1,
            ),
        )

    def _cells(self, position: int, array: Any) -> Cells:
        if array.type != pa.string():
            return Cells(array)
        if len(self.names) == 1:  # a line of two quotes is a missing value, and not an empty line
            array = pc.if_else(pc.equal(array, ""), "NA", array)
        if pc.any(pc.starts_with(array, " ")).as_py():  # Arrow takes a quote after a space for text
            inner = pc.replace_substring(pc.replace_substring_regex(array, r'(?s)^ +"(.*)" *$', r"\1"), '""', '"')
            array = pc.if_else(pc.match_substring_regex(array, r'(?s)^ +".*" *$'), inner, array)
        cells = Cells.of_text(array)
        if position in self.measured:
            is_missing = cells.missing()
            try:
                numbers = pc.if_else(is_missing, "nan", cells.array).cast(pa.float64())
            except pa.ArrowInvalid:
                return cells
            return Cells(pc.if_else(mask_of(pc.equal(cells.array, "")), None, numbers))
        return cells

    def _mended(self, text: str, place: int, misfits: dict[int, int]) -> list[str]:
        """A row's cells, if only spaces or blanks at its end made it odd. Otherwise it joins the `misfits`."""
        width, cells = (
            len(self.names),
            [cell.strip() for cell in next(iter(_split(self.source, [text], self.separator)), [])],
        )
        if len(cells) >= width and not any(cells[width:]):
            return cells[:width]
        if any(cells):
            refuse_escaped_quotes(f"{self.source}, line {place}", text, self.separator)
            misfits[int(place)] = len(cells)
        return [""] * width

    def _refuse_swallowed_rows(self, block: bytes, firsts: Ints, line: int) -> None:
        """A cell may span lines, but not lines that are whole rows of the table."""
        lines, width = block.split(b"\n"), len(self.names)
        for row in np.flatnonzero(np.diff(firsts) > 1) if width > 2 else ():
            own = lines[firsts[row] : firsts[row + 1]]
            if all(text.count(self.separator.encode()) == width - 1 for text in own):
                raise RledError(
                    f"{self.source}, line {line + firsts[row]}: a quote opens here and swallows the "
                    f"{len(own) - 1:,} rows below; remove or double it"
                )


def _ahead(
    parse: Callable[[bytes, int], Any], blocks: Iterator[tuple[bytes, int]]
) -> Iterator[tuple[bytes, int, Future]]:
    """Each block with its line and the parsing of it, which other threads start some blocks earlier."""
    with ThreadPoolExecutor(_N_THREADS) as pool:
        started: deque[tuple[bytes, int, Future]] = deque()
        for block, line in blocks:
            started.append((block, line, pool.submit(parse, block, line)))
            if len(started) > _N_THREADS:
                yield started.popleft()
        yield from started


def _find_layout(source: str, head: list[str], wanted: Collection[str], separators: str) -> tuple[str, Header]:
    found = {separator: find_header(_split(source, head, separator), wanted) for separator in separators}
    headers = {separator: header for separator, header in found.items() if header}
    if not headers:
        raise RledError(f"{source} is empty" + (f" in its first {HEAD_ROWS} lines" if len(head) == HEAD_ROWS else ""))
    return max(headers.items(), key=lambda item: item[1][:2])


def _splitter(lines: Sequence[str], separator: str) -> Any:
    """For the few lines whose number of cells is not known, as Arrow needs it to be."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(source: str, lines: Sequence[str], separator: str) -> list[list[str]]:
    try:
        return list(_splitter(lines, separator))
    except csv.Error as error:
        raise RledError(f"{source}: {error}; is a quote left open?") from None


def _are_measurements(texts: Sequence[str]) -> bool:
    decimals = list({text.strip() for text in texts if "." in text})
    return (
        len(decimals) > _MANY_DECIMALS
        and proven_mark(decimals) == "."
        and bool(np.isfinite(parse_numbers(decimals, ".")).all())
    )


def _refuse_zero_bytes(source: str, block: bytes, line: int) -> None:
    if (position := block.find(b"\0")) >= 0:
        line += count_lines(block[:position])
        raise RledError(f"{source}, line {line} holds a zero byte: it is no text, or it needs --encoding utf-16")
