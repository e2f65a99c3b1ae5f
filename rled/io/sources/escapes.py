"""CSV as Spark writes it, where a quoted cell holds \\" for a quote and \\\\ for a backslash.

Arrow's own escape character would also swallow the backslashes of unquoted cells, which Spark leaves as they are.
"""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain, islice, tee

from rled.errors import RledError
from rled.io.notes import Note
from rled.io.sources.blocks import MAX_LINE_BYTES, TextSource, count_bytes
from rled.io.text import quoted

_REMEDY = "in Spark, write it with the option escape='\"', or as Parquet"
_ESCAPE = re.compile(rb'\\["\\]')


class Quoting:
    """The patterns of a quoted `cell` and of any number of `rows`, given what a cell holds `inside`."""

    def __init__(self, inside: str, separators: str) -> None:
        edges = re.escape(separators) + r"\n"
        cell = rf'"(?<![^{edges}]"){inside}"(?=[{edges}])'
        rows = rf'(?>[^"\n]*(?:{cell}[^"\n]*)*\n)*'
        self.cell, self.rows = re.compile(cell.encode()), re.compile(rows.encode())

    def split(self, text: bytes) -> tuple[bytes, bytes]:
        """The whole rows at the start that are quoted in this way, and the rest."""
        end = match.end() if (match := self.rows.match(text)) else 0
        return text[:end], text[end:]


def with_doubled_quotes(source: TextSource, separators: str, notes: list[Note]) -> Generator[bytes, None, None]:
    """The source's blocks as ordinary CSV. Until a backslash could be an escape, they are passed on as they come."""
    with closing(source.blocks()) as blocks:
        n_passed = n_quotes = 0
        for block in blocks:
            if b"\\" in block and (n_quotes % 2 or b'"' in block) and _ESCAPE.search(block):
                break
            if b'"' in block:
                n_quotes += count_bytes(block, '"')
            n_passed += 1
            yield block
        else:
            return
        opening = b'"' * (n_quotes % 2)  # stands for the start of a cell that an earlier block left open
        rest: Iterator[bytes] = chain([block], blocks)
        # What settles the matter may be far below. A file is read again for it, so that it is not held meanwhile.
        rest, ahead = (rest, islice(source.blocks(), n_passed, None)) if source.is_file else tee(rest)
        spark = Quoting(r'[^"\\]*(?:\\["\\][^"\\]*)*', separators)
        is_spark = _is_spark(opening, ahead, spark, separators, notes)
        del ahead
        yield from _translated(source.name, opening, rest, spark) if is_spark else rest


def _is_spark(rest: bytes, blocks: Iterator[bytes], spark: Quoting, separators: str, notes: list[Note]) -> bool:
    """From the first row that the two ways of quoting would cut differently, the way that fits further wins."""
    ordinary = Quoting(r'[^"]*(?:""[^"]*)*', separators)
    either = Quoting(r'[^"\\]*(?:\\\\[^"\\]*)*', separators)
    differs = False
    for block in blocks:
        rows, rest = either.split(rest + block)
        differs = differs or (b"\\\\" in rows and any(b"\\" in cell for cell in either.cell.findall(rows)))
        if len(rest) > MAX_LINE_BYTES:
            break
    by_spark, by_ordinary = (len(quoting.split(rest)[0]) for quoting in (spark, ordinary))
    if by_spark == by_ordinary > 0 or (differs and not rest):
        notes.append(Note(f"backslashes in quoted cells are kept, but may be escapes; if so, {_REMEDY}"))
    return by_spark > by_ordinary


def _translated(name: str, opening: bytes, blocks: Iterator[bytes], spark: Quoting) -> Iterator[bytes]:
    rest, n_added = opening, len(opening)
    for block in blocks:
        rows, rest = spark.split(rest + block)
        if rows:
            yield spark.cell.sub(_unescaped, rows)[n_added:]
            n_added = 0
        if len(rest) > MAX_LINE_BYTES:
            break
    if rest:
        raise _mixed_quoting(name, rest.partition(b"\n")[0].decode(errors="replace"))


def _unescaped(cell: re.Match[bytes]) -> bytes:
    return b"\\".join([part.replace(b'\\"', b'""') for part in cell[0].split(b"\\\\")])


def refuse_escaped_quotes(where: str, row: str, separator: str) -> None:
    """Name the cause, if a row that makes no sense as ordinary CSV would do so with backslashes as escapes."""
    if '\\"' in row and Quoting(r'[^"\\]*(?:\\.[^"\\]*)*', separator).rows.fullmatch(f"{row}\n".encode()):
        raise _mixed_quoting(where, row)


def _mixed_quoting(where: str, line: str) -> RledError:
    return RledError(
        f"{where}: quotes are escaped with a backslash, but not throughout, or the file is cut short (see "
        f"{quoted(line)}); double each quote within a cell or, {_REMEDY}"
    )
