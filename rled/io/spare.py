"""Columns that exports carry along and that make no state: dates, ids, and columns with nothing in them."""

import re
from collections.abc import Sequence

import numpy as np

from rled.io.cells.missing import is_missing
from rled.io.cells.numbers import is_number
from rled.io.states import holds_dates
from rled.io.table import TEXT, Cells, factorise

DATES = "holds dates"

_ROWS_TO_TELL_AN_ID = 30
_ROWS_TO_TELL_AN_UNNAMED_ID = 200
ID_NAME = re.compile(r"(?i:(?:^|[ _.\-])(?:id|uuid|guid|key|ref|no|nr|number))$|[a-z]I[dD]$")


def why_spare(name: str, parts: Sequence[Cells]) -> str | None:
    """Why a column with these cells, in one table or several, is no part of the state. None if it may be."""
    if all(is_missing(cells[:1]).all() and is_missing(cells).all() for cells in parts):
        return "is empty"
    if holds_dates(parts):
        return DATES
    cells = max(parts, key=len)
    if ID_NAME.search(name):
        fewest = _ROWS_TO_TELL_AN_ID
    elif cells.dtype == TEXT and not any(map(is_number, cells[:_ROWS_TO_TELL_AN_ID].tolist())):
        fewest = _ROWS_TO_TELL_AN_UNNAMED_ID
    else:
        return None
    return "differs in every row, like an id" if len(cells) >= fewest and not repeats(cells) else None


def repeats(cells: Cells) -> bool:
    if cells.dtype != TEXT:
        return len(np.unique(cells)) < len(cells)
    return bool(np.bincount(factorise(cells)[1]).max() > 1)
