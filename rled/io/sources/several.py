"""The files that a folder, a pattern or a list names, and several files as one table."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from rled.errors import RledError
from rled.io.cells.cells import Cells
from rled.io.sources.blocks import PACKED_SUFFIXES
from rled.io.sources.minari import find_minari
from rled.io.sources.typed_files import ARROW_KINDS
from rled.io.table import PLACES_A_FILE, Table
from rled.io.text import listed

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".xlsx", ".npz", *ARROW_KINDS, *PACKED_SUFFIXES)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_VERSIONED_TABLES = {"Delta Lake": "_delta_log", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}


def files_of(source: Any) -> list[str]:
    """The files that a source names, if any. A folder's hidden files and markers such as _SUCCESS are passed over."""
    files = [file for name in _names_in(source) for file in _files_named(name)]
    _refuse_versioned_tables(files)
    return files


def _refuse_versioned_tables(files: Sequence[str]) -> None:
    """Their folders keep superseded Parquet files, and only their own logs say which rows are live."""
    paths = [Path(os.path.realpath(file)) for file in files if Path(file).suffix.lower() == ".parquet"]
    for folder in sorted({folder for path in paths for folder in path.parents}):
        for kind, marker in _VERSIONED_TABLES.items():
            if glob.glob(marker, root_dir=folder):  # noqa: PTH207
                raise RledError(
                    f"{folder} is a table of {kind}, whose files also hold deleted and replaced rows; load it with "
                    f"a reader for {kind}, and save it as plain Parquet outside that folder"
                )


def _names_in(source: Any) -> list[str]:
    names = source if isinstance(source, list | tuple) else [source]
    return list(map(os.fsdecode, names)) if all(isinstance(each, str | os.PathLike) for each in names) else []


def _files_named(name: str) -> list[str]:
    if os.path.isdir(name) and not find_minari(name):  # noqa: PTH112
        paths = [path for path in Path(name).rglob("*") if path.suffix.lower() in _TABLE_SUFFIXES and path.is_file()]
        shown = [path for path in paths if not any(part[0] in "._~" for part in path.relative_to(name).parts)]
        return sorted(map(str, shown)) or [name]
    if os.path.exists(name):  # noqa: PTH110
        return [name]
    matches = sorted(match for match in glob.glob(name, recursive=True) if Path(match).name[:1] != "_")  # noqa: PTH207
    return list(dict.fromkeys(file for match in matches for file in _files_named(match))) or [name]


def partitions_of(source: Any, files: Sequence[str]) -> list[dict[str, str]]:
    """Each file's columns that stand in the names of its folders, as in region=north, below those that were named."""
    roots = [Path(*takewhile(lambda part: glob.escape(part) == part, Path(name).parts)) for name in _names_in(source)]
    base = os.path.commonpath([path.absolute() for path in (*roots, *(Path(file).parent for file in files))])
    pairs = [
        [part.split("=", 1) for part in Path(file).parent.absolute().relative_to(base).parts if "=" in part]
        for file in files
    ]
    return [{unquote(key): unquote(value).replace(_NULL_PARTITION, "") for key, value in own} for own in pairs]


def with_constants(table: Table, values: dict[str, str]) -> Table:
    added = {
        name: Cells.of_text(pa.repeat(value, len(table))) for name, value in values.items() if not table.find(name)
    }
    return replace(table, held=table.held | added)


def concatenated(source: str, tables: Sequence[Table]) -> Table:
    """Files one below the other. They must have the same columns, in any order."""
    if len(tables) == 1:
        return tables[0]
    for table in tables:
        check_columns(tables[0], table)
    files = [table.source for table in tables]
    return stacked(source, [numbered(table, number, files) for number, table in enumerate(tables)])


def check_columns(first: Table, table: Table) -> None:
    for one, other in (first, table), (table, first):
        if lacking := [name for name in one.columns if not other.find(name)]:
            raise RledError(
                f"{other.source} lacks {listed(lacking)}, which {one.source} has; "
                "files that make one table need the same columns"
            )


def numbered(table: Table, number: int, files: Sequence[str]) -> Table:
    """As rows of the file with this `number` among the `files`."""
    offset = number * PLACES_A_FILE
    misfits = {place + offset: count for place, count in table.misfits.items()}
    return replace(table, places=table.places + offset, misfits=misfits, files=files)


def stacked(source: str, tables: Sequence[Table]) -> Table:
    first = tables[0]
    return Table(
        source,
        {name: partial(_stacked, tables, name) for name in first.columns},
        np.concatenate([table.places for table in tables]),
        first.unit,
        first.separator if all(table.separator == first.separator for table in tables) else "",
        {place: count for table in tables for place, count in table.misfits.items()},
        files=first.files,
        notes=[note for table in tables for note in table.notes],
        skipped=sum((table.skipped for table in tables), Counter()),
    )


def _stacked(tables: Sequence[Table], name: str) -> Cells:
    return Cells.stacked([table[str(table.find(name))] for table in tables])
