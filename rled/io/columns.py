"""The state columns and the actions that all the tables share."""

from collections.abc import Iterator, Sequence

import numpy as np

from rled.arrays import Bools
from rled.io.actions import learn_actions
from rled.io.cells.cells import MISSING_LABELS, Cells
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NOT_FINITE
from rled.io.notes import Note
from rled.io.roles.roles import Roles
from rled.io.spec import Spec
from rled.io.states import StateColumn, gives_no_state
from rled.io.table import Table
from rled.io.text import listed


def shared_actions(tables: Sequence[Table], roles: Sequence[Roles], spec: Spec, notes: list[Note]) -> Vocabulary:
    vocabulary = Vocabulary(exact=spec.exact_labels)
    learn_actions(vocabulary, tables, roles, spec.allowed_flags)
    name = roles[-1].single["action"]
    notes += vocabulary.merge_notes(name) + vocabulary.likeness_notes(name)
    if odd := [label for label in vocabulary.spellings if label.lower() in NOT_FINITE - {"none"}]:
        notes.append(Note(f"{listed(odd)} counts as an action; if it stands for a missing value, empty those cells"))
    return vocabulary


def shared_columns(
    tables: Sequence[Table],
    roles: Sequence[Roles],
    spec: Spec,
    actions: Vocabulary,
    notes: list[Note],
    private: Sequence[tuple[Table, Bools]] = (),
) -> list[StateColumn]:
    """A category that only one row holds, among the `private` rows of some tables, counts as none of the known ones."""
    columns = []
    for name, parts in zip(roles[-1].state, cells_of_states(tables, roles), strict=True):
        if name in roles[-1].stage_actions:
            columns.append(StateColumn(name, actions))
            continue
        column = StateColumn.typed_by(spec, name)
        if column.vocabulary is not None:
            column.learn(parts)
            if private and _drop_lone_categories(
                column, parts, [table[str(table.find(name))][rows] for table, rows in private]
            ):
                notes.append(Note("a category that only one row holds counts as a new one, and is not stored", name))
            notes += column.vocabulary.merge_notes(name) + column.vocabulary.likeness_notes(name)
        columns.append(column)
    return columns


def _drop_lone_categories(column: StateColumn, parts: Sequence[Cells], private: Sequence[Cells]) -> bool:
    """Says whether there were any. A gap is no value."""
    vocabulary = column.vocabulary
    assert vocabulary is not None
    everywhere, in_private = (
        np.array([np.bincount(vocabulary.encode(cells) + 1, minlength=len(vocabulary) + 1)[1:] for cells in own])
        for own in (parts, private)
    )
    # One case may stand in both the demonstrations and the log.
    is_lone = (in_private.max(axis=0) == 1) & (everywhere.sum(axis=0) == in_private.sum(axis=0))
    kept = [
        text
        for text, lone in zip(vocabulary.spellings, is_lone, strict=True)
        if not lone or text.lower() in MISSING_LABELS
    ]
    if len(kept) < len(vocabulary):
        vocabulary.keep(kept or [""])
        return True
    return False


def cells_of_states(tables: Sequence[Table], roles: Sequence[Roles]) -> Iterator[list[Cells]]:
    """Each state column's cells in all tables, as state and as next state, in the rows that give a state at all."""
    arrives = [~gives_no_state(table, role.next_state) for table, role in zip(tables, roles, strict=True)]
    for position in range(len(roles[-1].state)):
        parts = []
        for table, role, has_next in zip(tables, roles, arrives, strict=True):
            cells = table[role.state[position]]
            parts.append(cells[~table.is_misfit()] if table.misfits else cells)
            if role.next_state:
                twin = table[role.next_state[position]]
                parts.append(twin if has_next.all() else twin[has_next])
        yield parts
