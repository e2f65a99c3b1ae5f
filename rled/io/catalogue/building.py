"""From the chosen rows, as they were read, to requests with all their candidates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rled.arrays import Floats
from rled.data.candidates import Candidates
from rled.data.context import side_by_side
from rled.data.records import Records, Transitions
from rled.data.schema import UNSEEN, Column, Horizon, Schema
from rled.io.catalogue.choices import Choices
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NumberReader
from rled.io.proposals.private import are_private
from rled.io.rows.context import read_context
from rled.io.rows.reader import RowReader, Rows
from rled.io.states import StateColumn


def choices_in(reader: RowReader) -> Choices:
    assert reader.table.choices is not None
    return reader.table.choices


def with_candidates(readers: Sequence[RowReader], schema: Schema, parts: Sequence[Rows]) -> tuple[Schema, list[Rows]]:
    """A column describes candidates if it does so in any of the tables. The last of those gives the context."""
    leader, everyones = readers[-1], list(map(choices_in, readers))
    spec, n_slots = leader.spec, max(each.offering.slots.shape[1] for each in everyones)
    names = list(zip(*(reader.roles.state for reader in readers), strict=True))
    describing = [i for i, own in enumerate(names) if any(map(_describes, everyones, own))]
    of_request = [i for i in range(len(names)) if i not in describing]
    columns = [StateColumn.typed_by(spec, names[i][-1]) for i in describing]
    for i, column in zip(describing, columns, strict=True):
        column.learn([each.table_with(name)[name] for each, name in zip(everyones, names[i], strict=True)])
    items = Vocabulary(exact=spec.exact_labels)
    items.extend(Counter(label for each in everyones for label in each.offering.vocabulary.spellings))
    item = Column(everyones[-1].item, tuple(items.spellings))
    readable = tuple(column.column() for column in columns)
    context, context_values, sources = _context(leader)

    def of_table(reader: RowReader, part: Rows) -> Rows:
        choices = choices_in(reader)
        offering, padding = choices.offering, ((0, 0), (0, n_slots - choices.offering.slots.shape[1]))
        own = [reader.roles.state[i] for i in describing]
        values = [
            offering.values_of(name, column, name in choices.of_items, spec.decimal)
            for name, column in zip(own, columns, strict=True)
        ]
        blanks = [np.full(len(offering.codes), np.nan if each.categories is None else UNSEEN) for each in context]
        values += context_values if reader is leader else blanks
        candidates = Candidates(
            (*readable, *context, item),
            (*values, 1.0 * items.numbers(offering.vocabulary.spellings)[offering.codes]),
            np.pad(offering.slots, padding, constant_values=-1),
            None if choices.probabilities is None else np.pad(choices.probabilities, padding),
        )
        return replace(
            part,
            demonstrations=_of_requests(part.demonstrations, part, choices, candidates, of_request),
            transitions=_of_requests(part.transitions, part, choices, candidates, of_request),
            sources={name: own for name, own in part.sources.items() if not set(own) & set(choices.columns)} | sources,
        )

    catalogue = Schema(
        tuple(schema.columns[i] for i in of_request),
        tuple(range(n_slots)),
        finite=False,
        horizon=Horizon(1),
        candidates=readable if are_private(leader.table, item.name, spec) else (*readable, item),
    )
    return catalogue, list(map(of_table, readers, parts))


def _describes(choices: Choices, name: str) -> bool:
    return name in choices.columns


def _context(reader: RowReader) -> tuple[list[Column], list[Floats], dict[str, tuple[str, ...]]]:
    """The candidates' columns that no policy reads, their values (R,), and the table's that each was made from."""
    choices, columns, values, sources = choices_in(reader), list[Column](), list[Floats](), dict[str, Any]()
    for own, rows in ((choices.of_table, slice(None)), (choices.of_items, choices.offering.item_rows)):
        if names := [name for name in reader.roles.context if name in own]:
            table = choices.table_with(names[0])
            numbers = NumberReader(table, reader.spec.decimal)
            context, made_from = read_context(table, names, reader.spec, numbers, np.full(len(table), -1))
            columns += context.columns if context else ()
            values += [each[rows] for each in context.values.T] if context else []
            sources |= made_from
    return columns, values, sources


def _of_requests(records: Records, part: Rows, choices: Choices, candidates: Candidates, kept: list[int]) -> Records:
    rows, states = np.asarray(records.table_rows), records.states[:, kept]
    own = candidates[rows]
    changes: dict[str, Any] = {"states": states, "actions": choices.taken[rows], "allowed": own.offered}
    if isinstance(records, Transitions):
        context = records.context
        if context:
            known = [i for i, name in enumerate(context.names) if not set(part.sources[name]) & set(choices.columns)]
            context = side_by_side(context.only(known))
        changes |= {"next_states": states, "next_allowed": None, "context": context}
    return replace(records, candidates=own, **changes)
