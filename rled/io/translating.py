"""Coded states in the user's own words, or in the codes of a policy that was fitted on other tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.recurrence import are_whole
from rled.data.schema import UNSEEN, Label, Schema
from rled.errors import RledError
from rled.io.cells.cells import MISSING_LABELS, Cells
from rled.io.cells.labels import Vocabulary, typed_labels
from rled.io.states import StateColumn
from rled.io.text import listed, loose, quoted


def named_columns(schema: Schema, states: Floats) -> dict[str, Any]:
    """A column for each of the schema's, with labels as they were written and whole numbers as integers."""
    columns = {}
    for column, values in zip(schema.columns, states.T, strict=True):
        if column.categories is not None:
            present = [text for text in column.categories if text.lower() not in MISSING_LABELS]
            typed = dict(zip(present, typed_labels(present), strict=True))
            values = np.array([*map(typed.get, column.categories), None], dtype=object)[values.astype(int)]
        elif are_whole(values) and (np.abs(values) < 2**53).all():
            values = values.astype(int)
        columns[column.name] = values
    return columns


def table_columns(schema: Schema) -> list[str]:
    """The columns of a policy's state that a log must hold. The one that counts decisions is made anew."""
    return [name for position, name in enumerate(schema.names) if position != schema.step_column]


def recoded(states: Floats, source: Schema, target: Schema, names: Sequence[str], exact: bool) -> Floats:
    """States of the `source` schema in the `target`'s codes. `names` are the source's for its `table_columns`."""
    positions, wanted = {loose(name): position for position, name in enumerate(source.names)}, iter(names)
    result = np.empty((len(states), len(target.columns)))
    for i, column in enumerate(target.columns):
        if target.horizon and i == target.step_column:
            result[:, i] = target.horizon.step_of(_decisions(source, states))
            continue
        name = next(wanted)
        if loose(name) not in positions:
            raise RledError(f"the policy needs the column {quoted(name)}, which is no part of the log's state")
        values, categories = states[:, positions[loose(name)]], source.columns[positions[loose(name)]].categories
        if (vocabulary := StateColumn.known(column, exact).vocabulary) is not None:
            result[:, i] = (
                vocabulary.encode(Cells.of(values))
                if categories is None
                else np.append(vocabulary.numbers(categories), UNSEEN)[values.astype(int)]
            )
        elif categories is not None:
            raise RledError(f"the policy takes numbers in {quoted(name)}, and the log has {listed(categories, 3)}")
        else:
            result[:, i] = values
    return result


def action_numbers(labels: Sequence[Label], among: Sequence[Label], exact: bool) -> Ints:
    """The position of each label `among` others, or -1."""
    return Vocabulary(among, exact).numbers(map(str, labels))


def _decisions(schema: Schema, states: Floats) -> Ints:
    if schema.horizon is None or schema.step_column is None:
        return np.zeros(len(states), dtype=int)
    decisions = schema.horizon.decision_at(states[:, schema.step_column])
    return np.where(decisions < 0, schema.horizon.length, decisions)  # what follows the last decision
