"""The state columns and the actions that all the tables share."""

from collections.abc import Sequence

from rled.arrays import Bools
from rled.io.actions import learn_actions
from rled.io.cells.cells import Cells
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NOT_FINITE
from rled.io.notes import Note
from rled.io.roles.roles import Roles
from rled.io.spec import Spec
from rled.io.states import StateColumn, gives_no_state, infer_column
from rled.io.table import Table
from rled.io.text import listed


def shared_actions(tables: Sequence[Table], roles: Sequence[Roles], spec: Spec, notes: list[Note]) -> Vocabulary:
    vocabulary = Vocabulary(exact=spec.exact_labels)
    are_names = _is_categorical(tables, [role.single["action"] for role in roles], spec)
    learn_actions(vocabulary, tables, roles, are_names, spec.allowed_flags)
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
) -> list[StateColumn]:
    columns, arrives = [], [~gives_no_state(table, role.next_state) for table, role in zip(tables, roles, strict=True)]
    for i, name in enumerate(roles[-1].state):
        if name in roles[-1].stage_actions:
            columns.append(StateColumn(name, actions))
            continue
        parts = _cells_of(tables, roles, arrives, i)
        if _is_categorical(tables, [role.state[i] for role in roles], spec):
            column = StateColumn.of_labels(name, spec.exact_labels)
        else:
            column = infer_column(name, tables[-1].source, parts, spec.exact_labels, notes)
        if column.vocabulary is not None:
            column.learn(parts)
            notes += column.vocabulary.merge_notes(name) + column.vocabulary.likeness_notes(name)
        columns.append(column)
    return columns


def _is_categorical(tables: Sequence[Table], names: Sequence[str], spec: Spec) -> bool:
    return any(name in map(table.find, spec.categorical) for table, name in zip(tables, names, strict=True))


def _cells_of(
    tables: Sequence[Table],
    roles: Sequence[Roles],
    arrives: Sequence[Bools],
    position: int,
) -> list[Cells]:
    """One state column's cells in all tables, as state and as next state, in the rows that give a state at all."""
    parts = []
    for table, role, has_next in zip(tables, roles, arrives, strict=True):
        cells = table[role.state[position]]
        parts.append(cells[~table.is_misfit()] if table.misfits else cells)
        if role.next_state:
            twin = table[role.next_state[position]]
            parts.append(twin if has_next.all() else twin[has_next])
    return parts
