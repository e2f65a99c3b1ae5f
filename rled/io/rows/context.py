"""Reading the columns that no policy reads. A bad cell there is only a gap, since no decision depends on it."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pyarrow.compute as pc

from rled.arrays import Floats, Ints
from rled.data.context import CalendarColumn, Context
from rled.data.schema import MAX_INDICATORS, Column
from rled.io.cells.cells import MISSING_LABELS, Cells
from rled.io.cells.dates import read_times
from rled.io.cells.numbers import NumberReader
from rled.io.roles.roles import twin_of
from rled.io.spec import Spec
from rled.io.states import StateColumn, read_states
from rled.io.table import Table

_MOST_DATES = 6  # between which the gaps are taken
_NEARLY_ALL = 0.9
_ID_LENGTH = 40
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")  # from 1 January 1970


def read_context(
    table: Table, names: Sequence[str], spec: Spec, numbers: NumberReader, following: Ints
) -> tuple[Context | None, dict[str, tuple[str, ...]]]:
    """The context, and the table's columns from which each of its own was made.

    A next value comes from the column's twin, or else from the row that is `following`, or else stays as it is.
    """
    next_rows = np.where(following >= 0, following, np.arange(len(table)))
    parts: list[tuple[tuple[str, ...], Column, Floats, Floats]] = []
    times = {}
    for name in names:
        if table[name].is_empty:
            continue
        if spec.lists("dates", name):
            times[name] = read_times(table, name, spec.date_format)
            parts += [((name,), column, own, own[next_rows]) for column, own in _time_columns(name, times[name])]
        else:
            parts.append(((name,), *_plain_column(table, name, spec, numbers, next_rows)))
    for first, second in combinations(list(times)[:_MOST_DATES], 2):
        gaps = times[second] - times[first]
        parts.append(((first, second), Column(f"days from {first} to {second}"), gaps, gaps[next_rows]))
    if not parts:
        return None, {}
    sources, columns, values, next_values = zip(*parts, strict=True)
    clock = (table.find(spec.time or spec.step or ""),) if spec.period else None
    columns = tuple(
        CalendarColumn(**vars(each)) if own == clock else each for own, each in zip(sources, columns, strict=True)
    )
    context = Context(columns, np.column_stack(values), np.column_stack(next_values))
    return context, dict(zip(context.names, sources, strict=True))


def _time_columns(name: str, times: Floats) -> Iterator[tuple[Column, Floats]]:
    """The day, for trends and busy days; and the parts of the calendar and the clock, where they vary."""
    days = np.floor(times)
    yield Column(name), days
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    if len(np.unique(months[~np.isnan(days)])) > 2:
        yield Column(f"{name} (week)"), (days - _WEEKDAYS.index("Monday")) // len(_WEEKDAYS)
        yield Column(f"{name} (month)"), np.where(np.isnan(days), np.nan, months.astype(float))
        yield Column(f"{name} (day of the month)"), 1 + (dates - months) / np.timedelta64(1, "D")
    weekdays = np.nan_to_num(days % len(_WEEKDAYS), nan=-1)
    if len(np.unique(weekdays[weekdays >= 0])) > 1:
        yield Column(f"{name} (day of the week)", _WEEKDAYS), weekdays
    if np.nansum(times - days) > 0:
        yield Column(f"{name} (hour)"), 24 * (times - days)


def _plain_column(
    table: Table, name: str, spec: Spec, numbers: NumberReader, next_rows: Ints
) -> tuple[Column, Floats, Floats]:
    column, cells = StateColumn.typed_by(spec, name), table[name]
    if column.vocabulary is not None and cells.n_distinct >= _NEARLY_ALL * max((~cells.blanks).sum(), MAX_INDICATORS):
        ranks = _ranks(cells.as_text())
        return Column(name), ranks, ranks[next_rows]
    names = [name, *filter(None, [twin_of(table, name)])]
    column.learn([table[each] for each in names])
    values, *twins = read_states(table, names, [column] * len(names), numbers).T
    return column.column(), values, twins[0] if twins else values[next_rows]


def _ranks(cells: Cells) -> Floats:
    """Labels that never repeat can tell only by their order, as A9 before A10 does where ids rise with time."""
    padded = pc.utf8_lpad(pc.utf8_slice_codeunits(cells.array, 0, _ID_LENGTH), _ID_LENGTH)
    ranks = pc.rank(padded.combine_chunks(), tiebreaker="dense").to_numpy()
    return np.where(cells.missing(MISSING_LABELS), np.nan, ranks)
