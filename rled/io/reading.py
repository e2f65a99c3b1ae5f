"""Reading a table of demonstrations and a log together, so that they share one schema."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rled.arrays import Floats, count_distinct
from rled.data.findings import Finding, Severity
from rled.data.index import StateIndex, distinct, hash_rows
from rled.data.records import Decisions, Transitions, joined
from rled.data.recurrence import are_whole, states_recur
from rled.data.schema import Column, Schema, combinations_of
from rled.errors import RledError
from rled.io.account import Account, TableAccount, summarise
from rled.io.cells.labels import Vocabulary, typed_labels
from rled.io.columns import shared_actions, shared_columns
from rled.io.costs import columns_among, read_amounts, with_actions_of
from rled.io.experience import Experience
from rled.io.leaks import find_leaks
from rled.io.levers import levers_for
from rled.io.notes import Note
from rled.io.references import with_references
from rled.io.roles.assigning import assign_roles
from rled.io.roles.roles import Roles
from rled.io.roles.spare import ID_NAME, ROWS_TO_TELL_AN_ID
from rled.io.rows.horizon import Clock, holds_single_decisions
from rled.io.rows.reader import RowReader, Rows
from rled.io.rows.stages import as_one_decision, check_stages, staged_schema, unfolded
from rled.io.rows.weights import MAX_COUNTED_ROWS, counted_out, holds_means, with_rates_spelled_out
from rled.io.shards import sample_of
from rled.io.sources.header import Wanted
from rled.io.sources.opening import Source
from rled.io.sources.scanning import open_or_scan
from rled.io.spec import COUNTED_COLUMN, Spec
from rled.io.table import Size, Table
from rled.io.text import loose
from rled.io.totals import skip_totals

WHOLE = Size(2_000_000, 100_000_000)


def open_tables(demos: Source, log: Source, spec: Spec, seed: int = 0, shard: int = 0) -> dict[str, Table]:
    """The tables that are given, under "demos" and "log". Of a very long file, one `shard` stands for the whole."""
    sources, tables = {"demos": demos, "log": log}, {}
    for name, source in sources.items():
        if source is not None:
            opened = open_or_scan(source, name, Wanted(spec), WHOLE)
            tables[name] = opened if isinstance(opened, Table) else sample_of(opened, spec, seed, shard)
    if not tables:
        raise RledError("give a table of demonstrations (--demos), a log (--log) or both")
    for table in tables.values():
        table.skip_empty_rows()
        if not len(table):
            raise RledError(f"{table.source} is empty: it has no rows below its header")
    return tables


def read_experience(
    named: dict[str, Table],
    spec: Spec,
    required_columns: Sequence[str] = (),
    only_those: bool = False,
    needs_rewards: bool = True,
    of_policies: Sequence[Schema] = (),
) -> Experience:
    """Parse tables into a log. `required_columns` must be in the state; policies may read `only_those`.

    The schemas `of_policies` say which columns hold amounts, and charges may name their actions too.
    """
    tables = list(named.values())
    notes: list[Note] = []
    given = spec
    spec = as_one_decision(spec) if spec.stages else spec
    roles = assign_roles(tables, spec, required_columns, only_those, notes)
    if sum(map(skip_totals, tables, roles)):  # the guesses of roles are made again without that row
        return read_experience(named, given, required_columns, only_those, needs_rewards, of_policies)
    levers = levers_for(tables, roles, spec, of_policies[0].levers if of_policies else ())
    vocabulary = Vocabulary(combinations_of(levers), True) if levers else shared_actions(tables, roles, spec, notes)
    columns = shared_columns(tables, roles, spec, vocabulary, notes)
    readers, clock = _readers(named, roles, spec, notes)
    roles = [reader.roles for reader in readers]
    parts = [reader.read(columns, vocabulary, levers, needs_rewards, clock) for reader in readers]
    for table, part in zip(tables, parts, strict=True):
        if not (part.demonstrations or part.transitions):
            raise RledError(f"{table.source} has no row that can be used: {'; '.join(part.left_out.lines())}")
    if spec.expert and not any(part.demonstrations for part in parts) and not only_those:
        raise RledError(f"--expert {spec.expert} marks no row as a demonstration")

    is_text = any(table[role.single["action"]].are_strings for table, role in zip(tables, roles, strict=True))
    labels = tuple(vocabulary.spellings) if is_text else typed_labels(vocabulary.spellings)
    schema = Schema(tuple(column.column() for column in columns), labels, horizon=clock.horizon if clock else None)
    schema = schema.with_levers(levers) if levers else schema
    if clock and clock.horizon.column and clock.horizon.column not in schema.names:
        schema = replace(schema, columns=(*schema.columns, Column(clock.horizon.column)))
    schema, parts = with_references(schema, parts, readers, of_policies[0] if of_policies else None)
    if spec.stages:
        schema = staged_schema(schema, [roles[-1].state.index(name) for name in roles[-1].stage_actions], parts)
        parts = [unfolded(part, schema) for part in parts]
    parts = [
        _charged(part, reader, with_actions_of(schema, of_policies))
        for part, reader in zip(parts, readers, strict=True)
    ]
    counted = _count_out(parts, notes)
    schema, n_states = _judge_states(schema, counted, spec, notes)
    logs = joined(Transitions.empty(schema), *(part.transitions for part in counted))
    ordinary = [_ordinary(part) for part, reader in zip(counted, readers, strict=True) if reader.is_log]
    leaks = (
        find_leaks(
            schema,
            logs,
            joined(Transitions.empty(schema), *ordinary),
            range(len(spec.state)),
            bool(roles[-1].next_state),
        )
        if logs
        else []
    )
    suspects = [leak.subject for leak in leaks]
    if paid := tuple(
        name
        for name in suspects
        if loose(name) in map(loose, columns_among(spec.charges)) and name not in required_columns
    ):
        # A charge that is filled in with the action is known to come afterwards.
        return read_experience(
            named,
            replace(given, ignore=(*given.ignore, *paid)),
            required_columns,
            only_those,
            needs_rewards,
            of_policies,
        )
    accounts = [
        TableAccount.of(*each, schema, spec.minimise, suspects) for each in zip(tables, roles, parts, strict=True)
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
        source=readers[-1],
    )


def on_sampling(tables: Iterable[Table]) -> list[Finding]:
    findings = []
    for table in tables:
        if own := table.sampling:
            message = (
                f"the table has {own.n_rows:,} rows, so a seeded sample of {own.n_kept:,} is used, "
                f"taken as {own.pieces}"
            )
            findings.append(Finding("sampled", Severity.WARNS, "the log", message))
    return findings


def _readers(
    named: dict[str, Table], roles: Sequence[Roles], spec: Spec, notes: list[Note]
) -> tuple[list[RowReader], Clock | None]:
    readers = [
        RowReader(table, role, spec, name == "demos") for (name, table), role in zip(named.items(), roles, strict=True)
    ]
    leader = readers[-1]
    if spec.horizon is None and leader.is_log and holds_single_decisions(leader.roles, leader.timeline):
        notes.append(
            Note(
                "nothing links a row to another, so each is one decision with nothing after it; if rows follow one "
                "another, name their columns with --episode and --step"
            )
        )
        apart = [replace(role, single=_without(role.single, "episode", "step")) for role in roles[:-1]]
        return _readers(named, [*apart, roles[-1]], replace(spec, horizon=1), notes)
    for reader in readers if spec.stages else ():
        check_stages(reader)
    if spec.horizon is None:
        return readers, None
    return readers, Clock.of(spec.horizon, leader.roles, leader.timeline)


def _charged(part: Rows, reader: RowReader, schema: Schema) -> Rows:
    log, spec = part.transitions, reader.spec
    if not (log and spec.charges):
        return part
    if sampling := reader.table.sampling:
        schema = with_actions_of(schema, [Schema((), tuple(sorted(sampling.actions)))])
    is_taken = log.actions[:, None] == np.arange(schema.n_actions)
    rows = np.asarray(log.table_rows)
    charges = read_amounts("--charge", spec.charges, schema, reader.table, spec.decimal, rows, log.states, is_taken)
    return replace(part, transitions=replace(log, charges=(charges * is_taken).sum(axis=1)))


def _ordinary(part: Rows) -> Transitions:
    """The transitions that are not marked as the expert's."""
    log, demonstrations = part.transitions, part.demonstrations
    return (
        log.take(~np.isin(np.asarray(log.table_rows), np.asarray(demonstrations.table_rows))) if demonstrations else log
    )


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
    if log.outcomes is not None and part.transitions.outcomes is not None:
        columns = []
        for as_given, own in zip(np.nan_to_num(part.transitions.outcomes.T), log.outcomes.T, strict=True):
            are_rates = (
                holds_means(replace(part.transitions, rewards=as_given), counts) and ((own >= 0) & (own <= 1)).all()
            )
            columns.append(with_rates_spelled_out(replace(log, rewards=own)).rewards if are_rates else own)
        log = replace(log, outcomes=np.column_stack(columns))
    demonstrations = counted_out(part.demonstrations, counts, each_for)
    return replace(part, demonstrations=demonstrations, transitions=log, findings=findings)


def _numbered_apart(parts: Sequence[Rows]) -> Iterator[Rows]:
    """No two tables share an episode's number, and each demonstration knows that of the transitions it may be among."""
    first = 0
    for part in parts:
        demonstrations, log = part.demonstrations, part.transitions
        if log and demonstrations.episodes is not None and log.episodes is not None:
            part = replace(
                part,
                demonstrations=replace(demonstrations, sources=first + demonstrations.episodes),
                transitions=replace(log, episodes=first + log.episodes),
            )
            first += 1 + max(log.episodes.max(), demonstrations.episodes.max(initial=0))
        yield part


def _judge_states(schema: Schema, parts: Sequence[Rows], spec: Spec, notes: list[Note]) -> tuple[Schema, int]:
    """The schema with `finite` settled, and the number of distinct states."""
    everything: list[Decisions] = [records for part in parts for records in (part.demonstrations, part.transitions)]
    hashes = {records: hash_rows(records.states) for records in everything}
    by_table = [max(part.transitions, part.demonstrations, key=len) for part in parts]
    if spec.states:
        schema = replace(schema, finite=spec.states == "finite")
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
        elif is_name_or_count and ID_NAME.search(column.name) and not (spec.state or column.name == COUNTED_COLUMN):
            notes.append(
                Note("part of the state; if it only names who a row is of, use --unit or --episode", column.name)
            )
    reached = [hash_rows(part.transitions.next_states[~part.transitions.continues()]) for part in parts]
    return schema, count_distinct(np.concatenate([*hashes.values(), *reached]))
