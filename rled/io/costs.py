"""What each action costs: a number, or a column that gives it for each row."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.schema import Reference, Schema
from rled.errors import RledError, unknown
from rled.io.cells.labels import label_key
from rled.io.cells.numbers import YES_OR_NO, NumberReader, parse_numbers
from rled.io.roles.roles import require
from rled.io.table import Table
from rled.io.text import loose
from rled.io.translating import action_numbers


def uses_of(label: Any, schema: Schema) -> Floats:
    """How much (A,) of what a `label` names each action takes: an action, one lever's level, or a column's units."""
    for exact in (True, False):
        if (number := int(action_numbers([label], schema.actions, exact)[0])) >= 0:
            return np.eye(1, schema.n_actions, number)[0]
    names = [lever.name for lever in schema.levers] or ["action"]
    for name, values in zip(names, schema.settings().values(), strict=True):
        texts = list(map(str, values))
        if loose(str(label)) in (loose(name), *(["action"] if len(names) == 1 else [])):
            units = np.array([YES_OR_NO.get(text.lower(), np.nan) for text in texts])
            units = np.where(np.isnan(units), parse_numbers(texts, "."), units)
            if not np.isnan(units).any():
                return units
        level = str(label).removeprefix(f"{name}=")
        is_level = np.array([label_key(text) == label_key(level) for text in texts])
        if is_level.any() and (level != str(label) or not level[:1].isdecimal()):
            return 1.0 * is_level
    raise unknown("action", str(label), names if schema.levers else map(str, schema.actions))


def reference_named(label: Any, schema: Schema) -> Reference | None:
    """That of the column of amounts which a `label` names, if it has one."""
    for lever in schema.levers:
        if loose(str(label)) in (loose(lever.name), *([] if schema.levers[1:] else ["action"])):
            return lever.reference
    return None


def with_actions_of(schema: Schema, others: Sequence[Schema]) -> Schema:
    """With the labels that only the `others` have after its own."""
    labels = dict.fromkeys(label for other in others for label in other.actions if not schema.levers)
    is_new = action_numbers(list(labels), schema.actions, False) < 0
    return replace(
        schema, actions=(*schema.actions, *(label for label, new in zip(labels, is_new, strict=True) if new))
    )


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
    schema: Schema,
    table: Table,
    decimal: str | None,
    rows: Ints,
    states: Floats,
    matters: Bools | None = None,
) -> Floats:
    """(N, A) for some `rows` of the table and their `states`, or (1, A) if all rows have the same.

    A cell may be empty only for an action that `matters` (N, A) not, and then gets its column's mean.
    """
    amounts = list(amounts)
    result = np.zeros((len(rows) if columns_among(amounts) or schema.references else 1, schema.n_actions))
    for label, amount in amounts:
        uses = uses_of(label, schema)
        units = uses
        if reference := reference_named(label, schema):
            units = reference.rounded(np.outer(schema.scales(reference, states), uses))
        if not _is_a_name(amount):
            result += units * amount_in(amount, f"{flag} {label}")
            continue
        column = require(table, amount, f"for {flag} {label}")
        values = NumberReader(table, decimal).read(column)[rows]
        if (is_bad := ~(values >= 0) & (True if matters is None else matters[:, uses != 0].any(axis=1))).any():
            raise RledError(
                f"{table.where(int(rows[is_bad].min()), column)}: {flag} {label} needs a number of 0 or more"
            )
        known = values[values >= 0]
        result += np.where(values >= 0, values, known.mean() if len(known) else 0)[:, None] * units
    return result


def _is_a_name(amount: Any) -> bool:
    return isinstance(amount, str) and bool(np.isnan(parse_numbers([amount], ".")[0]))
