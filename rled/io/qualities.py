"""Columns that say what matters, as a score from 0 to 1 for each state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rled.arrays import Floats
from rled.data.index import StateIndex, distinct
from rled.errors import RledError
from rled.io.cells.numbers import NumberReader
from rled.io.experience import Experience
from rled.io.faults import Faults, LeftOut
from rled.io.notes import Note
from rled.io.queries import QueryReader
from rled.io.roles.roles import require
from rled.io.spec import Spec
from rled.io.table import Table
from rled.io.text import loose, quoted


def read_qualities(
    tables: Sequence[Table], experience: Experience, spec: Spec, more_is_better: Mapping[str, bool]
) -> tuple[Floats, Floats]:
    """The distinct states (S, D), and their scores (S, k), in which 1 is the best value that any state has.

    A column outside the state gives each state its mean there, or the worst score where it has no value.
    """
    schema, transitions, notes = experience.schema, experience.transitions, experience.account.notes
    states = distinct(np.vstack([experience.demonstrations.states, transitions.states, transitions.next_states]))[0]
    positions = {loose(name): position for position, name in enumerate(schema.names)}
    scores = []
    for name, is_good in more_is_better.items():
        if (position := positions.get(loose(name))) is None:
            values = _means_by_state(tables, experience, spec, name, states)
        elif schema.columns[position].categories is None:
            values = states[:, position]
        else:
            raise RledError(f"{quoted(name)} holds categories, so neither more nor less of it can be better")
        low, high = np.nanmin(values), np.nanmax(values)
        if low == high:
            raise RledError(f"{quoted(name)} is {low:g} in every state, so it cannot tell one policy from another")
        worst, best = (low, high) if is_good else (high, low)
        notes.append(
            Note(f"{name!r} is a reward feature, from {worst:g} (worst, scored 0) to {best:g} (best, scored 1)")
        )
        scores.append(np.nan_to_num((values - worst) / (best - worst)))
    return states, np.column_stack(scores)


def _means_by_state(tables: Sequence[Table], experience: Experience, spec: Spec, name: str, states: Floats) -> Floats:
    holders = [table for table in tables if table.find(name)] or tables[-1:]
    reader, index = QueryReader(experience.schema, spec.exact_labels), StateIndex.of(states)
    sums, counts = np.zeros((2, len(states)))
    for table in holders:
        column = require(table, name, "to use as a reward feature")
        values, faults, left_out = NumberReader(table, spec.decimal).read(column), Faults(table), LeftOut(table)
        faults.add(np.isnan(values), column, "is not a finite number")
        if count := faults.settle(spec.drop_invalid, left_out).sum():
            experience.account.notes.append(
                Note(f"rows of {table.source} that give no value for {column!r}: {count:,}")
            )
        queries = reader.read(table, replace(spec, drop_invalid=True))  # its faults were settled before
        numbers, values = index.find(queries.states), values[queries.valid]
        counted = (numbers >= 0) & ~np.isnan(values)
        sums += np.bincount(numbers[counted], values[counted], len(states))
        counts += np.bincount(numbers[counted], minlength=len(states))
    if not counts.any():
        raise RledError(f"{holders[0].source}, column {quoted(name)} holds no number")
    return sums / np.where(counts > 0, counts, np.nan)
