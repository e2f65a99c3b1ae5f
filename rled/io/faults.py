"""Bad cells: the first one stops the reading, unless the user has asked for their rows to be left out."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rled.arrays import Bools, Ints
from rled.errors import RledError, count_of
from rled.io.table import Table, is_blank, quoted


class _Fault(NamedTuple):
    rows: Bools
    reason: str
    describe: Callable[[int], str]


class Faults:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._faults = [_Fault(table.is_misfit(), "wrong number of cells", self._describe_misfit)]

    def add(self, rows: Bools, column: str, complaint: str) -> None:
        """`complaint` goes on from the cell's value, as in "is not a number"."""

        def describe(row: int) -> str:
            is_missing = is_blank(self._table.columns[column][row : row + 1])[0]
            what = "the value is missing" if is_missing else f"{self._table.shown(row, column)} {complaint}"
            return f"{self._table.where(row, column)}: {what}"

        if rows.any():
            self._faults.append(_Fault(rows, f"missing or bad {quoted(column)}", describe))

    def settle(self, drop_invalid: bool, left_out: "LeftOut") -> Bools:
        """Mark and count the faulty rows, or raise an error for the first."""
        faulty = np.zeros(len(self._table), dtype=bool)
        for fault in self._faults:
            left_out.add(fault.reason, self._table.places[fault.rows & ~faulty])
            faulty |= fault.rows
        if faulty.any() and not drop_invalid:
            row, count = int(faulty.argmax()), int(faulty.sum())
            message = next(fault for fault in self._faults if fault.rows[row]).describe(row)
            rows = "this row" if count == 1 else f"the {count:,} rows with such faults"
            raise RledError(f"{message}. Correct it, or leave out {rows} with --drop-invalid")
        return faulty

    def _describe_misfit(self, row: int) -> str:
        count = self._table.misfits[int(self._table.places[row])]
        cause = "; a cell that holds the separator needs quotes" if count > len(self._table.columns) else ""
        return f"{self._table.where(row)} has {count} cell{'s' * (count != 1)}, which does not match the header{cause}"


class LeftOut:
    """The rows of one table that were not used, by reason."""

    _SHOWN = 5

    def __init__(self, table: Table) -> None:
        self._table, self._unit = table, table.unit
        self.counts: Counter[str] = Counter(table.skipped)
        self._places: dict[str, list[int]] = {}

    def add(self, reason: str, places: Ints) -> None:
        if len(places):
            self.counts[reason] += len(places)
            self._places.setdefault(reason, []).extend(np.sort(places)[: self._SHOWN].tolist())

    def lines(self) -> list[str]:
        return [f"{count_of(count, 'row')} not used: {why}{self._where(why)}" for why, count in self.counts.items()]

    def _where(self, reason: str) -> str:
        places = self._places.get(reason)
        if not places:
            return ""
        more = ", …" if self.counts[reason] > len(places) else ""
        return f" ({self._unit}{'s' * (len(places) > 1)} {', '.join(map(self._table.place_name, places))}{more})"
