"""Amounts that go in proportion to a column: a dose to the weight, a price to the list price or to the product.

One grid cannot serve doses for 5 kg and for 120 kg. Such an amount is decided as a multiple of its reference.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rled.arrays import Floats, Ints
from rled.data.findings import Finding, Severity
from rled.data.records import Records
from rled.data.schema import Column, Lever, Reference, Schema
from rled.errors import RledError
from rled.io.cells.labels import Vocabulary
from rled.io.grids import amount_lever, resolution_of
from rled.io.levers import grid_flags, n_levels, nearest_levels
from rled.io.roles.roles import names_no_column
from rled.io.rows.reader import RowReader, Rows
from rled.io.spec import Spec
from rled.io.text import loose, quoted

MOST_LACKING = 0.25


def with_references(
    schema: Schema, parts: Sequence[Rows], readers: Sequence[RowReader], spec: Spec, policy: Schema | None
) -> tuple[Schema, list[Rows]]:
    """The schema and the rows with the amounts as multiples, where the `spec` says so."""
    parts, places = list(parts), {loose(name): place for place, name in enumerate(schema.names)}
    for position, lever in enumerate(schema.levers):
        name = spec.setting("action_per", lever.name)
        if not (lever.is_amount and name) or names_no_column(readers[-1].table, name):
            continue
        if loose(name) not in places:
            raise RledError(f"amounts go by the column {quoted(name)}, which the log's state lacks")
        logged = [reader.numbers.read(reader.roles.actions[position]) for reader in readers]
        (states, amounts), column = logged_amounts(parts, readers, position), schema.columns[places[loose(name)]]
        usual = _usual_in(policy, position, column) or usual_amounts(column, states[:, places[loose(name)]], amounts)
        step, bounds = grid_flags(lever.name, spec)
        reference = Reference(column.name, usual, step or resolution_of(amounts), bounds)
        multiples = (amounts / schema.scales(reference, states)).round(9)
        if np.isnan(multiples).mean() > MOST_LACKING:
            raise RledError(
                f"{quoted(lever.name)} goes by {quoted(reference.column)}, which is missing, new or not above 0 in "
                f"{np.isnan(multiples).mean():.0%} of the rows; fill it in, or leave those rows out"
            )
        parts = [
            _with_a_reference(part, reader, schema, reference) for part, reader in zip(parts, readers, strict=True)
        ]
        multiples = multiples[~np.isnan(multiples)]
        relative = replace(
            amount_lever(lever.name, multiples, n_levels(schema.levers), None, None), reference=reference
        )
        before, schema = schema, schema.with_levers([relative if each is lever else each for each in schema.levers])
        parts = [
            replace(
                part,
                demonstrations=_renumbered(part.demonstrations, before, schema, position, own),
                transitions=_renumbered(part.transitions, before, schema, position, own),
            )
            for part, own in zip(parts, logged, strict=True)
        ]
    return schema, parts


def usual_amounts(column: Column, codes: Floats, amounts: Floats) -> tuple[float, ...] | None:
    """The median of the `amounts` (N,) above 0 in each category of a `column`. None if it holds numbers."""
    if column.categories is None:
        return None
    medians = pd.Series(amounts[amounts > 0]).groupby(codes[amounts > 0].astype(int)).median()
    return tuple(medians.reindex(range(len(column.categories))).fillna(medians.median()).tolist())


def logged_amounts(parts: Sequence[Rows], readers: Sequence[RowReader], position: int) -> tuple[Floats, Floats]:
    """The states (N, D) of all the tables' decisions, and their amounts (N,) in one of the action's columns."""
    largest = [part.decisions for part in parts]
    amounts = [
        reader.numbers.read(reader.roles.actions[position])[rows.table_rows]
        for reader, rows in zip(readers, largest, strict=True)
    ]
    return np.concatenate([rows.states for rows in largest]), np.concatenate(amounts)


def _usual_in(policy: Schema | None, position: int, column: Column) -> tuple[float, ...] | None:
    """A policy's own usual amounts, if it goes by this `column` too."""
    known = policy.levers[position].reference if policy and position < len(policy.levers) else None
    if not (policy and known and known.usual and column.categories and loose(known.column) == loose(column.name)):
        return None
    names = policy.columns[policy.names.index(known.column)].categories or ()
    return tuple(known.of(Vocabulary(names).numbers(column.categories) * 1.0).tolist())


def _with_a_reference(part: Rows, reader: RowReader, schema: Schema, reference: Reference) -> Rows:
    """The policy does not decide the other rows, so they neither train nor judge it."""
    lacks, kept = np.zeros(len(reader.table), dtype=bool), {}
    for name, rows in ("demonstrations", part.demonstrations), ("transitions", part.transitions):
        is_lacking = np.isnan(schema.scales(reference, rows.states))
        if is_lacking.any():
            lacks[np.asarray(rows.table_rows)[is_lacking]] = True
            kept[name] = rows.take(~is_lacking)
    if not kept:
        return part
    part.left_out.add(f"no {quoted(reference.column)} for the amount to go by", lacks)
    message = f"amounts go by {quoted(reference.column)}, so rows where it is missing, new or not above 0 are not used"
    finding = Finding("no_reference", Severity.WARNS, reference.column, message)
    return replace(part, findings=[*part.findings, finding], **kept)  # type: ignore[arg-type]


def _renumbered(rows: Records, before: Schema, after: Schema, position: int, logged: Floats) -> Records:
    if not rows:
        return rows
    lever: Lever = after.levers[position]
    levels: list[Ints] = list(before.levels_of(rows.actions))
    levels[position] = nearest_levels(
        lever, (logged[rows.table_rows] / after.scales(lever.reference, rows.states)).round(9)
    )
    return replace(rows, actions=np.ravel_multi_index(tuple(levels), [len(each.levels) for each in after.levers]))
