"""CSV output in which the user's text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from rled.errors import RledError
from rled.io.text import FORMULA_SIGN

_FORMULA = re.compile(rf"{FORMULA_SIGN}|[\t\r]")
_FIGURE = re.compile(r"[+-][$€£]?[0-9.,][0-9.,() -]*(?:[eE][+-]?[0-9]+|%)?")  # such as -5, +5% and +00 555 0100


def check_csv_name(name: str | None) -> None:
    if name and Path(name).suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
        raise RledError(f"{name}: the output is written as CSV, so give the file the ending .csv")


def csv_text(columns: Mapping[str, Sequence[Any]], with_header: bool = True) -> str:
    """None and NaN are empty cells."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if with_header:
        writer.writerow(map(as_text, columns))
    safe = (
        [as_text(cell) if isinstance(cell, str) else cell if cell == cell else None for cell in cells]
        for cells in columns.values()
    )
    writer.writerows(zip(*safe, strict=True))
    return text.getvalue()


@lru_cache(maxsize=1024)
def as_text(label: str) -> str:
    """An apostrophe keeps a spreadsheet from running the label as a formula. A mere figure can call nothing."""
    return f"'{label}" if _FORMULA.match(label) and not _FIGURE.fullmatch(label) else label
