"""Opening whatever a user passes as a table."""

import glob
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import msgspec
import numpy as np

from rled.data.archive import read_arrays
from rled.errors import RledError
from rled.io.options import TableOptions
from rled.io.sources.delimited import checked_lines, read_delimited
from rled.io.sources.frames import from_arrays, from_arrow, from_frame, from_matrix, read_parquet
from rled.io.sources.minari import find_minari, read_minari
from rled.io.sources.several import concatenated
from rled.io.sources.workbook import read_workbook
from rled.io.table import Table, check_size, listed

Source = Any
"""A path, pattern or folder, or a list of those; a stream; a frame; a mapping of arrays; an array; a Minari set."""

_UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".zip", ".pkl", ".pickle", ".npy")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx", ".npz")


def files_of(source: Source) -> list[str]:
    """The files that a source names, if any. A folder's hidden files and markers such as _SUCCESS are passed over."""
    if isinstance(source, list | tuple) and all(isinstance(each, str | os.PathLike) for each in source):
        return [file for each in source for file in files_of(each)]
    if not isinstance(source, str | os.PathLike):
        return []
    name = os.fsdecode(source)
    if os.path.isdir(name) and not find_minari(name):  # noqa: PTH112
        paths = [path for path in Path(name).rglob("*") if path.suffix.lower() in _TABLE_SUFFIXES and path.is_file()]
        if partition := next((path.parent.name for path in paths if "=" in str(path.parent.relative_to(name))), None):
            raise RledError(
                f"{name} keeps a column in its folders' names, as in {partition}; read it with pandas.read_parquet"
            )
        return sorted(
            str(path) for path in paths if not any(part[0] in "._~" for part in path.relative_to(name).parts)
        ) or [name]
    return [name] if os.path.exists(name) else sorted(glob.glob(name)) or [name]  # noqa: PTH110, PTH207


def open_table(
    source: Source, name: str, wanted: Collection[str], options: TableOptions, positions: list[str] | None = None
) -> Table:
    """`wanted` holds names that mark the header. `name` and `positions` name a bare array and its columns."""
    is_row = positions is not None and isinstance(source, list | tuple)  # a list of text is then one state
    if not is_row and (files := files_of(source)):
        if len(set(map(os.path.realpath, files))) < len(files):
            raise RledError(f"a file is named twice among {listed(files)}")
        return concatenated(
            f"{files[0]} and {len(files) - 1:,} more", [_open_file(file, wanted, options) for file in files]
        )
    if hasattr(source, "readline"):
        return _read_text(
            name,
            lambda: nullcontext(source) if isinstance(source, io.TextIOBase) else _decoded(source, options),
            wanted,
            options,
        )
    if hasattr(source, "iterate_episodes"):
        return read_minari(name, Path(source.storage.data_path), source.episode_indices)
    if hasattr(source, "to_frame") and hasattr(source, "iloc"):  # a series is one column, or else one row
        is_column = positions is not None and len(positions) == 1 and positions[0] not in source.index
        return from_frame(name, source.to_frame(*positions or ()) if is_column else source.to_frame().T)
    if hasattr(source, "iloc"):
        return from_frame(name, source)
    if hasattr(source, "__arrow_c_stream__"):
        return from_arrow(name, source)
    if isinstance(source, Mapping):
        return from_arrays(name, source)
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        return _from_records(name, source)
    return from_matrix(name, source, positions)


def _open_file(name: str, wanted: Collection[str], options: TableOptions) -> Table:
    path = Path(name)
    try:
        if workbook := re.fullmatch(r"(.*\.xls[xm])(?:#(.+))?", name, re.IGNORECASE):
            return read_workbook(Path(workbook[1]), workbook[2], wanted)
        if not path.is_file() and (folder := find_minari(name)):
            return read_minari(name, folder)
        suffix = path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            return read_parquet(path)
        if suffix == ".npz":
            return from_arrays(name, read_arrays(path))
        if suffix in _UNREAD_SUFFIXES:
            raise RledError(f"{name}: {suffix} files are not read; save the table as CSV, Parquet, JSON lines or xlsx")
        if name == "-":
            return _read_text("standard input", lambda: _decoded(sys.stdin.buffer, options), wanted, options)
        if suffix == ".gz":
            return _read_text(name, lambda: _decoded(gzip.open(path), options), wanted, options)
        as_it_is = path if path.is_file() else None  # a pipe can be read only once
        return _read_text(name, lambda: _decoded(path.open("rb"), options), wanted, options, as_it_is)
    except (OSError, EOFError, zlib.error) as error:
        raise RledError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def _decoded(stream: Any, options: TableOptions) -> TextIO:
    return io.TextIOWrapper(stream, options.encoding or "utf-8-sig", newline="")


def _read_text(
    name: str, opener: Callable[[], Any], wanted: Collection[str], options: TableOptions, path: Path | None = None
) -> Table:
    try:
        with opener() as file:
            if name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
                return _read_json_lines(name, file)
            return read_delimited(name, file, wanted, options, path)
    except UnicodeError:
        raise RledError(
            f"{name} is not {options.encoding or 'UTF-8'} text; save it as CSV UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16"
        ) from None
    except LookupError:
        raise RledError(f"--encoding: there is no text encoding called {options.encoding!r}") from None


def _read_json_lines(name: str, file: TextIO) -> Table:
    records: list[dict[str, Any]] = []
    places = []
    for number, line in enumerate(checked_lines(name, file), start=1):
        if line.strip():
            check_size(name, len(records) + 1, len(records[0]) if records else 0)
            try:
                records.append(msgspec.json.decode(line, type=dict[str, Any]))
            except msgspec.DecodeError as error:
                raise RledError(f"{name}, line {number} is no JSON object: {error}") from None
            places.append(number)
    return replace(_from_records(name, records), places=np.array(places), unit="line")


def _from_records(name: str, records: Sequence[Mapping[Any, Any]]) -> Table:
    keys = dict.fromkeys(key for record in records for key in record)
    return from_arrays(
        name, {key: np.fromiter((_cell(record.get(key)) for record in records), object) for key in keys}, len(records)
    )


def _cell(value: Any) -> Any:
    """A pandas series in a record is a vector like any other."""
    return value.to_numpy() if hasattr(value, "iloc") else value
