"""Opening whatever a user passes as a table."""

import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from rled.data.archive import read_arrays
from rled.errors import RledError
from rled.io.sources import statistical, typed_files
from rled.io.sources.blocks import PACKED_SUFFIXES, TextSource, only_member, unpacked
from rled.io.sources.delimited import read_delimited
from rled.io.sources.episode_names import with_episode_names
from rled.io.sources.frames import from_arrays, from_arrow, from_frame, from_matrix, from_records
from rled.io.sources.header import Wanted
from rled.io.sources.minari import find_minari, read_minari
from rled.io.sources.several import concatenated, files_of, partitions_of, with_constants
from rled.io.sources.typed_files import ARROW_KINDS
from rled.io.sources.workbook import read_workbook
from rled.io.table import Table, check_size
from rled.io.text import listed

Source = Any
"""A path, pattern or folder, or a list of those; a stream; a frame; a mapping of arrays; an array; a Minari set."""

_WORKBOOK = re.compile(r"(.*\.xls[xm])(?:#(.+))?", re.IGNORECASE)
_READERS = {
    **dict.fromkeys(
        ARROW_KINDS, lambda path, wanted: typed_files.read_arrow_file(path, ARROW_KINDS[path.suffix.lower()], wanted)
    ),
    ".sas7bdat": statistical.read_sas,
    ".xpt": statistical.read_sas_transport,
    ".dta": statistical.read_stata,
    ".npz": lambda path, wanted: from_arrays(str(path), read_arrays(path, without=["infos"]), wanted),
}
_TEXT_READERS = {
    ".json": typed_files.read_json,
    ".jsonl": typed_files.read_json_lines,
    ".ndjson": typed_files.read_json_lines,
}
_UNREAD = {
    suffix: kind
    for kind, suffixes in {
        "RData": ".rdata .rda",
        "R's RDS": ".rds",
        "SPSS": ".sav .zsav .por",
        "MATLAB": ".mat",
        "HDF5": ".h5 .hdf5",
        "Avro": ".avro",
        "ORC": ".orc",
        "Database": ".db .sqlite .sqlite3 .duckdb .mdb .accdb",
        "Pickle": ".pkl .pickle",
        "NumPy's npy": ".npy",
        "Archive": ".tar .tgz .7z .rar",
        "Excel's xls and xlsb": ".xls .xlsb",
        "OpenDocument": ".ods",
        "Numbers": ".numbers",
    }.items()
    for suffix in suffixes.split()
}


def open_table(source: Source, name: str, wanted: Wanted) -> Table:
    """`name` stands for a source that has none."""
    return with_episode_names(_opened(source, name, wanted), wanted.spec)


def _opened(source: Source, name: str, wanted: Wanted) -> Table:
    if isinstance(source, Table):
        return source
    is_row = wanted.needed is not None and isinstance(source, list | tuple)  # a list of text is then one state
    if not is_row and (files := files_of(source)):
        if len(set(map(os.path.realpath, files))) < len(files):
            raise RledError(f"a file is named twice among {listed(files)}")
        name, tables, n_rows = f"{files[0]} and {len(files) - 1:,} more", [], 0
        for file, constants in zip(files, partitions_of(source, files), strict=True):
            tables.append(with_constants(_open_file(file, wanted), constants))
            n_rows += len(tables[-1])
            check_size(name, n_rows, len(tables[0].columns), wanted.most)
        return concatenated(name, tables)
    if hasattr(source, "readline"):
        encoding = None if isinstance(source, io.TextIOBase) else wanted.spec.encoding
        return _read_text(TextSource(name, partial(nullcontext, source), encoding), "", wanted)
    if hasattr(source, "iterate_episodes"):
        return read_minari(name, Path(source.storage.data_path), wanted, source.episode_indices)
    if hasattr(source, "to_frame") and hasattr(source, "iloc"):  # a series is one column, or else one row
        needed = wanted.needed or ()
        is_column = len(needed) == 1 and needed[0] not in source.index
        return from_frame(name, source.to_frame(*needed) if is_column else source.to_frame().T, wanted)
    if hasattr(source, "iloc"):
        return from_frame(name, source, wanted)
    if hasattr(source, "__arrow_c_stream__"):
        from pyarrow import dataset  # slow to import

        return from_arrow(name, dataset.dataset(pa.table(source)), wanted)
    if isinstance(source, Mapping):
        return from_arrays(name, source, wanted)
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        return from_records(name, source, wanted)
    return from_matrix(name, source, wanted)


def _open_file(name: str, wanted: Wanted) -> Table:
    path = Path(name)
    with reading(name):
        if name == "-":
            stream = partial(nullcontext, sys.stdin.buffer)
            return _read_text(TextSource("standard input", stream, wanted.spec.encoding), "", wanted)
        if workbook := _WORKBOOK.fullmatch(name):
            return read_workbook(Path(workbook[1]), workbook[2], wanted.header_names)
        if not path.is_file() and (folder := find_minari(name)):
            return read_minari(name, folder, wanted)
        if path.suffix.lower() in _READERS:
            return _READERS[path.suffix.lower()](path, wanted)
        suffix = _unpacked_suffix(path)
        if suffix in (*_READERS, ".xlsx"):
            raise RledError(f"{name}: a packed {suffix} file is not read; unpack it first")
        if suffix in _UNREAD:
            raise RledError(f"{name}: {_UNREAD[suffix]} files are not read; save the table as CSV or Parquet")
        return _read_text(_text_of(name, wanted), suffix, wanted)


def delimited_text(name: str, wanted: Wanted) -> TextSource | None:
    """None for a file of any other kind."""
    is_other = _WORKBOOK.fullmatch(name) or _unpacked_suffix(Path(name)) in (
        *_READERS,
        *_TEXT_READERS,
        *_UNREAD,
        ".xlsx",
    )
    return None if is_other else _text_of(name, wanted)


@contextmanager
def reading(name: str, encoding: str | None = None) -> Iterator[None]:
    """What a damaged file, or one in another `encoding`, makes the libraries raise, in our own words."""
    try:
        yield
    except UnicodeError:
        raise RledError(
            f"{name} is not {encoding or 'UTF-8'} text; save it as CSV UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16"
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        raise RledError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def _unpacked_suffix(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix not in PACKED_SUFFIXES:
        return suffix
    return Path(only_member(path) if suffix == ".zip" else path.stem).suffix.lower()


def _text_of(name: str, wanted: Wanted) -> TextSource:
    path = Path(name)
    size = None if path.suffix.lower() in PACKED_SUFFIXES else path.stat().st_size
    return TextSource(name, partial(unpacked, path), wanted.spec.encoding, path.is_file(), size)


def _read_text(source: TextSource, suffix: str, wanted: Wanted) -> Table:
    with reading(source.name, source.encoding):
        return _TEXT_READERS.get(suffix, read_delimited)(source, wanted)
