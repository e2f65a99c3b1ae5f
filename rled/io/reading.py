"""Reading a table of demonstrations and a log together, so that they share one schema."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rled.arrays import Floats, count_distinct
from rled.data.findings import Finding, Severity
from rled.data.index import StateIndex, distinct, hash_rows
from rled.data.records import Decisions, Transitions, joined
from rled.data.recurrence import are_whole, states_recur
from rled.data.schema import Column, Label, Schema
from rled.errors import RledError
from rled.io.account import Account, TableAccount, summarise
from rled.io.amounts import read_amounts
from rled.io.cells.labels import typed_labels
from rled.io.columns import shared_actions, shared_columns
from rled.io.experience import Experience
from rled.io.leaks import find_leaks
from rled.io.notes import Note
from rled.io.options import COUNTED_COLUMN, TableOptions
from rled.io.roles.assigning import assign_roles
from rled.io.roles.roles import Roles
from rled.io.roles.spare import ID_NAME, ROWS_TO_TELL_AN_ID
from rled.io.rows.horizon import Clock, holds_single_decisions
from rled.io.rows.reader import RowReader, Rows
from rled.io.rows.stages import as_one_decision, check_stages, staged_schema, unfolded
from rled.io.rows.weights import MAX_COUNTED_ROWS, counted_out, holds_means, with_rates_spelled_out
from rled.io.sources.header import Wanted
from rled.io.sources.opening import Source, open_table
from rled.io.table import Table


def open_tables(demos: Source, log: Source, options: TableOptions) -> dict[str, Table]:
    """The tables that are given, under "demos" and "log"."""
    sources = {"demos": demos, "log": log}
    tables = {name: open_table(source, name, Wanted(options)) for name, source in sources.items() if source is not None}
    if not tables:
        raise RledError("give a table of demonstrations (--demos), a log (--log) or both")
    for table in tables.values():
        table.skip_empty_rows()
        if not len(table):
            raise RledError(f"{table.source} is empty: it has no rows below its header")
    return tables


def read_experience(
    named: dict[str, Table],
    options: TableOptions,
    names: Sequence[str] = (),
    only_those: bool = False,
    needs_rewards: bool = True,
    other_actions: Sequence[Label] = (),
) -> Experience:
    """The state holds the columns `names`, which policies need, among others. They may read `only_those`.

    Charges may name the policies' `other_actions`, which these tables need not show.
    """
    tables = list(named.values())
    notes: list[Note] = []
    options = as_one_decision(options) if options.stages else options
    roles = assign_roles(tables, options, names, only_those, notes)
    vocabulary = shared_actions(tables, roles, options, notes)
    columns = shared_columns(tables, roles, options, vocabulary, notes)
    readers, clock = _readers(named, roles, options, notes)
    roles = [reader.roles for reader in readers]
    parts = [reader.read(columns, vocabulary, needs_rewards, clock) for reader in readers]
    for table, part in zip(tables, parts, strict=True):
        if not (part.demonstrations or part.transitions):
            raise RledError(f"{table.source} has no row that can be used: {'; '.join(part.left_out.lines())}")
    if options.expert and not any(part.demonstrations for part in parts) and not only_those:
        raise RledError(f"--expert {options.expert} marks no row as a demonstration")

    is_text = any(table[role.single["action"]].are_strings for table, role in zip(tables, roles, strict=True))
    labels = tuple(vocabulary.spellings) if is_text else typed_labels(vocabulary.spellings)
    schema = Schema(tuple(column.column() for column in columns), labels, horizon=clock.horizon if clock else None)
    if clock and clock.horizon.column and clock.horizon.column not in schema.names:
        schema = replace(schema, columns=(*schema.columns, Column(clock.horizon.column)))
    if options.stages:
        schema = staged_schema(schema, [roles[-1].state.index(name) for name in roles[-1].stage_actions], parts)
        parts = [unfolded(part, schema) for part in parts]
    parts = [_charged(part, reader, schema, other_actions) for part, reader in zip(parts, readers, strict=True)]
    counted = _count_out(parts, notes)
    schema, n_states = _judge_states(schema, counted, options, notes)
    logs = joined(Transitions.empty(schema), *(part.transitions for part in counted))
    ordinary = [_ordinary(part) for part, reader in zip(counted, readers, strict=True) if reader.is_log]
    leaks = (
        find_leaks(
            schema,
            logs,
            joined(Transitions.empty(schema), *ordinary),
            range(len(options.state)),
            bool(roles[-1].next_state),
        )
        if logs
        else []
    )
    suspects = [leak.subject for leak in leaks]
    accounts = [
        TableAccount.of(*each, schema, options.minimise, suspects) for each in zip(tables, roles, parts, strict=True)
    ]
    # The log's episodes come first, so that they keep their numbers when the demonstrated ones join them.
    order = sorted(range(len(parts)), key=lambda i: not readers[i].is_log)
    numbered = dict(zip(order, _numbered_apart([counted[i] for i in order]), strict=True))
    logged = [numbered[i].transitions for i in order if readers[i].is_log]
    demonstrated = [numbered[i].transitions for i in order if not readers[i].is_log]
    return Experience(
        schema,
        demonstrations=joined(*(numbered[i].demonstrations for i in range(len(parts)))),
        log=joined(Transitions.empty(schema), *logged),
        demonstrated=joined(Transitions.empty(schema), *demonstrated),
        has_rewards=all("reward" in role.single for role, part in zip(roles, parts, strict=True) if part.transitions),
        account=Account(accounts, summarise(schema, n_states), notes),
        findings=[finding for part in counted for finding in part.findings],
        leaks=leaks,
        last_reader=readers[-1],
    )


def _readers(
    named: dict[str, Table], roles: Sequence[Roles], options: TableOptions, notes: list[Note]
) -> tuple[list[RowReader], Clock | None]:
    readers = [
        RowReader(table, role, options, name == "demos")
        for (name, table), role in zip(named.items(), roles, strict=True)
    ]
    leader = readers[-1]
    if options.horizon is None and leader.is_log and holds_single_decisions(leader.roles, leader.timeline):
        notes.append(
            Note(
                "nothing links a row to another, so each is one decision with nothing after it; if rows follow one "
                "another, name their columns with --episode and --step"
            )
        )
        apart = [replace(role, single=_without(role.single, "episode", "step")) for role in roles[:-1]]
        return _readers(named, [*apart, roles[-1]], replace(options, horizon=1), notes)
    for reader in readers if options.stages else ():
        check_stages(reader)
    if options.horizon is None:
        return readers, None
    return readers, Clock.of(options.horizon, leader.roles, leader.timeline)


def _charged(part: Rows, reader: RowReader, schema: Schema, other_actions: Sequence[Label]) -> Rows:
    log, options = part.transitions, reader.options
    if not (log and options.charges):
        return part
    labels = [*schema.actions, *(label for label in other_actions if label not in schema.actions)]
    is_taken = log.actions[:, None] == np.arange(len(labels))
    rows = np.asarray(log.table_rows)
    charges = read_amounts("--charge", options.charges, labels, reader.table, options.decimal, rows, is_taken)
    return replace(part, transitions=replace(log, charges=(charges * is_taken).sum(axis=1)))


def _ordinary(part: Rows) -> Transitions:
    """The transitions that are not marked as the expert's."""
    log, shown = part.transitions, part.demonstrations
    return log.take(~np.isin(np.asarray(log.table_rows), np.asarray(shown.table_rows))) if shown else log


def _without(single: dict[str, str], *roles: str) -> dict[str, str]:
    return {role: column for role, column in single.items() if role not in roles}


def _count_out(parts: list[Rows], notes: list[Note]) -> list[Rows]:
    """Each episode as often as its count says."""
    largest = [(part.counts, max(part.transitions, part.demonstrations, key=len)) for part in parts]
    total = sum(counts[records.table_rows].sum() for counts, records in largest if counts is not None)
    if not total:
        return parts
    each_for = max(1.0, total / MAX_COUNTED_ROWS)
    limit = f"; intervals are as wide as for {MAX_COUNTED_ROWS:,} rows" if each_for > 1 else ""
    notes.append(Note(f"the counts stand for {total:,.0f} decisions in all{limit}"))
    return [part if part.counts is None else _counted(part, part.counts, each_for, notes) for part in parts]


def _counted(part: Rows, counts: Floats, each_for: float, notes: list[Note]) -> Rows:
    log, findings = counted_out(part.transitions, counts, each_for), part.findings
    if holds_means(part.transitions, counts):
        if np.abs(log.rewards).max() <= 1 and np.ptp(np.sign(log.rewards)) < 2:
            log = with_rates_spelled_out(log)
            notes.append(
                Note("each state and action has one reward from 0 to 1, which is read as the share of successes")
            )
        else:
            message = "each state and action has one reward, which looks like a mean and hides how its episodes vary"
            advice = "Give a row for each outcome with its count, or for each episode"
            findings = [*findings, Finding("means", Severity.WITHHOLDS_VERDICT, "the log", message, advice)]
    demonstrations = counted_out(part.demonstrations, counts, each_for)
    return replace(part, demonstrations=demonstrations, transitions=log, findings=findings)


def _numbered_apart(parts: Sequence[Rows]) -> Iterator[Rows]:
    """No two tables share an episode's number, and each demonstration knows that of the transitions it may be among."""
    first = 0
    for part in parts:
        shown, log = part.demonstrations, part.transitions
        if log and shown.episodes is not None and log.episodes is not None:
            part = replace(
                part,
                demonstrations=replace(shown, sources=first + shown.episodes),
                transitions=replace(log, episodes=first + log.episodes),
            )
            first += 1 + max(log.episodes.max(), shown.episodes.max(initial=0))
        yield part


def _judge_states(
    schema: Schema, parts: Sequence[Rows], options: TableOptions, notes: list[Note]
) -> tuple[Schema, int]:
    """The schema with `finite` settled, and the number of distinct states."""
    everything: list[Decisions] = [records for part in parts for records in (part.demonstrations, part.transitions)]
    hashes = {records: hash_rows(records.states) for records in everything}
    by_table = [max(part.transitions, part.demonstrations, key=len) for part in parts]
    if options.states:
        schema = replace(schema, finite=options.states == "finite")
    else:
        states = np.concatenate([records.states for records in by_table])
        their_hashes = np.concatenate([hashes[records] for records in by_table])
        schema = replace(schema, finite=states_recur(schema.columns, states, their_hashes))

    if schema.finite:
        origins = StateIndex(np.concatenate([hashes[part.transitions] for part in parts]))
        arrivals = distinct(np.concatenate([p.transitions.next_states[~p.transitions.terminated] for p in parts]))[0]
        if count := int((origins.find(arrivals) < 0).sum()):
            notes.append(
                Note(
                    f"{count:,} next state{'s never start' if count > 1 else ' never starts'} a transition and may be "
                    "terminal; if so, mark the rows that lead there in a column 'terminated'"
                )
            )
    if schema.n_actions == 1:
        notes.append(Note("there is only one action, so there is nothing to choose"))
    for column, values in zip(schema.columns, by_table[-1].states.T, strict=True):
        is_name_or_count = column.categories is not None or are_whole(values)
        if len(values) >= ROWS_TO_TELL_AN_ID and is_name_or_count and len(np.unique(values)) == len(values):
            notes.append(
                Note("different in every row; if it only numbers the rows, leave it out with --ignore", column.name)
            )
        elif is_name_or_count and ID_NAME.search(column.name) and not (options.state or column.name == COUNTED_COLUMN):
            notes.append(
                Note("part of the state; if it only names who a row is of, use --unit or --episode", column.name)
            )
    reached = [hash_rows(part.transitions.next_states[~part.transitions.continues()]) for part in parts]
    return schema, count_distinct(np.concatenate([*hashes.values(), *reached]))
