"""Opening whatever a user passes as a table."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from rled.data.archive import read_arrays
from rled.errors import RledError
from rled.io.options import TableOptions
from rled.io.sources.delimited import read_delimited
from rled.io.sources.frames import from_arrays, from_frame, from_matrix, read_parquet
from rled.io.sources.minari import find_minari, read_minari
from rled.io.sources.workbook import read_workbook
from rled.io.table import Table

Source = Any
"""A path, a pandas frame, a mapping of arrays, an array or a Minari data set."""

_UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".gz", ".zip", ".pkl", ".pickle", ".npy")


def open_table(
    source: Source, name: str, wanted: Collection[str], options: TableOptions, positions: list[str] | None = None
) -> Table:
    """`wanted` holds names that mark the header. `name` and `positions` name a bare array and its columns."""
    if isinstance(source, str | os.PathLike):
        try:
            return _open_file(os.fsdecode(source), wanted, options)
        except OSError as error:
            raise RledError(f"cannot read {source}: {error.strerror or error}") from None
    if hasattr(source, "iterate_episodes"):
        return read_minari(name, Path(source.storage.data_path), source.episode_indices)
    if hasattr(source, "to_frame") and hasattr(source, "iloc"):  # a series is one column, or else one row
        is_column = positions is not None and len(positions) == 1 and positions[0] not in source.index
        return from_frame(name, source.to_frame(*positions or ()) if is_column else source.to_frame().T)
    if hasattr(source, "iloc"):
        return from_frame(name, source)
    if isinstance(source, Mapping):
        return from_arrays(name, source)
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        keys = dict.fromkeys(key for row in source for key in row)
        return from_arrays(name, {key: [row.get(key) for row in source] for key in keys}, len(source))
    return from_matrix(name, source, positions)


def _open_file(name: str, wanted: Collection[str], options: TableOptions) -> Table:
    if workbook := re.fullmatch(r"(.*\.xls[xm])(?:#(.+))?", name, re.IGNORECASE):
        return read_workbook(Path(workbook[1]), workbook[2], wanted)
    path = Path(name)
    if not path.is_file() and (folder := find_minari(name)):
        return read_minari(name, folder)
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return read_parquet(path)
    if suffix == ".npz":
        return from_arrays(name, read_arrays(path))
    if suffix in _UNREAD_SUFFIXES:
        raise RledError(f"{name}: {suffix} files are not read; save the table as CSV, Parquet or xlsx")
    return read_delimited(path, wanted, options)
