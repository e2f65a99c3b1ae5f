"""A text file, packed or not and in any encoding, as blocks of whole lines in UTF-8."""

import codecs
import io
import lzma
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rled.errors import RledError
from rled.io.table import Size, TooLarge, check_size, is_within_limits
from rled.io.text import listed

MAX_LINE_BYTES = 2**20
MAX_BYTES = 2**32
BLOCK_BYTES = 2**21
ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PACKED_SUFFIXES = (*ARROW_CODECS, ".xz", ".zip")


@dataclass(frozen=True)
class TextSource:
    """`open` gives its bytes. It can be called again only if it `is_file`. A plain file has a `size`.

    One that `is_scanned` is never held whole, and so may have any length.
    """

    name: str
    open: Callable[[], AbstractContextManager[Any]]
    encoding: str | None
    is_file: bool = False
    size: int | None = None
    is_scanned: bool = False

    def blocks(self) -> Generator[bytes, None, None]:
        """Each ends with a line feed, which stands for any kind of line end."""
        rest = b""
        for number, chunk in enumerate(self._chunks()):
            chunk = chunk if number else chunk.removeprefix(codecs.BOM_UTF8)
            # A carriage return at the very end may be half of a line end.
            end = 1 + (chunk.rfind(b"\n") if b"\n" in chunk else chunk.rfind(b"\r", 0, -1))
            if end:
                yield _with_line_feeds(b"".join([rest, memoryview(chunk)[:end]]))
            rest = chunk[end:] if end else rest + chunk
            if len(rest) > MAX_LINE_BYTES:
                raise RledError(f"{self.name} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes")
        if rest:
            yield _with_line_feeds(rest + b"\n")

    def whole(self) -> bytes:
        """For a format whose lines mean nothing, and so may have any length."""
        return b"".join(self._chunks())

    def check_lines(self, n_above: int, n_columns: int, line_bytes: float, most: Size | None = None) -> None:
        """Refuse a file that is past the limits before any of it is kept. Every line counts as a row.

        A plain file is spared this pass if lines a fifth shorter than the usual `line_bytes` would keep it within them.
        """
        if not self.is_file or (self.size and is_within_limits(1.25 * self.size / line_bytes, n_columns, most)):
            return
        n_lines = -n_above
        for chunk in self._chunks():
            n_lines += count_lines(chunk)
            check_size(self.name, n_lines, n_columns, most)

    def count_lines(self) -> int:
        return sum(map(count_lines, replace(self, is_scanned=True).blocks()))

    def _chunks(self) -> Iterator[bytes]:
        size = 0
        with self.open() as file:
            stream = pa.transcoding_input_stream(pa.PythonFile(_Bytes(file), "r"), self.encoding or "utf-8", "utf-8")
            while chunk := stream.read(BLOCK_BYTES):
                if (size := size + len(chunk)) > MAX_BYTES and not self.is_scanned:
                    raise TooLarge(f"{self.name} has more than the limit of {MAX_BYTES:,} bytes of text")
                yield chunk


def count_lines(block: bytes) -> int:
    return count_bytes(block, "\n")


def count_bytes(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))  # far quicker than bytes.count


def _with_line_feeds(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


@contextmanager
def unpacked(path: Path) -> Iterator[Any]:
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        if suffix in ARROW_CODECS:
            yield pa.CompressedInputStream(file, ARROW_CODECS[suffix])
        elif suffix == ".xz":
            with lzma.open(file) as stream:
                yield stream
        elif suffix == ".zip":
            with zipfile.ZipFile(file) as archive, archive.open(only_member(path)) as stream:
                yield stream
        else:
            yield file


def only_member(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if not (each.is_dir() or Path(each.filename).name[0] == ".")]
    if len(members) != 1:
        names = listed(each.filename for each in members) or "nothing"
        raise RledError(f"{path} must hold one table, and holds {names}; unpack it, and name the files")
    if members[0].flag_bits & 1:
        raise RledError(f"{path} is locked with a password; unpack it first")
    return members[0].filename


class _Bytes(io.RawIOBase):
    """Any stream as one of bytes, which stays open when this is closed."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        return data.encode() if isinstance(data, str) else data
