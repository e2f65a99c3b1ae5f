"""What each action costs: a number, or a column that gives it for each row."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.schema import Label
from rled.errors import RledError, unknown
from rled.io.cells.numbers import NumberReader, parse_numbers
from rled.io.roles.roles import require
from rled.io.table import Table
from rled.io.translating import action_numbers


def action_number(label: Any, actions: Sequence[Label]) -> int:
    for exact in (True, False):
        if (number := int(action_numbers([label], actions, exact)[0])) >= 0:
            return number
    raise unknown("action", str(label), map(str, actions))


def amount_in(value: Any, name: str) -> float:
    amount = float(parse_numbers([str(value)], ".")[0])
    if not 0 <= amount < math.inf:
        raise RledError(f"{name}: expected a number of 0 or more, not {value!r}")
    return amount


def columns_among(amounts: Iterable[tuple[Any, Any]]) -> list[str]:
    return [amount for _, amount in amounts if _is_a_name(amount)]


def read_amounts(
    flag: str,
    amounts: Iterable[tuple[Any, Any]],
    actions: Sequence[Label],
    table: Table,
    decimal: str | None,
    rows: Ints,
    matters: Bools | None = None,
) -> Floats:
    """(N, A) for some `rows` of the table, or (1, A) if no amount is a column.

    A cell may be empty only for an action that `matters` (N, A) not, and then gets its column's mean.
    """
    amounts = list(amounts)
    result = np.zeros((len(rows) if columns_among(amounts) else 1, len(actions)))
    for label, amount in amounts:
        action = action_number(label, actions)
        if not _is_a_name(amount):
            result[:, action] = amount_in(amount, f"{flag} {label}")
            continue
        column = require(table, amount, f"for {flag} {label}")
        values = NumberReader(table, decimal).read(column)[rows]
        if (is_bad := ~(values >= 0) & (True if matters is None else matters[:, action])).any():
            raise RledError(
                f"{table.where(int(rows[is_bad].min()), column)}: {flag} {label} needs a number of 0 or more"
            )
        known = values[values >= 0]
        result[:, action] = np.where(values >= 0, values, known.mean() if len(known) else 0)
    return result


def _is_a_name(amount: Any) -> bool:
    return isinstance(amount, str) and bool(np.isnan(parse_numbers([amount], ".")[0]))
