"""The row of sums that a spreadsheet puts under a table, which would pass for a decision where actions are numbers."""

import numpy as np

from rled.arrays import Floats
from rled.io.cells.numbers import parse_numbers
from rled.io.roles.roles import Roles
from rled.io.table import Table

_ROUNDING = 1e-3
_STANDS_OUT = 2.0  # times any other row, which rules out a chance sum of a few small numbers


def skip_totals(table: Table, roles: Roles) -> bool:
    """Leave out the last row if it sums the reward (or else the action) and another column. Says whether it did."""
    leader = roles.single.get("reward", roles.actions[0])
    if len(table) < 2 or not (sums := _summed(table, leader)):
        return False
    others = [each for name in {*roles.actions, *roles.state} - {leader} for each in _summed(table, name)]
    if not (others and any(abs(each[-1]) > _STANDS_OUT * np.abs(each[:-1]).max() for each in sums + others)):
        return False
    table.leave_out("it holds the sums of the rows above", np.arange(len(table)) == len(table) - 1)
    return True


def _summed(table: Table, column: str) -> list[Floats]:
    """Those readings of a column, by either decimal mark, in which the last number is the sum of the others."""
    cells = table[column]
    readings = (np.nan_to_num(parse_numbers(cells.array, mark)) for mark in (".," if cells.is_text else "."))
    return [each for each in readings if abs(each[:-1].sum() - each[-1]) < _ROUNDING * abs(each[-1])]
