"""Reading a table of demonstrations and a log together, so that they share one schema."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Ints
from rled.data.index import StateIndex, distinct, hash_rows
from rled.data.records import Demonstrations, Transitions, joined
from rled.data.schema import Schema
from rled.errors import RledError
from rled.io.account import Account, TableAccount, summarise
from rled.io.actions import learn_actions
from rled.io.cells.labels import Vocabulary, typed_labels
from rled.io.cells.numbers import NOT_FINITE
from rled.io.options import USUAL_NAMES, TableOptions
from rled.io.roles import Roles, assign_roles
from rled.io.rows import RowReader, Rows
from rled.io.sources.opening import Source, open_table
from rled.io.states import StateColumn, infer_column, states_recur
from rled.io.table import Cells, Table, is_blank, listed

_ROWS_TO_TELL_AN_ID = 30


@dataclass(frozen=True, eq=False)
class Experience:
    """`log` holds the log's own transitions, and `demonstrated` those of demonstrations that carry rewards.

    `sources` gives, for each demonstration, the log's episode that it was marked in (by `groups`), or -1.
    """

    schema: Schema
    demonstrations: Demonstrations
    log: Transitions
    demonstrated: Transitions
    has_rewards: bool
    account: Account
    sources: Ints
    doubts: list[str]

    @cached_property
    def transitions(self) -> Transitions:
        return joined(self.log, self.demonstrated)


def open_tables(demos: Source, log: Source, options: TableOptions) -> dict[str, Table]:
    """The tables that are given, under "demos" and "log"."""
    wanted = [*USUAL_NAMES["action"], *filter(None, [options.action]), *options.state]
    sources = {"demos": demos, "log": log}
    tables = {name: open_table(source, name, wanted, options) for name, source in sources.items() if source is not None}
    if not tables:
        raise RledError("give a table of demonstrations (--demos), a log (--log) or both")
    for table in tables.values():
        table.skip_empty_rows()
        if not len(table):
            raise RledError(f"{table.source} is empty: it has no rows below its header")
    return tables


def read_experience(
    named: dict[str, Table], options: TableOptions, known: Schema | None = None, needs_rewards: bool = True
) -> Experience:
    """With a `known` schema, its columns are looked for, and new categories and actions are numbered after its own."""
    tables = list(named.values())
    roles = assign_roles(tables, replace(options, state=options.state or tuple(known.names)) if known else options)
    notes: list[str] = []
    columns = _state_columns(tables, roles, options, known, notes)
    vocabulary = Vocabulary(known.actions if known else (), options.exact_labels)
    are_names = known is not None or _is_categorical(tables, [role.single["action"] for role in roles], options)
    learn_actions(vocabulary, tables, roles, are_names)
    notes += vocabulary.merge_note(roles[-1].single["action"])
    if odd := [label for label in vocabulary.spellings if label.lower() in NOT_FINITE - {"none"}]:
        notes.append(f"{listed(odd)} counts as an action; if it stands for a missing value, empty those cells")

    parts = [
        RowReader(table, role, options, name == "demos").read(columns, vocabulary, needs_rewards)
        for (name, table), role in zip(named.items(), roles, strict=True)
    ]
    for table, part in zip(tables, parts, strict=True):
        if not (part.demonstrations or part.transitions):
            raise RledError(f"{table.source} has no row that can be used: {'; '.join(part.left_out.lines())}")
    demonstrations = joined(*(part.demonstrations for part in parts))
    if options.expert and not demonstrations and known is None:
        raise RledError(f"--expert {options.expert} marks no row as a demonstration")

    is_text = any(role.single["action"] in table.text_columns for table, role in zip(tables, roles, strict=True))
    labels = tuple(vocabulary.spellings) if is_text else typed_labels(vocabulary.spellings)
    schema = Schema(tuple(column.column() for column in columns), labels)
    schema, n_states = _judge_states(schema, parts, notes)
    accounts = [TableAccount.of(*each, schema) for each in zip(tables, roles, parts, strict=True)]
    logged, demonstrated = [Transitions.empty(schema)], [Transitions.empty(schema)]
    sources = []
    for name, role, part in zip(named, roles, parts, strict=True):
        is_log = name == "log" or "expert" in role.single
        sources.append(_sources(part, logged) if is_log else np.full(len(part.demonstrations), -1))
        (logged if is_log else demonstrated).append(part.transitions)
    has_rewards = all("reward" in role.single for role, part in zip(roles, parts, strict=True) if part.transitions)
    account = Account(accounts, summarise(schema, n_states), notes)
    both, doubts = (joined(*logged), joined(*demonstrated)), [doubt for part in parts for doubt in part.doubts]
    return Experience(schema, demonstrations, *both, has_rewards, account, np.concatenate(sources), doubts)


def _sources(part: Rows, earlier: Sequence[Transitions]) -> Ints:
    marked, logged = part.demonstrations.episodes, part.transitions.episodes
    if marked is None or logged is None:
        return np.full(len(part.demonstrations), -1)
    first, episodes = sum(len(np.unique(log.groups())) for log in earlier), np.unique(logged)
    return np.where(np.isin(marked, episodes), first + np.searchsorted(episodes, marked), -1)


def _is_categorical(tables: Sequence[Table], names: Sequence[str], options: TableOptions) -> bool:
    return any(name in map(table.find, options.categorical) for table, name in zip(tables, names, strict=True))


def _state_columns(
    tables: Sequence[Table], roles: Sequence[Roles], options: TableOptions, known: Schema | None, notes: list[str]
) -> list[StateColumn]:
    if known and len(roles[0].state) != len(known.columns):
        raise RledError(f"--state must name one column for each of the policy's: {listed(known.names, 20)}")
    columns = []
    for i, name in enumerate(roles[-1].state):
        cells = _cells_of(tables, roles, i)
        if known:
            column = StateColumn.known(known.columns[i], options.exact_labels)
        elif _is_categorical(tables, [role.state[i] for role in roles], options):
            column = StateColumn(name, Vocabulary(exact=options.exact_labels))
        else:
            column = infer_column(name, tables[-1].source, cells, options.exact_labels, notes)
        column.learn(cells)
        if column.vocabulary is not None:
            notes += column.vocabulary.merge_note(name)
            if "" in column.vocabulary.spellings:
                notes.append(f"empty cells in {name!r} count as a category of their own")
        columns.append(column)
    return columns


def _cells_of(tables: Sequence[Table], roles: Sequence[Roles], position: int) -> list[Cells]:
    """One state column's cells in all tables, as state and as next state, in the rows that give a state at all."""
    parts = []
    for table, role in zip(tables, roles, strict=True):
        cells = table.columns[role.state[position]]
        parts.append(cells[~table.is_misfit()] if table.misfits else cells)
        if role.next_state:
            cells = table.columns[role.next_state[position]]
            absent = np.flatnonzero(is_blank(cells))
            for name in role.next_state:
                absent = absent[is_blank(table.columns[name][absent])]
            parts.append(np.delete(cells, absent) if len(absent) else cells)
    return parts


def _judge_states(schema: Schema, parts: Sequence[Rows], notes: list[str]) -> tuple[Schema, int]:
    """The schema with `finite` settled, and the number of distinct states."""
    by_table = [max(part.transitions, part.demonstrations, key=len).states for part in parts]
    schema = replace(schema, finite=states_recur(schema.columns, np.concatenate(by_table)))
    everything = [each for part in parts for each in (part.demonstrations.states, part.transitions.states)]
    hashes = np.concatenate([hash_rows(states) for states in everything + [p.transitions.next_states for p in parts]])

    if schema.finite:
        origins = StateIndex(np.concatenate([hash_rows(part.transitions.states) for part in parts]))
        arrivals = distinct(np.concatenate([p.transitions.next_states[~p.transitions.terminated] for p in parts]))[0]
        if count := int((origins.find(arrivals) < 0).sum()):
            notes.append(
                f"{count:,} next state{'s never start' if count > 1 else ' never starts'} a transition and may be "
                "terminal; if so, mark the rows that lead there in a column 'terminated'"
            )
    if schema.n_actions == 1:
        notes.append("there is only one action, so there is nothing to choose")
    for column, values in zip(schema.columns, by_table[-1].T, strict=True):
        is_name_or_count = column.categories is not None or (values == values.round()).all()
        if len(values) >= _ROWS_TO_TELL_AN_ID and is_name_or_count and len(np.unique(values)) == len(values):
            notes.append(
                f"{column.name!r} differs in every row; if it only numbers the rows, leave it out with --ignore"
            )
    return schema, len(np.unique(hashes))
