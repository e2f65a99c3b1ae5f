"""Reading the columns that no policy reads. A bad cell there is only a gap, since no decision depends on it."""

from collections.abc import Iterator, Sequence

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.context import Context
from rled.data.schema import Column
from rled.io.cells.dates import read_times
from rled.io.cells.numbers import NumberReader
from rled.io.roles.roles import twin_of
from rled.io.roles.spare import Spare, why_spare
from rled.io.spec import Spec
from rled.io.states import StateColumn, infer_column, read_states
from rled.io.table import Table

_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")  # from 1 January 1970


def read_context(
    table: Table, names: Sequence[str], spec: Spec, numbers: NumberReader, following: Ints
) -> Context | None:
    """A next value comes from the column's twin, or else from the row that is `following`, or else stays as it is."""
    if not names:
        return None
    next_rows = np.where(following >= 0, following, np.arange(len(table)))
    columns, values, next_values = [], [], []
    for name in names:
        if _holds_times(table, name, spec):
            parts = [(column, own, own[next_rows]) for column, own in _time_columns(table, name, spec)]
        else:
            parts = [_plain_column(table, name, spec, numbers, next_rows)]
        for column, own, after in parts:
            columns.append(column)
            values.append(own)
            next_values.append(after)
    return Context(tuple(columns), np.column_stack(values), np.column_stack(next_values))


def _holds_times(table: Table, name: str, spec: Spec) -> bool:
    return name not in map(table.find, spec.categorical) and why_spare(name, [table[name]]) == Spare.DATES


def _time_columns(table: Table, name: str, spec: Spec) -> Iterator[tuple[Column, Floats]]:
    """The day, for trends and busy days; and the parts of the calendar and the clock, where they vary."""
    times = read_times(table, name, spec.date_format)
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


def _holds_a_word(table: Table, name: str, numbers: NumberReader) -> bool:
    return table[name].is_text and bool((np.isnan(numbers.read(name)) & ~table[name].missing()).any())


def _plain_column(
    table: Table, name: str, spec: Spec, numbers: NumberReader, next_rows: Ints
) -> tuple[Column, Floats, Floats]:
    names = [name, *filter(None, [twin_of(table, name)])]
    is_id = why_spare(name, [table[name]]) in (Spare.REPEATING_ID, Spare.PERSONAL)
    # An id is read by its cells, as under any other name. But a word among its numbers is no bad cell.
    if name in map(table.find, spec.categorical) or (is_id and _holds_a_word(table, name, numbers)):
        column = StateColumn.of_labels(name, spec.exact_labels)
    else:
        column = infer_column(name, table.source, [table[name]], spec.exact_labels, [])
    if column.vocabulary is not None:
        column.learn([table[each] for each in names])
    values, *twins = read_states(table, names, [column] * len(names), numbers).T
    return column.column(), values, twins[0] if twins else values[next_rows]
