"""Dates and times, for the order of steps and as context."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rled.arrays import Floats
from rled.errors import RledError
from rled.io.cells.cells import Cells
from rled.io.cells.numbers import NOT_FINITE, are_numbers, parse_numbers
from rled.io.table import Table

_NUMERIC_DATE = re.compile(r"([0-9]{1,4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,4})(?![0-9])(.*)")
_ZONED = re.compile(r"(:[0-9]{2}(?:\.[0-9]+)?) ?(?:Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?)$")
_MICROSECONDS_A_DAY = 86_400e6
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NAMED_DATE = re.compile(
    rf"(?:[0-9]{{1,2}}[ .-]+{_MONTH}|{_MONTH}\.? [0-9]{{1,2}})[ ,.-]+[0-9]{{2,4}}\b", re.IGNORECASE
)
# Where the year, the month and the day stand among a date's three numbers.
_ORDERS = ((0, 1, 2), (2, 1, 0), (2, 0, 1))
_CLOCK_TIME = re.compile(r"[0-2]?[0-9](:[0-5][0-9]){1,2}(\.[0-9]+)?( ?[AaPp][Mm])?")
_HEAD_ROWS = 1000
_EPOCHS = ((-25_569, 1), (0, 86_400), (0, 86_400e3), (0, 86_400e6))  # Excel's; Unix in s, ms and µs
_PLAUSIBLE_DAYS = (7305, 29_220)  # 1990 to 2050


def is_date(text: str) -> bool:
    return (
        any(_year_first(text, order) for order in _ORDERS)
        if _NUMERIC_DATE.fullmatch(text)
        else bool(_NAMED_DATE.match(text))
    )


def numbered_days(cells: Cells, may_be_epochs: bool = True) -> Floats | None:
    """Days since 1970, if a column of numbers holds 20250131 and the like; or Unix or Excel times."""
    if (numbers := _plain_numbers(cells)) is None:
        return None
    values = numbers[~np.isnan(numbers)]
    if not len(values):
        return None
    low, high = values.min(), values.max()
    if low > 1950_00_00 and high < 2100_00_00 and not (values % 1).any():
        levels, codes = np.unique(numbers, return_inverse=True)
        days = _days([f"{level:.0f}" for level in levels], "%Y%m%d")[codes]
        return days if np.isnan(days).sum() == np.isnan(numbers).sum() else None
    if may_be_epochs:
        for first_day, per_day in _EPOCHS:
            if first_day + low / per_day > _PLAUSIBLE_DAYS[0] and first_day + high / per_day < _PLAUSIBLE_DAYS[1]:
                return first_day + numbers / per_day
    return None


def _plain_numbers(cells: Cells) -> Floats | None:
    """Only if the first is large enough for a date, since most columns are not."""
    filled = cells[:_HEAD_ROWS][~cells[:_HEAD_ROWS].missing()].texts()[:1]
    if not (filled and parse_numbers(filled, ".")[0] > _PLAUSIBLE_DAYS[0]):
        return None
    numbers = parse_numbers(cells.array, ".")
    return numbers if cells.missing()[np.isnan(numbers)].all() else None


def holds_dates(parts: Sequence[Cells]) -> bool:
    """Whether most cells are dates or clock times that are written as such."""
    texts = [text for cells in parts if cells.is_text for text in cells.sample if text.lower() not in NOT_FINITE]
    n_dates = sum(is_date(text) or bool(_CLOCK_TIME.fullmatch(text)) for text in texts)
    return bool(2 * n_dates > len(texts) and 2 * are_numbers(texts).sum() < len(texts))


def read_dates(table: Table, column: str, date_format: str | None) -> Floats:
    """Each cell's rank in time, or NaN. 01/02/2024 is refused if its two readings order the rows differently."""
    return _agreed(table, column, list(map(_ranks, _readings(table[column], date_format))))


def read_days(table: Table, column: str, date_format: str | None) -> Floats:
    """Days since 1970, or NaN. 01/02/2024 is refused unless other cells settle it."""
    return _agreed(table, column, _readings_by_any_format(table[column], date_format))


def without_zones(cells: Cells) -> Cells | None:
    """The times as their own clocks showed them, if any has a zone."""
    if not any(map(_ZONED.search, cells.sample)):
        return None
    return Cells(pc.replace_substring_regex(cells.array, _ZONED.pattern, r"\1"))


def _agreed(table: Table, column: str, readings: list[Floats]) -> Floats:
    first, *others = readings
    for other in others:
        if not np.array_equal(first, other, equal_nan=True):
            row = int((~np.isclose(first, other, rtol=0, equal_nan=True)).argmax())
            raise RledError(
                f"{table.where(row, column)}: in {table.shown(row, column)} the day or the month may come first; "
                "say which, as in --date-format %d/%m/%Y"
            )
    return first


def read_times(table: Table, column: str, date_format: str | None) -> Floats:
    """Days since 1970, or NaN. Of two readings either tells the days apart, which is all that adjusting needs."""
    if (days := numbered_days(table[column])) is not None:
        return days
    return _readings_by_any_format(table[column], date_format)[0]


def _readings_by_any_format(cells: Cells, date_format: str | None) -> list[Floats]:
    """The format may be that of another column."""
    readings = _readings(cells, date_format)
    return _readings(cells, None) if date_format and np.isnan(readings[0]).all() else readings


def _readings(cells: Cells, date_format: str | None) -> list[Floats]:
    """Each cell's time in days, under every order of day, month and year that reads the most cells."""
    if cells.is_text and not date_format:
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):  # quick, for a time stamp in every row
                stamps = pc.if_else(cells.blanks, None, cells.array).cast(pa.timestamp("us", zone))
                return [stamps.cast(pa.int64()).to_numpy() / _MICROSECONDS_A_DAY]
    texts, codes = cells.coded
    if date_format:
        return [_days(texts, date_format)[codes]]
    rewritten = {tuple(_year_first(text, order) for text in texts) for order in _ORDERS}
    fewest = min(dates.count("") for dates in rewritten)
    return [_days(list(dates), "mixed")[codes] for dates in sorted(rewritten) if dates.count("") == fewest]


def _ranks(days: Floats) -> Floats:
    return np.where(np.isnan(days), np.nan, 1.0 + np.unique(days, return_inverse=True)[1])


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


def _days(texts: list[str], date_format: str) -> Floats:
    import pandas as pd  # slow to import, and only dates need it

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            times = pd.to_datetime(pd.Series(texts, dtype=object), format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise RledError(f"--date-format {date_format}: {error}") from None
    return ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan)
