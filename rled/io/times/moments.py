"""Columns that say when, and the time at which the records stop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rled.arrays import Floats
from rled.errors import RledError
from rled.io.cells.cells import Cells
from rled.io.cells.dates import has_time_zones, numbered_days, read_days
from rled.io.cells.numbers import NumberReader, are_numbers
from rled.io.faults import Faults
from rled.io.spec import Spec
from rled.io.table import Table
from rled.io.text import quoted

NO_TIME = "is not a date or a number"

_DIGITS = 9  # of a day, which is a ten-thousandth of a second
_FEWEST_TIMES = 20


@dataclass(frozen=True, eq=False)
class Moments:
    """A `column`'s `values` (N,), NaN for a gap: days since 1970 in UTC if they `are_dates`, or else as written."""

    column: str
    values: Floats
    are_dates: bool
    are_zoned: bool = False

    @classmethod
    def read(cls, table: Table, column: str, spec: Spec) -> "Moments":
        """Unix and Excel times look like any numbers, so they are dates only if a flag names a unit of time."""
        cells = table[column]
        filled = cells[~cells.missing()]
        if filled.is_text and 2 * are_numbers(filled.sample).sum() < len(filled.sample):
            return cls(column, read_days(table, column, spec.date_format), True, has_time_zones(filled))
        days = numbered_days(cells, any(span and span.unit for span in (spec.window, spec.period)))
        return cls(column, NumberReader(table, spec.decimal).read(column) if days is None else days, days is not None)

    @property
    def are_whole_days(self) -> bool:
        return self.are_dates and not np.nansum(self.values % 1)

    def comparable_with(self, later: "Moments") -> "Moments":
        """These, cut down to their days if the `later` ones have no time of day."""
        if np.isnan(later.values).all():
            return self
        if self.are_dates != later.are_dates:
            dated, plain = (self, later) if self.are_dates else (later, self)
            raise RledError(
                f"{quoted(dated.column)} holds dates and {quoted(plain.column)} plain numbers; write both alike"
            )
        if later.are_whole_days:
            return replace(self, values=np.floor(self.values))
        if self.are_zoned != later.are_zoned and not self.are_whole_days:
            zoned, bare = ("decisions", "events") if self.are_zoned else ("events", "decisions")
            raise RledError(
                f"the {zoned}' times have a time zone and the {bare}' have none, so they cannot be put in order; "
                "write both with their zones, or both in one zone without it"
            )
        return self

    def shown(self, value: float) -> str:
        if not self.are_dates:
            return f"{value:.12g}"
        return str(np.datetime64(round(value * 86_400), "s")).replace("T", " ").removesuffix(" 00:00:00")


def elapsed(start: Floats | float, end: Floats | float) -> Floats:
    """Without the rounding error that would put an event on the wrong side of a window's end."""
    return np.round(np.subtract(end, start), _DIGITS)


def given_end(spec: Spec, like: Moments) -> tuple[float, float] | None:
    """--as-of, and the latest time that it allows. A date with no time of day allows all of that day."""
    if spec.as_of is None:
        return None
    table = Table("--as-of", {like.column: Cells.of(np.array([spec.as_of], dtype=object))}, np.ones(1, dtype=int))
    wanted = "a date, as in 2026-12-01" if like.are_dates else f"a number, as {quoted(like.column)} holds"
    try:
        end = Moments.read(table, like.column, spec)
    except RledError:
        end = None
    if end is None or np.isnan(end.values[0]) or end.are_dates != like.are_dates:
        raise RledError(f"--as-of {spec.as_of}: expected {wanted}")
    value = float(end.values[0])
    return value, value + 1 - 10.0**-_DIGITS if like.are_dates and ":" not in spec.as_of else value


def add_time_faults(faults: Faults, table: Table, moments: Moments, spec: Spec, may_be_blank: bool = False) -> Floats:
    """The `moments`' values, with NaN for each that is at fault."""
    is_bad = np.isnan(moments.values) & ~(table[moments.column].missing() & may_be_blank)
    faults.add(is_bad, moments.column, NO_TIME)
    if np.isnan(moments.values).all() or (end := given_end(spec, moments)) is None:
        return moments.values
    faults.add(moments.values > end[1], moments.column, f"is after --as-of {spec.as_of}")
    return np.where(moments.values > end[1], np.nan, moments.values)


def end_of_records(spec: Spec, like: Moments, times: Sequence[Floats]) -> float:
    """--as-of, or else the latest of the `times`, unless that may be a slip or stand for never."""
    latest = max(float(np.nanmax(each, initial=-np.inf)) for each in times)
    if end := given_end(spec, like):
        return max(end[0], latest)
    distinct = np.unique(np.concatenate([each[~np.isnan(each)] for each in times]))
    is_leap = np.diff(distinct) > distinct[:-1] - distinct[:1]
    is_leap[:_FEWEST_TIMES] = False
    if is_leap.any():
        raise RledError(
            f"the time {like.shown(distinct[is_leap.argmax() + 1])} lies far beyond all the earlier ones; correct it, "
            "leave the cell blank if it means not yet, or say when the records stop with --as-of"
        )
    return latest
