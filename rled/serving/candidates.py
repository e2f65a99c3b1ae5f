"""Opening the table of requests that a ranker is to act on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rled.arrays import Floats, Ints
from rled.data.schema import UNSEEN
from rled.errors import RledError
from rled.features.pairs import Pairs
from rled.io.catalogue.offering import Items, Offering, item_column
from rled.io.catalogue.remembering import items_for, labels_in
from rled.io.queries import Remarks
from rled.io.roles.roles import require
from rled.io.sources.header import Wanted
from rled.io.sources.opening import Source, open_table
from rled.io.spec import SPELLING, Spec, flag
from rled.io.states import StateColumn
from rled.io.text import listed
from rled.policies.file import About
from rled.serving.percentages import check_percentages
from rled.serving.queries import without_totals

_REMEMBERED = ("action", "request", "allowed_actions", "exact_labels")
_MEANINGFUL = (*_REMEMBERED, "items", "chosen", *(key for key in SPELLING if key != "drop_invalid"))


@dataclass(frozen=True, eq=False)
class CandidateTable:
    """An `offering`, and its `pairs` in a ranker's own columns and codes."""

    offering: Offering
    pairs: Pairs
    spec: Spec
    remarks: Remarks

    @classmethod
    def open(
        cls,
        about: About,
        source: Source,
        columns: dict[str, Any],
        carried: Sequence[str] = (),
        may_be_loose: bool = False,
    ) -> "CandidateTable":
        """If it `may_be_loose`, candidates need no column that names their request."""
        catalogue = about.catalogue
        assert catalogue is not None
        given = {name: value for name, value in columns.items() if value is not None}
        spec = Spec.of({name: about.columns.get(name) for name in _REMEMBERED} | given)
        for key in Spec.of(given).as_keywords().keys() - {*_MEANINGFUL}:
            raise RledError(f"{flag(key)} cannot be used to decide among candidates; correct the table instead")
        labels = (*carried, *(column.name for column in about.schema.columns if column.categories))
        spec = replace(spec, categorical=labels)
        of_table = [name for name in about.schema.names if name not in (catalogue.item, *catalogue.of_items)]
        table = without_totals(open_table(source, "the candidates", Wanted(spec, of_table)))
        if not hasattr(source, "iloc"):  # a frame keeps all its rows
            table.skip_empty_rows()
        items = items_for(table, spec, Items.open(spec), catalogue)
        if may_be_loose and spec.has_requests and not table.find(str(spec.request)):
            offering = Offering.by_rows(table, items, spec, np.arange(len(table)), None)
        else:
            offering = Offering.of(table, items, spec)
        for each in (table, items.table) if items else (table,):
            check_percentages(about, each, spec.decimal, {})
        remarks = Remarks()
        values = [_values(about, position, offering, spec, remarks) for position in range(len(about.schema.columns))]
        width = 0 if offering.has_a_row_each else catalogue.n_request
        states = np.column_stack([np.zeros((len(offering.slots), 0)), *values[:width]])
        return cls(offering, Pairs(about.schema, states, tuple(values[width:]), offering.slots), spec, remarks)

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The item (R,) that each candidate is, as its table has it, and then None."""
        offering = self.offering
        if offering.has_a_row_each:
            cells = offering.table[item_column(offering.table, self.spec)]
        else:
            assert offering.items is not None
            cells = offering.items.table[offering.items.key][offering.item_rows]
        return np.array([*labels_in(cells), None], dtype=object)

    def candidates_in(self, slots: Ints) -> Ints:
        """The one (N,) that fills each request's slot, or -1."""
        return np.where(slots >= 0, self.offering.slots[np.arange(len(slots)), slots], -1)

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        """From `values` (N, A), those (R,) of a table with a row for each candidate."""
        offered, rows = self.offering.slots >= 0, np.empty(len(self.offering.table), dtype=values.dtype)
        rows[self.offering.slots[offered]] = values[offered]
        return rows


def _values(about: About, position: int, offering: Offering, spec: Spec, remarks: Remarks) -> Floats:
    """One of the ranker's columns, from the table or from the items."""
    catalogue, column, items = about.catalogue, about.schema.columns[position], offering.items
    assert catalogue is not None
    known = StateColumn.known(column, spec.exact_labels)
    if column.name == catalogue.item and known.vocabulary is not None:
        return 1.0 * known.vocabulary.numbers(offering.vocabulary.spellings)[offering.codes]
    table, name = offering.table, column.name
    if items and position >= catalogue.n_request:
        in_items = items.table.find(name) or items.table.find(name.removeprefix(f"{catalogue.item}_"))
        is_in_table = offering.has_a_row_each and table.find(name)
        if not is_in_table or (in_items and name in catalogue.of_items):
            table, name = items.table, in_items or name
    name = require(table, name, "that the policy needs")
    values = offering.values_of(name, known, table is not offering.table, spec.decimal)
    if known.vocabulary is not None and (values == UNSEEN).any():
        is_unseen = known.vocabulary.encode(table[name]) < 0
        remarks.unseen[name] = int(is_unseen.sum()), listed(table[name][is_unseen].coded[0])
    return values
