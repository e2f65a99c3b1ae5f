"""Columns that say when, and the time at which the records stop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from rled.arrays import Bools, Floats
from rled.errors import RledError
from rled.io.cells.cells import Cells, mask_of
from rled.io.cells.dates import numbered_days, read_days, without_zones
from rled.io.cells.numbers import NumberReader, holds_words
from rled.io.faults import Faults
from rled.io.spans import Span
from rled.io.spec import Spec
from rled.io.table import Table
from rled.io.text import quoted

_DIGITS = 9  # of a day, which is a ten-thousandth of a second
_NEARLY_ALL = 0.9
_NEVER = "9999-"  # as warehouses write it
_ABRUPT, _NOTABLE_LEAP = 8, 0.05
_FEW, _FEW_SHARE, _MORE = 5, 0.01, 30


@dataclass(frozen=True, eq=False)
class Moments:
    """A `column`'s `values` (N,), NaN for a gap: days since 1970 in UTC if they `are_dates`, or else as written.

    If they have time zones, `local` (N,) is what their own clocks showed.
    """

    column: str
    values: Floats
    are_dates: bool
    local: Floats | None = None

    @classmethod
    def read(cls, table: Table, column: str, spec: Spec) -> "Moments":
        """Unix and Excel times look like any numbers, so they are dates only if a flag names a unit of time."""
        cells = table[column]
        blanks = is_blank(cells)
        if not holds_words(cells[~blanks]):
            days = numbered_days(cells, spec.names_unit_of_time)
            values = NumberReader(table, spec.decimal).read(column) if days is None else days
            return cls(column, values, days is not None)

        def days_in(own: Cells) -> Floats:
            return np.where(blanks, np.nan, read_days(replace(table, held={column: own}), column, spec.date_format))

        bare = without_zones(cells)
        return cls(column, days_in(cells), True, None if bare is None else days_in(bare))

    @classmethod
    def stacked(cls, parts: Sequence["Moments"]) -> "Moments":
        local = (
            np.concatenate([part.clock for part in parts]) if any(part.local is not None for part in parts) else None
        )
        return replace(parts[0], values=np.concatenate([part.values for part in parts]), local=local)

    def __getitem__(self, rows: Bools) -> "Moments":
        return replace(self, values=self.values[rows], local=None if self.local is None else self.local[rows])

    @property
    def clock(self) -> Floats:
        return self.values if self.local is None else self.local

    @property
    def are_whole_days(self) -> bool:
        """Midnight in nearly every cell stands for no time of day."""
        return self.are_dates and np.sum(self.clock % 1 == 0) >= _NEARLY_ALL * np.sum(~np.isnan(self.clock))

    def comparable_with(self, later: "Moments") -> tuple["Moments", "Moments"]:
        """Both, and just their days as written if either has no time of day."""
        if np.isnan(later.values).all():
            return self, later
        if self.are_dates != later.are_dates:
            dated, plain = (self, later) if self.are_dates else (later, self)
            raise RledError(
                f"{quoted(dated.column)} holds dates and {quoted(plain.column)} plain numbers; write both alike"
            )
        if self.are_whole_days or later.are_whole_days:
            return self._days(), later._days()
        if (self.local is None) != (later.local is None):
            zoned, bare = ("events", "decisions") if self.local is None else ("decisions", "events")
            raise RledError(
                f"the {zoned}' times have a time zone and the {bare}' have none, so they cannot be put in order; "
                "write both with their zones, or both in one zone without it"
            )
        return self, later

    def length_of(self, span: Span, flag: str) -> float:
        return span.in_unit_of(self.column, self.are_dates, flag)

    def _days(self) -> "Moments":
        return replace(self, values=np.floor(self.clock), local=None)

    def shown(self, value: float) -> str:
        if not self.are_dates:
            return f"{value:.12g}"
        return str(np.datetime64(round(value * 86_400), "s")).replace("T", " ").removesuffix(" 00:00:00")


def is_blank(cells: Cells) -> Bools:
    return cells.missing() | (cells.is_text and mask_of(pc.starts_with(cells.array, _NEVER)))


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


def checked(moments: Moments, table: Table, spec: Spec, faults: Faults, may_be_to_come: bool = False) -> Moments:
    """With NaN for each that is at fault. What `may_be_to_come` is blank until it has."""
    column = moments.column
    faults.add(
        np.isnan(moments.values) & ~(is_blank(table[column]) & may_be_to_come), column, "is not a date or a number"
    )
    if np.isnan(moments.values).all() or (end := given_end(spec, moments)) is None:
        return moments
    is_late = np.minimum(moments.values, moments.clock) > end[1]
    # Leaving out just the rows whose event is scheduled would bias the rest.
    faults.add(is_late, column, f"is after --as-of {spec.as_of}", drops_rows=not may_be_to_come)
    local = None if moments.local is None else np.where(is_late, np.nan, moments.local)
    return replace(moments, values=np.where(is_late, np.nan, moments.values), local=local)


def end_of_records(spec: Spec, columns: Sequence[Moments]) -> float:
    """--as-of, or else the latest time in the `columns`, unless that may be a slip."""
    last = max(columns, key=lambda each: np.nanmax(each.values, initial=-np.inf))
    latest = float(np.nanmax(last.values, initial=-np.inf))
    if end := given_end(spec, columns[0]):
        return max(end[0], latest)
    others = max((np.nanmax(each.values, initial=-np.inf) for each in columns if each is not last), default=-np.inf)
    if (usual := _before_a_leap(last.values, float(others))) is not None:
        raise RledError(
            f"{quoted(last.column)} runs to {last.shown(usual)}, and then a few times lie far beyond, up to "
            f"{last.shown(latest)}; correct those, or say when the records stop with --as-of"
        )
    return latest


def _before_a_leap(values: Floats, others: float) -> float | None:
    """The time, no earlier than the `others`, after which the last few come far more thinly than those before."""
    values = np.sort(values[~np.isnan(values)])
    n_few = max(_FEW, int(_FEW_SHARE * len(values)))
    for count in (1, _FEW, n_few) if len(values) > 2 * _MORE else ():
        usual, earlier = values[-1 - count], values[-1 - count - max(_MORE, _FEW * count)]
        earlier = values[max(np.searchsorted(values, earlier) - 1, 0)]  # all of those may share one day
        leap = values[-1] - max(usual, others)
        if usual > earlier and leap > max(_ABRUPT * (usual - earlier), _NOTABLE_LEAP * (usual - values[0])):
            return float(max(usual, others))
    return None
