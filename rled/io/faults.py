"""Bad cells: the first one stops the reading, unless the user has asked for their rows to be left out."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from rled.arrays import Bools, Floats
from rled.errors import RledError, count_of
from rled.io.table import Table
from rled.io.text import quoted

Kinds = Iterable[tuple[str, Bools]]
"""Kinds of row, such as each action's, of which a fair table keeps some: their names, and their rows (N,)."""

_FEW_ROWS = 2
_MOST_LOST = 0.5  # of any kind of row
_MOST_DROPPED = 0.1  # of all rows. Missing rewards are made up for, so more of those may be lost.


class _Fault(NamedTuple):
    rows: Bools
    reason: str
    describe: Callable[[int], str]
    remedy: str = "Correct it"
    drops_rows: bool = True


class Faults:
    """`columns` are those that hold one."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.columns: set[str] = set()
        # No fault refers to this object: a cycle would keep each part of a long table until the collector runs.
        self._faults = [_Fault(table.is_misfit(), "wrong number of cells", partial(_describe_misfit, table))]

    def add(
        self, rows: Bools, column: str, complaint: str, if_blank: str = "Correct it", drops_rows: bool = True
    ) -> None:
        """`complaint` goes on from the cell's value, as in "is not a number". `if_blank` is the remedy for a blank."""
        if not rows.any():
            return
        table = self._table
        blanks, reason = table[column].blanks, f"missing or bad {quoted(column)}"

        def describe(row: int) -> str:
            what = "the value is missing" if blanks[row] else f"{table.shown(row, column)} {complaint}"
            return f"{table.where(row, column)}: {what}"

        remedy = if_blank if blanks[rows.argmax()] else "Correct it"
        self.columns.add(column)
        self._faults.append(_Fault(rows, reason, describe, remedy, drops_rows))

    def settle(self, drop_invalid: bool, left_out: "LeftOut", kinds: Kinds | None = None) -> Bools:
        """Mark and count the rows to drop, or raise an error for the first. With no `kinds`, any rest is fair."""
        faulty = np.any([fault.rows for fault in self._faults], axis=0)
        if faulty.any() and not drop_invalid:
            row, count = int(faulty.argmax()), int(faulty.sum())
            fault = next(fault for fault in self._faults if fault.rows[row])
            rows = "this row" if count == 1 else f"the {count:,} rows with such faults"
            rows = "the rows with such faults" if self._table.sampling else rows
            advice = f", or leave out {rows} with --drop-invalid"
            if loss := unfair_loss(faulty, kinds, _MOST_DROPPED if fault.drops_rows else _MOST_LOST):
                advice = f"; leaving out {rows} would lose {loss}"
            raise RledError(f"{fault.describe(row)}. {fault.remedy}{advice}")
        dropped = np.zeros(len(self._table), dtype=bool)
        for fault in filter(lambda fault: fault.drops_rows, self._faults):
            left_out.add(fault.reason, fault.rows & ~dropped)
            dropped |= fault.rows
        return dropped

    def refuse(self) -> None:
        """Raise an error for a fault that leaving out rows cannot mend."""
        for fault in self._faults[1:]:
            raise RledError(f"{fault.describe(int(fault.rows.argmax()))}. {fault.remedy}")


def _describe_misfit(table: Table, row: int) -> str:
    count = table.misfits[int(table.places[row])]
    cause = "; a cell that holds the separator needs quotes" if count > len(table.columns) else ""
    return f"{table.where(row)} has {count_of(count, 'cell')}, which does not match the header{cause}"


def unfair_loss(lost: Bools, kinds: Kinds | None, most: float = _MOST_DROPPED) -> str | None:
    """What would make a table unfair without the `lost` rows, if anything."""
    if (kinds is None or lost.sum() <= _FEW_ROWS) and not lost.all():
        return None
    if lost.mean() > most:
        return f"{lost.mean():.0%} of the table"
    for name, rows in kinds or ():
        if (lost & rows).sum() > max(_MOST_LOST * rows.sum(), _FEW_ROWS):
            return f"{lost[rows].mean():.0%} of {name}"
    return None


def not_used(reason: str, count: int, details: str) -> str:
    return f"{count_of(count, 'row')} not used: {reason}{details}"


class LeftOut:
    """The rows of one table that were not used, by reason, and the sum of their `rewards` (N,)."""

    _SHOWN = 5

    def __init__(self, table: Table, rewards: Floats | None = None) -> None:
        self._table, self._rewards = table, rewards
        self._rows: dict[str, Bools] = {}

    def add(self, reason: str, rows: Bools) -> None:
        if rows.any():
            self._rows[reason] = rows | self._rows.get(reason, False)

    def lines(self) -> list[str]:
        return [not_used(why, *found) for why, found in self.tally().items()]

    def tally(self) -> dict[str, tuple[int, str]]:
        """For each reason, the number of rows and where the first ones are."""
        counts = Counter(self._table.skipped) + Counter({why: int(rows.sum()) for why, rows in self._rows.items()})
        return {why: (count, self._details(why)) for why, count in counts.items()}

    def _details(self, reason: str) -> str:
        if (rows := self._rows.get(reason)) is None:
            return ""
        places = [self._table.place_name(place) for place in self._table.places[rows][: self._SHOWN]]
        unit = self._table.unit if len(places) == 1 else f"{self._table.unit}s"
        more = ", …" if rows.sum() > len(places) else ""
        total = 0 if self._rewards is None or rows.sum() < 2 else np.nansum(self._rewards[rows])
        return f" ({unit} {', '.join(places)}{more})" + (f", with rewards of {total:,.6g} in all" if total else "")
