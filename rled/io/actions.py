"""The action column."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rled.errors import RledError
from rled.io.allowed import offered_labels
from rled.io.cells.cells import MISSING_LABELS
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import parse_numbers
from rled.io.roles.roles import Roles
from rled.io.table import Table
from rled.io.text import quoted

MAX_ACTIONS = 256
MAX_ROW_ACTIONS = 100_000_000
_MANY_LEVELS = 32


def learn_actions(
    vocabulary: Vocabulary, tables: Sequence[Table], roles: Sequence[Roles], are_names: bool, as_flags: bool
) -> None:
    """Add the actions that were taken or on offer. `are_names` says that their numbers are no quantity."""
    counts: Counter[str] = Counter()
    for table, role in zip(tables, roles, strict=True):
        taken: Counter[str] = Counter()
        for position, column in enumerate(role.actions):
            cells = table[column]  # a later stage may not have taken place
            taken += (cells[~cells.missing(MISSING_LABELS)] if position else cells).counts()
        taken.pop("", None)
        where = f"{table.source}, column {quoted(role.single['action'])}"
        if not are_names and _looks_continuous(taken):
            raise RledError(
                f"{where} looks continuous, with {len(taken):,} different numbers in {taken.total():,} rows; with "
                "stages, allowed actions or codes, group them into a few levels, or name the column in --categorical"
            )
        counts += taken
        for column in filter(None, map(role.single.get, ("allowed_actions", "next_allowed_actions"))):
            counts.update(dict.fromkeys(offered_labels(table, column, list(taken), as_flags), 0))
    vocabulary.extend(counts)
    if len(vocabulary) > MAX_ACTIONS:
        raise RledError(f"{where} makes {len(vocabulary):,} actions, more than the limit of {MAX_ACTIONS}")
    if len(vocabulary) * sum(map(len, tables)) > MAX_ROW_ACTIONS:
        raise RledError(f"{where}: rows × actions is more than the limit of {MAX_ROW_ACTIONS:,}")


def _looks_continuous(counts: Counter[str]) -> bool:
    sample = list(counts)[: 4 * MAX_ACTIONS]
    values = np.fmin(*(parse_numbers(sample, mark) for mark in ".,"))
    if not len(values) or np.isnan(values).any():
        return False
    rows_each = counts.total() / len(counts)
    if (values == values.round()).all():
        return len(counts) > _MANY_LEVELS and rows_each < 2
    return len(counts) > _MANY_LEVELS or (len(counts) >= 6 and rows_each < 1.25)
