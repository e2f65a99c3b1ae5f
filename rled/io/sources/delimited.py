"""CSV and its relatives."""

import codecs
import csv
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from rled.errors import RledError
from rled.io.options import TableOptions
from rled.io.sources.grid import HEAD_ROWS, Header, Row, count_line_ends, find_header, names_in, table_of
from rled.io.table import TYPED, Table, check_size

MAX_LINE_LENGTH = 200_000
MAX_CHARACTERS = 2**32
LARGE_BYTES = 2**19
# A file of one column has no separator to find. With the comma late in the list, its 3,5 stays one cell.
_SEPARATORS = "\t;,|"


def read_delimited(
    source: str, file: TextIO, wanted: Collection[str], options: TableOptions, path: Path | None = None
) -> Table:
    """`path` is where the same text lies as it is, if anywhere."""
    lines = checked_lines(source, file)
    head = list(islice(lines, HEAD_ROWS))
    separator, header = _find_layout(source, head, wanted, options.separator or _SEPARATORS)
    if (
        not (header.n_wanted or options.separator)
        and (spaced := _find_layout(source, head, wanted, " "))[1].n_wanted > 0
        and header.n_words == 1
    ):
        separator, header = spaced
    if path is not None:
        top = list(_rows(source, head, separator, whole_file=False))
        is_utf8 = codecs.lookup(options.encoding or "utf-8").name in ("utf-8", "utf-8-sig")
        if is_utf8 and LARGE_BYTES <= path.stat().st_size <= MAX_CHARACTERS:
            from rled.io.sources.regular import read_regular  # pyarrow is slow to import

            if (table := read_regular(source, path, separator, top, header, options.decimal)) is not None:
                return table
        n_above, cells = top[header.position]
        _check_lines(source, path, n_above, len(names_in(cells)))
    rows = _rows(source, chain(head, lines), separator)
    return table_of(source, rows, header, unit="line", separator=separator)


def _find_layout(source: str, head: list[str], wanted: Collection[str], separators: str) -> tuple[str, Header]:
    headers = {}
    for separator in separators:
        rows = list(_rows(source, head, separator, whole_file=False))
        if header := find_header(rows, wanted):
            headers[separator] = header
    if not headers:
        raise RledError(f"{source} is empty" + (f" in its first {HEAD_ROWS} lines" if len(head) == HEAD_ROWS else ""))
    separator = max(headers, key=lambda separator: headers[separator][:2])
    return separator, headers[separator]


def _rows(source: str, lines: Iterable[str], separator: str, whole_file: bool = True) -> Iterator[Row]:
    # The reader lets a quote that is never closed swallow the rest. An added empty line shows whether one did.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    held: Row | None = None
    line = 1
    try:
        for cells in reader:
            if held:
                yield held
            if whole_file and reader.line_num > line:
                _check_quote(source, line, cells, separator)
            held, line = (line, cells), reader.line_num + 1
    except csv.Error as error:
        raise RledError(f"{source}, line {line}: {error}; is a quote left open?") from None
    if whole_file and held and held[1]:
        raise RledError(f"{source}, line {held[0]}: a quote is opened and never closed")


def _check_quote(source: str, line: int, cells: list[str], separator: str) -> None:
    """A cell may span lines, but not lines that are whole rows of the table."""
    inner = [text for cell in cells for text in cell.splitlines()[1:]]
    if len(cells) > 2 and inner and all(text.count(separator) == len(cells) - 1 for text in inner):
        raise RledError(
            f"{source}, line {line}: a quote opens here and swallows the {len(inner):,} rows below; remove or double it"
        )


def checked_lines(source: str, file: TextIO) -> Iterator[str]:
    size = 0
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH), ""), start=1):
        if len(line) == MAX_LINE_LENGTH:
            raise RledError(f"{source}, line {number} is longer than the limit of {MAX_LINE_LENGTH:,} characters")
        if "\0" in line or TYPED in line:
            raise RledError(f"{source}, line {number} holds a zero byte: it is no text, or it needs --encoding utf-16")
        if (size := size + len(line)) > MAX_CHARACTERS:
            raise RledError(f"{source} has more than the limit of {MAX_CHARACTERS:,} characters")
        yield line


def _check_lines(source: str, path: Path, n_above: int, n_columns: int) -> None:
    """Refuse at once a file that is past the limits. Every line below the header counts as a row."""
    with path.open("rb") as file:
        n_lines = sum(map(count_line_ends, iter(partial(file.read, 1 << 17), b"")))
    check_size(source, n_lines - n_above, n_columns)
