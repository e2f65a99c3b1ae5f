"""Which candidates each request has: by a row for each candidate, or by a table of items and the allowed actions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from rled.arrays import Floats, Ints
from rled.data.candidates import MAX_PAIRS
from rled.errors import RledError
from rled.io.cells.cells import MISSING_LABELS, Cells
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NumberReader
from rled.io.faults import Faults
from rled.io.roles.roles import find_role, require
from rled.io.sources.header import Wanted
from rled.io.sources.opening import open_table
from rled.io.spec import NO_COLUMN, Spec, to_paste
from rled.io.states import StateColumn, add_state_faults, read_states
from rled.io.table import Table
from rled.io.text import quoted


@dataclass(frozen=True, eq=False)
class Items:
    """A `table` with a row for each item, which its column `key` names."""

    table: Table
    key: str

    @classmethod
    def open(cls, spec: Spec) -> "Items | None":
        if spec.items is None:
            return None
        table = open_table(spec.items_table, "the items", Wanted(replace(spec, state=(), next_state=())))
        table.skip_empty_rows()
        if not len(table):
            raise RledError(f"{table.source} is empty: it has no rows below its header")
        key = find_role(table, "action", spec.action)
        return cls(table, key or require(table, spec.action or "action", "that names each item, as the log's does"))


@dataclass(frozen=True, eq=False)
class Offering:
    """The `slots` (N, A) of a `table`'s N requests, as in `Candidates`. `codes` (R,) are among the items' `vocabulary`.

    With a `request` column each of the table's rows is a candidate, and `requests` (R,) numbers them as they come.
    Without one each row is a request, and the candidates are the rows of the `items`. `item_rows` (R,) are those that
    describe each candidate.
    """

    table: Table
    request: str | None
    requests: Ints
    slots: Ints
    vocabulary: Vocabulary
    codes: Ints
    items: Items | None
    item_rows: Ints

    @classmethod
    def of(cls, table: Table, items: Items | None, spec: Spec) -> "Offering":
        if not spec.has_requests:
            assert items is not None
            return _by_decisions(table, items, spec)
        request = require(table, str(spec.request), "for --request")
        faults = Faults(table)
        faults.add(table[request].missing(MISSING_LABELS), request, "names no request", "Write it in each row")
        faults.refuse()
        # Machines write a request's id, and some tell ids apart by letter case alone.
        return cls.by_rows(table, items, spec, table[request].coded[1], request)

    @classmethod
    def by_rows(cls, table: Table, items: Items | None, spec: Spec, requests: Ints, request: str | None) -> "Offering":
        if allowed := find_role(table, "allowed_actions", spec.allowed_actions):
            raise RledError(
                f"{table.source}: with --request every row is a candidate, so {quoted(allowed)} cannot narrow them; "
                f"remove the rows that were not on offer, and give {to_paste('allowed_actions', NO_COLUMN)}"
            )
        item = item_column(table, spec)
        vocabulary, rows = _listed(items, spec) if items else (_vocabulary(table, item, spec), np.zeros(0, dtype=int))
        codes = codes_of(table, item, vocabulary, items)
        slots = _in_slots(table, requests, codes, np.arange(len(table)))
        is_repeated = (slots[:, 1:] >= 0) & (np.diff(codes.astype(np.int32)[slots], axis=1) == 0)
        faults = Faults(table)
        faults.add(np.isin(np.arange(len(table)), slots[:, 1:][is_repeated]), item, "comes twice in its request")
        faults.refuse()
        return cls(table, request or "", requests, slots, vocabulary, codes, items, rows[codes] if items else rows)

    @property
    def has_a_row_each(self) -> bool:
        """Whether each candidate has a row of the table."""
        return self.request is not None

    def values_of(self, name: str, column: StateColumn, of_items: bool, decimal: str | None) -> Floats:
        """Each candidate's (R,), from the items or from the table. Without a row for each, the table's are (N,)."""
        table = self.items.table if self.items and of_items else self.table
        faults, values = Faults(table), read_states(table, [name], [column], NumberReader(table, decimal))
        add_state_faults(faults, table, [name], values, np.ones(len(table), dtype=bool))
        faults.refuse()
        return values[self.item_rows, 0] if of_items else values[:, 0]


def item_column(table: Table, spec: Spec) -> str:
    found = find_role(table, "action", spec.action)
    return found or require(table, spec.action or "action", "that names the item (name it with --action)")


def codes_of(table: Table, column: str, vocabulary: Vocabulary, items: Items | None) -> Ints:
    """Of the item in each row."""
    codes, faults = vocabulary.encode(table[column]), Faults(table)
    faults.add(table[column].missing(MISSING_LABELS), column, "names no item")
    faults.add(codes < 0, column, _lacking(items))
    faults.refuse()
    return codes


def _lacking(items: Items | None) -> str:
    return f"is not among {items.table.source}" if items else "names no item"


def _vocabulary(table: Table, column: str, spec: Spec) -> Vocabulary:
    vocabulary = Vocabulary(exact=spec.exact_labels)
    vocabulary.extend(table[column].counts())
    return vocabulary


def _listed(items: Items, spec: Spec) -> tuple[Vocabulary, Ints]:
    """The items' labels, and each one's row."""
    vocabulary = _vocabulary(items.table, items.key, spec)
    codes, faults = codes_of(items.table, items.key, vocabulary, None), Faults(items.table)
    faults.add(pd.Series(codes).duplicated().to_numpy(), items.key, "has a row above too, and an item may have one")
    faults.refuse()
    return vocabulary, np.argsort(codes)


def _by_decisions(table: Table, items: Items, spec: Spec) -> Offering:
    vocabulary, rows = _listed(items, spec)
    codes, requests = np.arange(len(rows)), np.arange(len(table))
    column = find_role(table, "allowed_actions", spec.allowed_actions)
    if column is None or table[column].blanks.all():
        _check_size(table, len(table), len(rows))
        slots: Ints = np.broadcast_to(codes.astype(np.int32), (len(table), len(rows)))
    else:
        owners, allowed = _allowed(table, column, vocabulary, items)
        slots = _in_slots(table, owners, allowed, allowed)
    return Offering(table, None, requests, slots, vocabulary, codes, items, rows)


def _allowed(table: Table, column: str, vocabulary: Vocabulary, items: Items) -> Sequence[Ints]:
    """The row and the item's code of each distinct pair. An empty cell allows all."""
    lists = pc.split_pattern(table[column].as_text().array.combine_chunks(), "|")
    labels = Cells.of_text(pc.list_flatten(lists))
    owners, labels = pc.list_parent_indices(lists).to_numpy()[~labels.blanks], labels[~labels.blanks]
    codes = vocabulary.encode(labels)
    if (codes < 0).any():
        first = int(codes.argmin())
        label = quoted(labels[first : first + 1].texts()[0])
        raise RledError(f"{table.where(owners[first], column)}: {label} {_lacking(items)}. Correct it")
    if len(free := np.flatnonzero(np.bincount(owners, minlength=len(table)) == 0)):
        _check_size(table, len(table), len(vocabulary))
    keys = np.append(owners * len(vocabulary) + codes, np.add.outer(free * len(vocabulary), np.arange(len(vocabulary))))
    keys.sort()
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(vocabulary))


def _in_slots(table: Table, requests: Ints, codes: Ints, candidates: Ints) -> Ints:
    counts = np.bincount(requests)
    _check_size(table, len(counts), counts.max(initial=0))
    slots = np.full((len(counts), counts.max(initial=1)), -1, dtype=np.int32)
    order = np.argsort(requests * (codes.max(initial=0) + 1) + codes, kind="stable")
    slots[np.arange(slots.shape[1]) < counts[:, None]] = candidates[order]
    return slots


def _check_size(table: Table, n_requests: int, n_slots: int) -> None:
    if n_requests * int(n_slots) > MAX_PAIRS:
        raise RledError(
            f"{table.source}: {n_requests:,} requests of up to {n_slots:,} candidates pass the limit of {MAX_PAIRS:,} "
            "pairs; give fewer requests at a time, or list fewer candidates for each"
        )
