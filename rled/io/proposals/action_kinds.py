"""Whether each action column holds labels or amounts."""

import re
from collections.abc import Sequence

import numpy as np

from rled.arrays import Floats
from rled.data.schema import Lever
from rled.errors import RledError
from rled.io.allowed import shows_two_flags
from rled.io.cells.numbers import NumberReader
from rled.io.grids import MOST_LABELS
from rled.io.levers import grid_flags, takes_only_labels
from rled.io.proposals.draft import Draft
from rled.io.proposals.private import ID_NAME
from rled.io.roles.roles import Roles, names_no_column
from rled.io.spec import Spec
from rled.io.table import Table
from rled.io.text import quoted

_WITH_UNIT = re.compile(r"-?[0-9][0-9.,]* ?([^\W\d_]{1,10})")
_FEWEST_AMOUNTS = 6
_MOST_ROWS_AN_AMOUNT = 1.25


def propose_action_kinds(draft: Draft, tables: Sequence[Table], roles: Sequence[Roles], known: Sequence[Lever]) -> None:
    """What a policy takes for amounts, by its `known` levers, stays an amount."""
    names = roles[-1].actions
    for position, name in enumerate(names):
        if draft.spec.lists("categorical", name) or draft.spec.lists("numeric", name):
            continue
        columns = [(table, own.actions[position]) for table, own in zip(tables, roles, strict=True)]
        if takes_only_labels(roles, draft.spec):
            _refuse_amounts(columns, draft.spec)
            reason = None
        elif len(known) == len(names) and known[position].is_amount:
            reason = "the policy decides an amount"
        else:
            reason = _why_amounts(columns, len(names) == 1, draft.spec)
        draft.list_under("numeric" if reason else "categorical", name, reason or "the actions are words, codes or few")
    offers = [
        table[column] for table, own in zip(tables, roles, strict=True) if (column := own.single.get("allowed_actions"))
    ]
    if not draft.spec.allowed_flags and any(map(shows_two_flags, offers)):
        draft.set("allowed_flags", True, "some cell is 1|1 or 0|0, which can be no list")


def _why_amounts(columns: list[tuple[Table, str]], is_alone: bool, spec: Spec) -> str | None:
    table, name = columns[-1]
    per = spec.setting("action_per", name)
    n_distinct = max(each[column].n_distinct for each, column in columns)
    is_flagged = any(grid_flags(name, spec)) or bool(per and not names_no_column(table, per))
    is_flagged &= n_distinct > 2 or is_alone
    if not (is_flagged or n_distinct >= _FEWEST_AMOUNTS):
        return None
    _refuse_units(table, name)
    values = _numbers_in(columns, spec)
    if is_flagged and (len(values) or is_alone):
        return "it has a step, a range or multiples"
    are_whole = bool((values == values.round()).all())
    if _are_many(values) and not (are_whole and ID_NAME.search(name)):
        return f"{len(np.unique(values)):,} different numbers"
    return None


def _numbers_in(columns: list[tuple[Table, str]], spec: Spec) -> Floats:
    values = np.concatenate([NumberReader(table, spec.decimal).read(column) for table, column in columns])
    return values[~np.isnan(values)]


def _are_many(values: Floats) -> bool:
    count = len(np.unique(values))
    are_rare_fractions = bool((values % 1).any()) and len(values) < _MOST_ROWS_AN_AMOUNT * count
    return count > MOST_LABELS or (count >= _FEWEST_AMOUNTS and are_rare_fractions)


def _refuse_amounts(columns: list[tuple[Table, str]], spec: Spec) -> None:
    """Where only labels can serve, numbers that are fractions or hardly repeat."""
    table, name = columns[-1]
    if table[name].n_distinct < _FEWEST_AMOUNTS:
        return
    values = _numbers_in(columns, spec)
    count = len(np.unique(values))
    if _are_many(values) and ((values % 1).any() or len(values) < 2 * count):
        raise RledError(
            f"{table.source}, column {quoted(name)} looks continuous, with {count:,} different numbers in "
            f"{len(values):,} rows; with stages or allowed actions, group them into a few levels, or name the column "
            "in --categorical"
        )


def _refuse_units(table: Table, column: str) -> None:
    """Cells such as 102 mg would pass for that many unrelated labels."""
    found = [_WITH_UNIT.fullmatch(text) for text in table[column].sample] if table[column].is_text else []
    units = {each and each[1].lower() for each in found}
    if len(units) == 1 and None not in units and table[column].n_distinct > MOST_LABELS:
        raise RledError(
            f"{table.source}, column {quoted(column)} holds amounts with the unit {quoted(str(units.pop()))}; write "
            "the numbers alone or, if they are labels, name the column in --categorical"
        )
