"""Putting a table's rows in order, and telling which row follows which."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.errors import RledError
from rled.io.cells.dates import read_dates
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NumberReader, holds_words
from rled.io.faults import Faults
from rled.io.notes import Note
from rled.io.spec import Spec
from rled.io.table import Table
from rled.io.text import quoted


@dataclass(frozen=True, eq=False)
class Timeline:
    """The table's rows in `order`, without those that cannot be placed. The masks are in that order, too.

    A row `starts` a run of rows that share an episode. It is `adjacent` if nothing is missing between it and the
    row before. `is_given` is false where no column says anything about episodes or steps.
    `steps` (N,) are the step column's numbers, or its dates' ranks. `counter` lists its values if they number the
    decisions of every episode alike, as 0, 1, 2 do and the weeks of a calendar do not.
    """

    order: Ints
    starts: Bools
    adjacent: Bools
    is_given: bool
    steps: Floats | None = None
    counter: Floats | None = None


def arrange(table: Table, single: dict[str, str], spec: Spec, numbers: NumberReader, faults: Faults) -> Timeline:
    episodes: Ints = np.zeros(len(table), dtype=np.int64)
    steps, are_counted = None, False
    lost = table.is_misfit()
    if column := single.get("episode"):
        episodes, is_missing = number_labels(table, column, spec.exact_labels), table[column].blanks
        faults.add(is_missing, column, "")
        lost |= is_missing
    if column := single.get("step"):
        steps, are_counted = _read_steps(table, column, spec, numbers)
        faults.add(np.isnan(steps), column, "is not a finite number" if are_counted else "is not a date or a number")
        lost |= np.isnan(steps)

    placed = np.flatnonzero(~lost)
    restarts = steps is not None and "episode" not in single and len(np.unique(steps[placed])) < len(placed)
    if steps is not None and restarts:
        episodes[placed[1:]] = np.cumsum(np.diff(steps[placed]) <= 0)
    order = placed[np.lexsort([episodes[placed]] if steps is None else [steps[placed], episodes[placed]])]
    starts = np.diff(episodes[order], prepend=-1) != 0
    counter = _counter(steps[order], starts) if steps is not None and are_counted else None
    if spec.horizon == 1 and "episode" not in single and not (restarts and counter is not None):
        apart = np.ones(len(placed), dtype=bool)
        return Timeline(placed, apart, ~apart, True, steps)
    if restarts:
        table.notes.append(Note("there is no episode column, so an episode starts wherever the step does not rise"))
    # Without evenly counted steps, a row that could not be placed may belong between its neighbours in the file.
    adjacent = ~starts & (np.diff(np.cumsum(lost)[order], prepend=0) == 0)
    if steps is not None:
        gaps = np.diff(steps[order], prepend=np.nan)
        _refuse_repeats(table, single, order, (gaps == 0) & ~starts)
        if spec.horizon and counter is not None:  # visits after 0, 3, 6 and 12 months leave no gap
            adjacent = ~starts & (np.diff(np.searchsorted(counter, steps[order]), prepend=0) == 1)
        elif are_counted and not starts.all():
            is_unit = np.isclose(gaps, gaps[~starts].min(), rtol=1e-6, atol=0) & ~starts
            if 2 * is_unit.sum() >= (~starts).sum():
                adjacent = is_unit
            else:
                table.notes.append(Note("rises unevenly, so each row counts as one step", single["step"]))
    return Timeline(order, starts, adjacent, "episode" in single or "step" in single, steps, counter)


def number_labels(table: Table, column: str, exact_labels: bool) -> Ints:
    cells = table[column]
    if cells.integers is not None:
        return np.unique(cells.integers, return_inverse=True)[1]
    vocabulary = Vocabulary(exact=exact_labels)
    vocabulary.extend(cells.counts())
    table.notes += vocabulary.merge_notes(column)
    return vocabulary.encode(cells)


def _counter(steps: Floats, starts: Bools) -> Floats | None:
    """The distinct steps, if most episodes start at the first of them and most rows go on to the next."""
    values, ranks = np.unique(steps, return_inverse=True)
    is_regular = np.where(starts, ranks == 0, np.diff(ranks, prepend=0) == 1)
    return (
        values
        if 2 * is_regular[starts].sum() > starts.sum() and 2 * is_regular[~starts].sum() >= (~starts).sum()
        else None
    )


def _read_steps(table: Table, column: str, spec: Spec, numbers: NumberReader) -> tuple[Floats, bool]:
    """The steps, and whether they are counted, as dates and other times are not."""
    if holds_words(table[column]) or (spec.date_format and _has_format(table, column, spec.date_format)):
        return read_dates(table, column, spec.date_format), False
    is_time = column == table.find(spec.time) if spec.time else spec.period is not None
    return numbers.read(column), not is_time


def _has_format(table: Table, column: str, date_format: str) -> bool:
    """The format may be that of another column."""
    return not np.isnan(read_dates(table, column, date_format)).all()


def _refuse_repeats(table: Table, single: dict[str, str], order: Ints, is_repeat: Bools) -> None:
    if is_repeat.any():
        position = int(is_repeat.argmax())
        first, second = order[position - 1], order[position]
        pair = " and ".join(
            f"{quoted(single[role])} {table.shown(second, single[role])}" for role in ("episode", "step")
        )
        other = f"{table.unit} {table.place_name(table.places[first])}"
        raise RledError(
            f"{table.where(second)}: the episode and step are repeated; {other} also has {pair}. Remove one; or, "
            "if the column does not order the rows, name one that does in --step, or leave it out with --ignore"
        )
