"""A table of candidates, folded into one of their requests. Each of those keeps its chosen candidate's cells.

So the roles, places and types of all columns are proposed and read as for any table of single decisions.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from rled.arrays import Bools, Floats, Ints, in_pieces, total_by
from rled.errors import RledError
from rled.io.catalogue.offering import Items, Offering, codes_of, item_column
from rled.io.cells.cells import Cells, mask_of
from rled.io.cells.labels import Vocabulary, read_flags
from rled.io.cells.numbers import NumberReader
from rled.io.faults import Faults
from rled.io.notes import Note
from rled.io.roles.roles import find_role, require
from rled.io.spec import Spec, flag, names_in
from rled.io.table import Fetch, Table
from rled.io.text import quoted

CHOSEN = "chosen"

_OF_SEQUENCES = ("stages", "next_state", "per")
_OTHERS = {
    "events": "work out each request's reward first",
    "event": "work out each request's reward first",
    "within": "work out each request's reward first",
    "charges": "take the charges off the reward first",
    "action_step": "an item is no amount",
    "action_range": "an item is no amount",
    "action_per": "an item is no amount",
}
_DECIMALS = range(2, 7)
_NEARLY_ALL = 0.999
_ROWS_AT_ONCE = 1000


@dataclass(frozen=True, eq=False)
class Choices:
    """The slot (N,) that was `taken` in each request of an `offering`, and all the `probabilities` (N, A) if given.

    The `item` column names it. The columns `of_table` and `of_items` describe the candidates, and those
    `of_chosen` are filled in for the chosen one alone. `mark` is the column that says which that is.
    """

    offering: Offering
    item: str
    taken: Ints
    probabilities: Floats | None
    of_table: tuple[str, ...]
    of_items: tuple[str, ...]
    of_chosen: tuple[str, ...] = ()
    mark: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.of_table + self.of_items

    def table_with(self, column: str) -> Table:
        """The table that holds all of a column's cells."""
        items = self.offering.items
        return items.table if items and column in self.of_items else self.offering.table


def folded(table: Table, items: Items | None, spec: Spec) -> Table:
    _refuse_others(table, spec)
    offering, item = Offering.of(table, items, spec), item_column(table, spec)
    if offering.has_a_row_each:
        rows, choices = _by_marks(offering, item, spec)
    else:
        rows, choices = np.arange(len(table)), _by_labels(offering, item)
    requests = replace(table, held=table.taken(rows), places=table.places[rows])
    if items:
        candidates = offering.slots[np.arange(len(rows)), choices.taken]
        choices = _joined(requests, choices, items, offering.item_rows[candidates])
    return replace(requests, choices=choices)


def sequence_refusal(cause: str) -> RledError:
    return RledError(
        f"{cause}, and sequences of requests are not supported: a catalogue is for one decision a request. If each "
        "stands alone, leave such columns out with --ignore, and name a customer's with --unit"
    )


def _refuse_others(table: Table, spec: Spec) -> None:
    for key in _OF_SEQUENCES:
        if getattr(spec, key):
            raise sequence_refusal(f"{flag(key)} is given")
    if (spec.horizon or 1) > 1:
        raise sequence_refusal("--horizon is above 1")
    for key, remedy in _OTHERS.items():
        if getattr(spec, key):
            raise RledError(f"{flag(key)} cannot be used with --request or --items; {remedy}")
    if not table.find(spec.action or "") and len(names_in(spec.action or "")) > 1:
        raise RledError("--action names several columns, and whole slates are not supported: name the item's alone")


def _by_labels(offering: Offering, item: str) -> Choices:
    table = offering.table
    is_taken = offering.slots == codes_of(table, item, offering.vocabulary, offering.items)[:, None]
    faults = Faults(table)
    faults.add(~is_taken.any(axis=1), item, "is not among the row's allowed actions")
    faults.refuse()
    return Choices(offering, item, is_taken.argmax(axis=1), None, (), ())


def _by_marks(offering: Offering, item: str, spec: Spec) -> tuple[Ints, Choices]:
    """Also gives each request's chosen row."""
    table, requests, request = offering.table, offering.requests, str(offering.request)
    mark = table.find(spec.chosen or CHOSEN) or table.find(CHOSEN)
    mark = mark or require(table, spec.chosen or CHOSEN, "that marks the chosen candidate (name it with --chosen)")
    flags, faults = read_flags(table[mark]), Faults(table)
    faults.add(np.isnan(flags), mark, "is not 1 or 0, true or false, or yes or no")
    faults.refuse()
    is_chosen = flags == 1
    counts = np.bincount(requests[is_chosen], minlength=len(offering.slots))[requests]
    several = "has several chosen rows, and whole slates are not supported: each request has one decision"
    faults.add(is_chosen & (counts > 1), request, several)
    faults.add(counts == 0, request, f"has no chosen row; if {quoted(mark)} marks clicks, name the row that was shown")
    faults.refuse()

    taken = (is_chosen[offering.slots] & (offering.slots >= 0)).argmax(axis=1)
    rows = offering.slots[np.arange(len(taken)), taken].astype(int)
    chosen_rows = rows[requests]
    probability = find_role(table, "action_probability", spec.action_probability)
    reward = find_role(table, "reward", spec.reward)
    if reward and (count := count_own_rewards(table, reward, chosen_rows, spec)):
        message = f"{count:,} rows that were not chosen have one of their own, which is not used. If they were shown "
        table.notes.append(Note(message + "too, that is a slate, and rled cannot judge it", reward))
    played = {request, mark, item, probability, reward}
    others = [name for name in table.columns if name not in played]
    varying = [name for name in others if _varies(table[name], chosen_rows, spec.exact_labels)]
    of_chosen = tuple(name for name in varying if table[name].missing()[~is_chosen].all())
    of_table = tuple(name for name in varying if name not in of_chosen)
    probabilities = _probabilities(offering, probability, spec) if probability else None
    return rows, Choices(offering, item, taken, probabilities, of_table, (), of_chosen, mark)


def count_own_rewards(table: Table, column: str, chosen_rows: Ints, spec: Spec) -> int:
    """How many rows hold neither a blank, nor 0, nor a copy of the reward in their request's chosen row."""
    rewards = np.nan_to_num(NumberReader(table, spec.decimal).read(column))
    return int(((rewards != 0) & (rewards != rewards[chosen_rows])).sum())


def _varies(cells: Cells, chosen_rows: Ints, exact: bool) -> bool:
    """Whether a row differs from its request's chosen one in more than its spelling."""
    chosen = cells[chosen_rows]
    are_same = mask_of(pc.equal(cells.array, chosen.array)) | (cells.blanks & chosen.blanks)
    pieces = in_pieces(np.flatnonzero(~are_same), _ROWS_AT_ONCE)
    return not all(_are_alike(cells[rows], chosen[rows], exact).all() for rows in pieces)


def _are_alike(one: Cells, other: Cells, exact: bool = False) -> Bools:
    """Whether each two cells are spellings of one label."""
    vocabulary = Vocabulary(exact=exact, with_missing=True)
    vocabulary.extend(other.counts())
    return vocabulary.encode(one) == vocabulary.encode(other)


def _probabilities(offering: Offering, column: str, spec: Spec) -> Floats | None:
    """Those of all the candidates, if every request's add up to 1 within their rounding."""
    table, requests, faults = offering.table, offering.requests, Faults(offering.table)
    values = NumberReader(table, spec.decimal).read(column)
    faults.add(~((values >= 0) & (values <= 1)) & ~table[column].missing(), column, "is no probability from 0 to 1")
    faults.refuse()
    values = np.nan_to_num(values)
    decimals = next((each for each in _DECIMALS if np.allclose(values, values.round(each), 0, 1e-9)), _DECIMALS[-1])
    sums, slack = total_by(requests, values), (total_by(requests, values > 0) / 2 + 1) * 10.0**-decimals
    if (is_over := sums > 1 + slack).any():
        row = int(is_over[requests].argmax())
        raise RledError(
            f"{table.where(row, column)}: this request's probabilities sum to {sums[requests[row]]:.3g}, which is "
            "over 1. Give each candidate its own, or leave all but the chosen row's blank"
        )
    if (sums < 1 - slack).any():
        return None
    return np.where(offering.slots >= 0, values[offering.slots], 0) / sums[:, None]


def _joined(requests: Table, choices: Choices, items: Items, rows: Ints) -> Choices:
    """Add the chosen items' columns, from their `rows`. One whose name is taken has the item column's before it."""
    held: dict[str, Fetch] = {}
    for name in filter(items.key.__ne__, items.table.columns):
        cells, own = items.table[name], requests.find(name)
        if own and not _is_a_copy(requests[own], cells, rows):
            name, own = f"{choices.item}_{name}", None
        held[own or name] = cells
        requests.add(own or name, cells[rows])
    renamed = Items(replace(items.table, held=held | {items.key: items.table[items.key]}), items.key)
    of_table, of_chosen = (
        tuple(name for name in own if name not in held) for own in (choices.of_table, choices.of_chosen)
    )
    offering = replace(choices.offering, items=renamed)
    return replace(choices, offering=offering, of_table=of_table, of_items=tuple(held), of_chosen=of_chosen)


def _is_a_copy(logged: Cells, of_items: Cells, rows: Ints) -> bool:
    """Whether a log's column only repeats that of the chosen item, whose `rows` those are."""
    return bool(_are_alike(logged, of_items[rows]).mean() >= _NEARLY_ALL)
