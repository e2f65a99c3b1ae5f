"""The state columns and the actions that all the tables share."""

from collections.abc import Callable, Sequence

from rled.arrays import Bools
from rled.io.actions import learn_actions
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NOT_FINITE
from rled.io.options import TableOptions
from rled.io.roles import Roles
from rled.io.states import StateColumn, gives_no_state, infer_column
from rled.io.table import Cells, Table, listed


def shared_actions(
    tables: Sequence[Table], roles: Sequence[Roles], options: TableOptions, notes: list[str]
) -> Vocabulary:
    vocabulary = Vocabulary(exact=options.exact_labels)
    are_names = _is_categorical(tables, [role.single["action"] for role in roles], options)
    learn_actions(vocabulary, tables, roles, are_names)
    name = roles[-1].single["action"]
    notes += vocabulary.merge_note(name) + vocabulary.likeness_note(name)
    if odd := [label for label in vocabulary.spellings if label.lower() in NOT_FINITE - {"none"}]:
        notes.append(f"{listed(odd)} counts as an action; if it stands for a missing value, empty those cells")
    return vocabulary


def shared_columns(
    tables: Sequence[Table],
    roles: Sequence[Roles],
    options: TableOptions,
    actions: Vocabulary,
    notes: list[str],
) -> list[StateColumn]:
    columns, arrives = [], [~gives_no_state(table, role.next_state) for table, role in zip(tables, roles, strict=True)]
    for i, name in enumerate(roles[-1].state):
        if name in roles[-1].stage_actions:
            columns.append(StateColumn(name, actions))
            continue
        if _is_categorical(tables, [role.state[i] for role in roles], options):
            column = StateColumn.of_labels(name, options.exact_labels)
        else:
            column = infer_column(
                name, tables[-1].source, _cells_of(tables, roles, arrives, i, Table.values), options.exact_labels, notes
            )
        if column.vocabulary is not None:
            column.learn(_cells_of(tables, roles, arrives, i, Table.labels))
            notes += column.vocabulary.merge_note(name) + column.vocabulary.likeness_note(name)
        columns.append(column)
    return columns


def _is_categorical(tables: Sequence[Table], names: Sequence[str], options: TableOptions) -> bool:
    return any(name in map(table.find, options.categorical) for table, name in zip(tables, names, strict=True))


def _cells_of(
    tables: Sequence[Table],
    roles: Sequence[Roles],
    arrives: Sequence[Bools],
    position: int,
    cells_in: Callable[[Table, str], Cells],
) -> list[Cells]:
    """One state column's cells in all tables, as state and as next state, in the rows that give a state at all."""
    parts = []
    for table, role, has_next in zip(tables, roles, arrives, strict=True):
        cells = cells_in(table, role.state[position])
        parts.append(cells[~table.is_misfit()] if table.misfits else cells)
        if role.next_state:
            parts.append(cells_in(table, role.next_state[position])[has_next])
    return parts
