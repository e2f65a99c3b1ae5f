"""File formats that a library reads in one call: Parquet, Feather, JSON, Stata and SAS."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rled.errors import RledError
from rled.io.sources.blocks import TextSource
from rled.io.sources.frames import from_arrow, from_frame, from_records
from rled.io.sources.header import Wanted
from rled.io.table import MAX_ROWS, Table, check_size

_XPORT_ZERO = 16.0**-65  # what pandas makes of a 0 in a SAS transport file


@contextmanager
def _as(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (RledError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # these libraries pass on whatever a damaged file makes their parsers raise
        raise RledError(f"{path} is damaged or not a {kind} file ({str(error).partition(chr(10))[0]})") from None


def read_arrow_file(path: Path, kind: str, wanted: Wanted) -> Table:
    from pyarrow import dataset  # slow to import

    path.open("rb").close()  # Arrow's own error for an absent file does not say why
    with _as(path, kind):
        return from_arrow(str(path), dataset.dataset([str(path.absolute())], format=kind.lower()), wanted, first_row=1)


def read_stata(path: Path, wanted: Wanted) -> Table:
    with _as(path, "Stata"), pd.read_stata(path, iterator=True) as reader:
        return from_frame(str(path), reader.read(MAX_ROWS + 1), wanted, first_row=1)


def read_sas(path: Path, wanted: Wanted) -> Table:
    is_transport = path.suffix.lower() == ".xpt"
    encoding = wanted.options.encoding or ("utf-8" if is_transport else "infer")
    with _as(path, "SAS"), pd.read_sas(path, encoding=encoding, iterator=True) as reader:
        return from_frame(str(path), reader.read(MAX_ROWS + 1).replace(_XPORT_ZERO, 0.0), wanted, first_row=1)


def read_json(source: TextSource, wanted: Wanted) -> Table:
    """A list of records, or an object with a list or an object for each column."""
    try:
        content = json.loads(b"".join(source.blocks()))
    except json.JSONDecodeError as error:
        advice = "; if it has an object on each line, give it the ending .jsonl" if error.msg == "Extra data" else ""
        raise RledError(f"{source.name}, line {error.lineno} is not JSON: {error.msg}{advice}") from None
    try:
        frame = pd.DataFrame(content, dtype=object)
    except (ValueError, TypeError):
        raise RledError(f"{source.name} holds no table; it must be a list with an object for each row") from None
    return replace(from_frame(source.name, frame, wanted, first_row=1), unit="record")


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
