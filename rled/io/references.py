"""Amounts that go in proportion to a column: a dose to the weight, a price to the list price or to the product.

One grid cannot serve doses for 5 kg and for 120 kg. Such an amount is decided as a multiple of its reference.
"""

from collections.abc import Iterator, Sequence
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
from rled.io.rows.reader import RowReader, Rows
from rled.io.text import loose, quoted

_MOST_SCATTER = 0.4  # of the logarithms about the reference, over that of them all
_ROWS_A_CATEGORY = 10
_MOST_LACKING = 0.25
_LEAST_GAP = 0.02  # of the range, between two products' prices; bands of the price itself leave none


def with_references(
    schema: Schema, parts: Sequence[Rows], readers: Sequence[RowReader], policy: Schema | None
) -> tuple[Schema, list[Rows]]:
    """The schema and the rows with such amounts as multiples. A `policy` has settled which they are."""
    spec, largest = readers[-1].spec, [max(part.transitions, part.demonstrations, key=len) for part in parts]
    states, parts = np.concatenate([rows.states for rows in largest]), list(parts)
    for position, lever in enumerate(schema.levers):
        if not lever.is_amount:
            continue
        logged = [reader.numbers.read(reader.roles.actions[position]) for reader in readers]
        amounts = np.concatenate([own[rows.table_rows] for own, rows in zip(logged, largest, strict=True)])
        if policy and len(policy.levers) == len(schema.levers):
            found = _as_in(policy, policy.levers[position].reference, schema)
        else:
            found = _best(schema, states, amounts)
        if found is None:
            continue
        step, bounds = grid_flags(lever.name, spec)
        reference = Reference(*found, step or resolution_of(amounts), bounds)
        multiples = (amounts / schema.scales(reference, states)).round(9)
        if np.isnan(multiples).mean() > _MOST_LACKING:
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


_Found = tuple[str, tuple[float, ...] | None]


def _best(schema: Schema, states: Floats, amounts: Floats) -> _Found | None:
    """The column that leaves the least scatter, if that is little. Zeros are a multiple of anything."""
    rows = amounts > 0
    if (amounts < 0).any() or rows.sum() < _ROWS_A_CATEGORY:
        return None
    logarithms, scatters = np.log(amounts[rows]), {}
    for found, scales in _candidates(schema, states, amounts):
        if np.isnan(scales[rows]).mean() <= _MOST_LACKING and not (scales == amounts)[rows].all():  # no copy
            is_known = ~np.isnan(scales[rows])
            own = logarithms[is_known]
            scatters[found] = float((own - np.log(scales[rows][is_known])).std() / own.std()) if np.ptp(own) else 1.0
    best = min(scatters, key=scatters.__getitem__, default=None)
    return best if best and scatters[best] < _MOST_SCATTER else None


def _candidates(schema: Schema, states: Floats, amounts: Floats) -> Iterator[tuple[_Found, Floats]]:
    for position, (column, values) in enumerate(zip(schema.columns, states.T, strict=True)):
        usual = None
        if column.categories is not None:
            if _ROWS_A_CATEGORY * len(column.categories) > len(values) or _are_bands(values, amounts):
                continue
            usual = _usual(column, values, amounts)
        if position != schema.step_column:
            yield (column.name, usual), Reference(column.name, usual, 1.0).of(values)


def _usual(column: Column, codes: Floats, amounts: Floats) -> tuple[float, ...]:
    medians = pd.Series(amounts[amounts > 0]).groupby(codes[amounts > 0].astype(int)).median()
    return tuple(medians.reindex(range(len(column.categories or ()))).fillna(medians.median()).tolist())


def _are_bands(codes: Floats, amounts: Floats) -> bool:
    """Whether the categories only cut the amounts into ranges, and so came after them."""
    ends = pd.Series(np.log(amounts[amounts > 0])).groupby(codes[amounts > 0]).agg(["min", "max"]).sort_values("min")
    gaps = ends["min"].to_numpy()[1:] - ends["max"].to_numpy()[:-1]
    return bool((gaps >= 0).all() and np.median(np.append(gaps, 0)) <= _LEAST_GAP * np.ptp(ends.to_numpy()))


def _as_in(policy: Schema, known: Reference | None, schema: Schema) -> _Found | None:
    if known is None:
        return None
    position = {loose(name): i for i, name in enumerate(schema.names)}.get(loose(known.column))
    if position is None or (schema.columns[position].categories is None) != (known.usual is None):
        raise RledError(f"the policy's amounts go by the column {quoted(known.column)}, which the log's state lacks")
    column, usual = schema.columns[position], None
    if column.categories is not None:
        names = policy.columns[policy.names.index(known.column)].categories or ()
        usual = tuple(known.of(Vocabulary(names).numbers(column.categories) * 1.0).tolist())
    return column.name, usual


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
