"""File formats that a library reads in one call: Parquet, Feather and JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rled.errors import RledError
from rled.io.sources.blocks import TextSource
from rled.io.sources.frames import from_arrow, from_frame, from_records
from rled.io.sources.header import Wanted, find_header
from rled.io.table import Size, Table, check_size

ARROW_KINDS = {".parquet": "Parquet", ".pq": "Parquet", ".feather": "Feather", ".arrow": "Feather"}
_UNNAMED_LEVEL = re.compile(r"index|level_\d+")


@contextmanager
def parsed_as(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (RledError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # these libraries pass on whatever a damaged file makes their parsers raise
        raise RledError(f"{path} is damaged or not a {kind} file ({str(error).partition(chr(10))[0]})") from None


def read_arrow_file(path: Path, kind: str, wanted: Wanted) -> Table:
    with parsed_as(path, kind):
        return from_arrow(str(path), _dataset(path, kind), wanted, first_row=1)


def count_rows(path: Path, kind: str) -> int:
    with parsed_as(path, kind):
        return int(_dataset(path, kind).count_rows())


def arrow_parts(path: Path, kind: str, wanted: Wanted, size: Size) -> Iterator[Table]:
    """Consecutive tables of about this `size`. For a policy they hold only the columns that it may read."""
    from pyarrow import dataset

    with parsed_as(path, kind):
        data, first_row, held = _dataset(path, kind), 1, list[Any]()
        names = [name for name in data.schema.names if wanted.needed is None or wanted.may_need(name)]
        names = names or data.schema.names[:1]
        n_rows = size.rows_of(len(names))
        options = dataset.ParquetFragmentScanOptions(use_buffered_stream=True, pre_buffer=False)
        (fragment,) = data.get_fragments()
        # A scan of the whole file would read ahead of a slow consumer without bound.
        pieces = fragment.split_by_row_group() if kind == "Parquet" else [fragment]
        settings = {"fragment_scan_options": options} if kind == "Parquet" else {}
        batches = (
            batch
            for piece in pieces
            for batch in piece.to_batches(
                columns=names, batch_size=n_rows, batch_readahead=1, use_threads=False, **settings
            )
        )
        for batch in chain(batches, [None]):
            if batch is not None:
                held.append(batch)
            if held and (batch is None or 2 * sum(map(len, held)) > n_rows):
                yield from_arrow(str(path), dataset.dataset(held), wanted, first_row)
                first_row, held = first_row + sum(map(len, held)), []


def _dataset(path: Path, kind: str) -> Any:
    from pyarrow import dataset  # slow to import

    path.open("rb").close()  # Arrow's own error for an absent file does not say why
    return dataset.dataset([str(path.absolute())], format=kind.lower())


def read_json(source: TextSource, wanted: Wanted) -> Table:
    try:
        frame = _frame_of_json(json.loads(source.whole()), wanted)
    except json.JSONDecodeError as error:
        advice = "; if it has an object on each line, give it the ending .jsonl" if error.msg == "Extra data" else ""
        raise RledError(f"{source.name}, line {error.lineno} is not JSON: {error.msg}{advice}") from None
    except (RledError, UnicodeError):
        raise
    except (ValueError, TypeError, RecursionError):
        raise RledError(f"{source.name} holds no table; it must be a list with an object for each row") from None
    return replace(from_frame(source.name, frame, wanted, first_row=1), unit="record")


def _frame_of_json(content: Any, wanted: Wanted) -> pd.DataFrame:
    """From a list of records, an object of lists, or any other `orient` of pandas' `to_json`."""
    match content:
        case {"schema": {"fields": list()} as schema, "data": list(records)}:
            unnamed = [key for key in schema.get("primaryKey", ()) if _UNNAMED_LEVEL.fullmatch(key)]
            return pd.DataFrame(records, dtype=object).drop(columns=unnamed, errors="ignore")
        case {"columns": list(names), "data": list(rows)}:
            return pd.DataFrame(rows, columns=names, dtype=object)
        case dict() if content and all(isinstance(each, dict) for each in content.values()):
            # Rows within columns look like columns within rows, but for where the wanted names stand.
            header = find_header([list(content), list(next(iter(content.values())))], wanted.header_names)
            if header and header.n_wanted and header.position:
                return pd.DataFrame(list(content.values()), dtype=object)
    return pd.DataFrame(content, dtype=object)


def read_json_lines(source: TextSource, wanted: Wanted) -> Table:
    records: list[dict[str, Any]] = []
    places = []
    lines = (line for block in source.blocks() for line in block.split(b"\n")[:-1])
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            records.append(json.loads(line.decode()))
        except json.JSONDecodeError as error:
            raise RledError(f"{source.name}, line {number} is no JSON object: {error.msg}") from None
        if not isinstance(records[-1], dict):
            raise RledError(f"{source.name}, line {number} is no JSON object")
        places.append(number)
        check_size(source.name, len(records), len(records[0]))
        if len(records) == 1:
            source.check_lines(0, len(records[0]), len(line))
    return replace(from_records(source.name, records, wanted), places=np.array(places), unit="line")
