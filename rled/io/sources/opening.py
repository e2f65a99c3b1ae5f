"""Opening whatever a user passes as a table."""

import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from rled.data.archive import read_arrays
from rled.errors import RledError
from rled.io.sources import typed_files
from rled.io.sources.blocks import PACKED_SUFFIXES, TextSource, only_member, unpacked
from rled.io.sources.delimited import read_delimited
from rled.io.sources.frames import from_arrays, from_arrow, from_frame, from_matrix, from_records
from rled.io.sources.header import Wanted
from rled.io.sources.minari import find_minari, read_minari
from rled.io.sources.several import concatenated, files_of, partitions_of, with_constants
from rled.io.sources.workbook import read_workbook
from rled.io.table import Table
from rled.io.text import listed

Source = Any
"""A path, pattern or folder, or a list of those; a stream; a frame; a mapping of arrays; an array; a Minari set."""

_READERS = {
    **dict.fromkeys([".parquet", ".pq"], lambda path, wanted: typed_files.read_arrow_file(path, "Parquet", wanted)),
    **dict.fromkeys([".feather", ".arrow"], lambda path, wanted: typed_files.read_arrow_file(path, "Feather", wanted)),
    **dict.fromkeys([".sas7bdat", ".xpt"], typed_files.read_sas),
    ".dta": typed_files.read_stata,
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
    is_row = wanted.needed is not None and isinstance(source, list | tuple)  # a list of text is then one state
    if not is_row and (files := files_of(source)):
        if len(set(map(os.path.realpath, files))) < len(files):
            raise RledError(f"a file is named twice among {listed(files)}")
        tables = [_open_file(file, wanted) for file in files]
        tables = list(map(with_constants, tables, partitions_of(source, files)))
        return concatenated(f"{files[0]} and {len(files) - 1:,} more", tables)
    if hasattr(source, "readline"):
        encoding = None if isinstance(source, io.TextIOBase) else wanted.options.encoding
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
    path, encoding = Path(name), wanted.options.encoding
    try:
        if name == "-":
            return _read_text(
                TextSource("standard input", partial(nullcontext, sys.stdin.buffer), encoding), "", wanted
            )
        if workbook := re.fullmatch(r"(.*\.xls[xm])(?:#(.+))?", name, re.IGNORECASE):
            return read_workbook(Path(workbook[1]), workbook[2], wanted.header_names)
        if not path.is_file() and (folder := find_minari(name)):
            return read_minari(name, folder, wanted)
        suffix = path.suffix.lower()
        if suffix in _READERS:
            return _READERS[suffix](path, wanted)
        if suffix in PACKED_SUFFIXES:
            suffix = Path(only_member(path) if suffix == ".zip" else path.stem).suffix.lower()
            if suffix in (*_READERS, ".xlsx"):
                raise RledError(f"{name}: a packed {suffix} file is not read; unpack it first")
        if suffix in _UNREAD:
            raise RledError(f"{name}: {_UNREAD[suffix]} files are not read; save the table as CSV or Parquet")
        size = None if path.suffix.lower() in PACKED_SUFFIXES else path.stat().st_size
        return _read_text(TextSource(name, partial(unpacked, path), encoding, path.is_file(), size), suffix, wanted)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        raise RledError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def _read_text(source: TextSource, suffix: str, wanted: Wanted) -> Table:
    try:
        return _TEXT_READERS.get(suffix, read_delimited)(source, wanted)
    except UnicodeError:
        raise RledError(
            f"{source.name} is not {source.encoding or 'UTF-8'} text; save it as CSV UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16"
        ) from None
