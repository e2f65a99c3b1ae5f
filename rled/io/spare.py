"""Columns that exports carry along and that make no state: dates, ids, and columns with nothing in them."""

import re
from collections.abc import Sequence
from enum import Enum

import numpy as np

from rled.io.cells.dates import numbered_days
from rled.io.cells.missing import is_missing
from rled.io.cells.numbers import is_number
from rled.io.states import holds_dates
from rled.io.table import TEXT, Cells, factorise

_ROWS_TO_TELL_AN_ID = 30
_ROWS_TO_TELL_AN_UNNAMED_ID = 200
_NEARLY_EVERY_ROW = 0.9
_FEWEST_UNITS = 20  # an id with fewer values is more likely a kind, such as a plan

ID_NAME = re.compile(r"(?i:(?:^|[ _.\-])(?:id|uuid|guid|key|ref|no|nr|number))$|[a-z]I[dD]$")
_PLAIN_ID_NAME = re.compile(r"(?i:(?:^|[ _.\-])(?:id|uuid|guid))$|[a-z]I[dD]$")
PERSON_NAME = re.compile(
    r"(?i)(?:customer|client|user|member|account|patient|subject|participant|person|household|student|employee|visitor)"
    r"[ _.\-]?(?:id|key|ref|no|nr|number|code)?"
)


class Spare(Enum):
    EMPTY = "is empty"
    DATES = "holds dates"
    ROW_ID = "differs in nearly every row, like an id"
    REPEATING_ID = "is an id that repeats"


def why_spare(name: str, parts: Sequence[Cells]) -> Spare | None:
    """Why a column with these cells, in one table or several, is no part of the state. None if it may be."""
    if all(is_missing(cells[:1]).all() and is_missing(cells).all() for cells in parts):
        return Spare.EMPTY
    if holds_dates(parts) or all(numbered_days(name, cells) is not None for cells in parts):
        return Spare.DATES
    cells = max(parts, key=len)
    may_be_unit = _PLAIN_ID_NAME.search(name) or PERSON_NAME.fullmatch(name)
    if may_be_unit or ID_NAME.search(name):
        fewest = _ROWS_TO_TELL_AN_ID
    elif cells.dtype == TEXT and not any(map(is_number, cells[:_ROWS_TO_TELL_AN_ID].tolist())):
        fewest = _ROWS_TO_TELL_AN_UNNAMED_ID
    else:
        return None
    if len(cells) < fewest:
        return None
    n_values = count_values(cells)
    if may_be_unit and _FEWEST_UNITS <= n_values < len(cells):
        return Spare.REPEATING_ID
    return Spare.ROW_ID if n_values >= _NEARLY_EVERY_ROW * len(cells) else None


def count_values(cells: Cells) -> int:
    return len(factorise(cells)[0] if cells.dtype == TEXT else np.unique(cells))


def repeats(cells: Cells) -> bool:
    return count_values(cells) < len(cells)
