"""Dates in a step column. Only their order matters."""

import re
import warnings

import numpy as np

from rled.arrays import Floats
from rled.errors import RledError
from rled.io.table import Table, factorise

_NUMERIC_DATE = re.compile(r"([0-9]{1,4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,4})(?![0-9])(.*)")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NAMED_DATE = re.compile(
    rf"(?:[0-9]{{1,2}}[ .-]+{_MONTH}|{_MONTH}\.? [0-9]{{1,2}})[ ,.-]+[0-9]{{2,4}}\b", re.IGNORECASE
)
# Where the year, the month and the day stand among a date's three numbers.
_ORDERS = ((0, 1, 2), (2, 1, 0), (2, 0, 1))


def is_date(text: str) -> bool:
    return (
        any(_year_first(text, order) for order in _ORDERS)
        if _NUMERIC_DATE.fullmatch(text)
        else bool(_NAMED_DATE.match(text))
    )


def read_dates(table: Table, column: str, date_format: str | None) -> Floats:
    """Each cell's rank in time, or NaN. 01/02/2024 is refused if its two readings order the rows differently."""
    texts, codes = factorise(table.columns[column])
    if date_format:
        return _ranks(texts, date_format)[codes]
    rewritten = {tuple(_year_first(text, order) for text in texts) for order in _ORDERS}
    fewest = min(dates.count("") for dates in rewritten)
    first, *others = (_ranks(list(dates), "mixed") for dates in sorted(rewritten) if dates.count("") == fewest)
    for other in others:
        if not np.array_equal(first, other, equal_nan=True):
            row = int((first != other)[codes].argmax())
            raise RledError(
                f"{table.where(row, column)}: in {table.shown(row, column)} the day or the month may come first; "
                "say which, as in --date-format %d/%m/%Y"
            )
    return first[codes]


def _year_first(text: str, order: tuple[int, int, int]) -> str:
    """A date of three numbers in ISO's order, or "" if they cannot stand in `order`. Other text is unchanged."""
    parts = _NUMERIC_DATE.fullmatch(text)
    if not parts:
        return text if any(map(str.isdigit, text)) else ""  # pandas would read "now" and "May"
    year, month, day = (parts[position + 1] for position in order)
    if len(year) not in (2, 4) or len(day) > 2 or not (1 <= int(month) <= 12 and 1 <= int(day) <= 31):
        return ""
    century = "" if len(year) == 4 else "20" if year < "69" else "19"
    return f"{century}{year}-{int(month):02}-{int(day):02}{parts[4]}"


def _ranks(texts: list[str], date_format: str) -> Floats:
    import pandas as pd  # slow to import, and only dates need it

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            times = pd.to_datetime(pd.Series(texts, dtype=object), format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise RledError(f"--date-format {date_format}: {error}") from None
    return times.rank(method="dense").to_numpy(dtype=float)
