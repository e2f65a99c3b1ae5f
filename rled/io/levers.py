"""Action columns that hold amounts, or that are decided together."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.schema import Lever, Schema
from rled.errors import RledError
from rled.io.actions import MAX_ROW_ACTIONS
from rled.io.cells.cells import Cells
from rled.io.cells.labels import Vocabulary, typed_labels
from rled.io.cells.numbers import NumberReader, parse_numbers
from rled.io.grids import MOST_LABELS, amount_lever
from rled.io.roles.roles import Roles
from rled.io.spec import Spec, flag
from rled.io.table import Table
from rled.io.text import listed, loose, quoted

_TIED = 0.999
_MOST_COMBINATIONS = 1024
_LEVELS = (48, 13, 7, 5)  # of each amount, by the number of amounts


def levers_for(tables: Sequence[Table], roles: Sequence[Roles], spec: Spec) -> tuple[Lever, ...]:
    """None for one column of labels."""
    names = roles[-1].actions
    if takes_only_labels(roles, spec):
        has_amounts = spec.action_step or spec.action_range or spec.lists("numeric", names[0])
        if has_amounts or (len(names) > 1 and not spec.stages):
            raise RledError(
                "with --stage or allowed actions, an action is one column of labels; group amounts into levels"
            )
        return ()
    for key, _ in (*spec.action_step, *spec.action_range, *spec.action_per):
        if key and loose(key) not in map(loose, names):
            raise RledError(
                f"{quoted(key)} has a step, a range or multiples, and is none of the action's columns, {listed(names)}"
            )
    columns = [[(table, role.actions[i]) for table, role in zip(tables, roles, strict=True)] for i in range(len(names))]
    amounts = [
        _amounts(own, spec) if spec.lists("numeric", name) else None for name, own in zip(names, columns, strict=True)
    ]
    _refuse_tied_amounts(names, amounts)
    count = _LEVELS[sum(values is not None for values in amounts) - 1]
    levers = tuple(
        _label_lever(own, spec) if values is None else amount_lever(name, values, count, *grid_flags(name, spec))
        for name, own, values in zip(names, columns, amounts, strict=True)
    )
    if len(levers) == 1 and not levers[0].is_amount:
        return ()
    if (size := math.prod(len(lever.levels) for lever in levers)) > _MOST_COMBINATIONS:
        raise RledError(
            f"{listed(names)} make {size:,} combinations, and the most is {_MOST_COMBINATIONS:,}; merge some labels, "
            "or give amounts a larger --action-step"
        )
    if size * sum(map(len, tables)) > MAX_ROW_ACTIONS:
        raise RledError(
            f"{listed(names)}: rows × {size:,} choices is over the limit of {MAX_ROW_ACTIONS:,}; use fewer rows"
        )
    return levers


def n_levels(levers: Sequence[Lever]) -> int:
    return _LEVELS[sum(lever.is_amount for lever in levers) - 1]


def takes_only_labels(roles: Sequence[Roles], spec: Spec) -> bool:
    return bool(spec.stages) or any("allowed_actions" in role.single for role in roles)


def _amounts(columns: list[tuple[Table, str]], spec: Spec) -> Floats | None:
    """All the values of one column of amounts, if it has any."""
    bounds = grid_flags(columns[-1][1], spec)[1]
    parts = [NumberReader(each, spec.decimal).read(column) for each, column in columns]
    values = np.concatenate(parts)
    values = values[~np.isnan(values)]
    for (each, column), own in zip(columns, parts, strict=True):
        if (is_word := np.isnan(own) & ~each[column].blanks & ~each.is_misfit()).any() and not spec.drop_invalid:
            row = int(is_word.argmax())
            raise RledError(
                f"{each.where(row, column)}: {each.shown(row, column)} is no number, among amounts. Write a number, "
                "such as 0 for none; if all are labels, name the column in --categorical"
            )
        if bounds and (is_outside := (own < bounds[0]) | (own > bounds[1])).any():
            row = int(is_outside.argmax())
            raise RledError(
                f"{each.where(row, column)}: {own[row]:g} is outside --action-range; correct it, or widen the range"
            )
    return values if len(values) else None


def _refuse_tied_amounts(names: Sequence[str], amounts: Sequence[Floats | None]) -> None:
    """Such as two shares of one budget. A policy would set them apart, which the log never did."""
    given = [(name, own) for name, own in zip(names, amounts, strict=True) if own is not None and np.ptp(own)]
    for (name, one), (other_name, other) in combinations(given, 2):
        if len(one) == len(other) > MOST_LABELS and abs(np.corrcoef(one, other)[0, 1]) > _TIED:
            raise RledError(
                f"{quoted(other_name)} follows from {quoted(name)}, so they are one decision; name one in --action, "
                "and the other in --ignore"
            )


def grid_flags(name: str, spec: Spec) -> tuple[float | None, tuple[float, float] | None]:
    found: dict[str, Any] = {}
    for option, size in (("action_step", 1), ("action_range", 2)):
        text = spec.setting(option, name)
        numbers = found[option] = parse_numbers(text.split(","), ".").tolist() if text else []
        if text and not (len(numbers) == size and numbers[-1] > (numbers[0] if size == 2 else 0)):
            example = "a number above 0" if size == 1 else "the least and the most, as in 1,12"
            raise RledError(f"{flag(option)} {text}: expected {example}")
    return next(iter(found["action_step"]), None), tuple(found["action_range"]) or None


def _label_lever(columns: list[tuple[Table, str]], spec: Spec) -> Lever:
    counts: Counter[str] = sum((table[column].counts() for table, column in columns), Counter())
    counts.pop("", None)
    vocabulary = Vocabulary(exact=spec.exact_labels)
    vocabulary.extend(counts)
    is_text = any(table[column].are_strings for table, column in columns)
    return Lever(columns[-1][1], tuple(vocabulary.spellings) if is_text else typed_labels(vocabulary.spellings))


def read_actions(levers: Sequence[Lever], table: Table, columns: Sequence[str], spec: Spec) -> Ints:
    """Each row's action, with its amounts rounded to the grid; or -1."""
    levels = []
    for lever, column in zip(levers, columns, strict=True):
        if lever.is_amount:
            levels.append(nearest_levels(lever, NumberReader(table, spec.decimal).read(column)))
        else:
            levels.append(Vocabulary(lever.levels, spec.exact_labels).encode(table[column]))
    is_lacking = np.array(levels) < 0
    if (is_partial := is_lacking.any(axis=0) & ~is_lacking[0]).any() and not spec.drop_invalid:
        row = int(is_partial.argmax())
        place = table.where(row, columns[int(is_lacking[:, row].argmax())])
        raise RledError(f"{place}: the value is missing. If nothing was done, write 0 or a label such as none")
    actions = np.ravel_multi_index(tuple(np.clip(levels, 0, None)), [len(lever.levels) for lever in levers])
    return np.where(is_lacking.any(axis=0), -1, actions)


def nearest_levels(lever: Lever, amounts: Floats) -> Ints:
    """Only the spike's own amount is rounded to it. NaN gets -1."""
    grid = np.array(lever.levels, dtype=float)
    kept = np.flatnonzero((np.arange(len(grid)) != lever.spike) | (len(grid) == 1))
    levels = kept[np.searchsorted((grid[kept][1:] + grid[kept][:-1]) / 2, amounts)]
    levels = levels if lever.spike is None else np.where(amounts == grid[lever.spike], lever.spike, levels)
    return np.where(np.isnan(amounts), -1, levels)


def placed(levers: Sequence[Lever], settings: Sequence[Any], exact: bool) -> Floats:
    """Some actions, by their `settings` (N,) of each lever, as weights (N, A) on the grid.

    An amount between two levels is shared between them. One beyond the grid, or a new label, gets no weight.
    """
    parts = []
    for lever, values in zip(levers, settings, strict=True):
        cells = values if isinstance(values, Cells) else Cells.of(np.asarray(values))
        if lever.is_amount:
            parts.append(_shared(np.array(lever.levels, dtype=float), amounts_of(cells)))
        else:
            parts.append(1.0 * (Vocabulary(lever.levels, exact).encode(cells)[:, None] == np.arange(len(lever.levels))))
    return reduce(lambda one, other: (one[:, :, None] * other[:, None]).reshape(len(one), -1), parts)


def amounts_of(cells: Cells) -> Floats:
    return parse_numbers(cells.array, ".")


def _shared(grid: Floats, amounts: Floats) -> Floats:
    margins = np.diff(grid)[[0, -1]] / 2 if len(grid) > 1 else np.zeros(2)
    is_within = (amounts >= grid[0] - margins[0]) & (amounts <= grid[-1] + margins[1])
    positions = np.interp(np.nan_to_num(amounts), grid, np.arange(len(grid)))
    return (1 - np.abs(positions[:, None] - np.arange(len(grid)))).clip(0).round(12) * is_within[:, None]


def correspondence(source: Schema, target: Schema, exact: bool) -> Floats:
    """Each of the `source`'s actions as weights (A_source, A_target) on the `target`'s."""
    if not target.levers:
        numbers = Vocabulary(target.actions, exact).numbers(map(str, source.actions))
        return 1.0 * (numbers[:, None] == np.arange(target.n_actions))
    settings = list(source.settings().values())
    if len(settings) != len(target.levers):
        raise RledError(
            f"one side decides {len(settings)} action columns and the other {len(target.levers)}; see --action"
        )
    return placed(target.levers, settings, exact)
