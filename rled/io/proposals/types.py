"""Whether each column holds numbers, labels or dates. The cells say, and never the rewards."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rled.errors import RledError
from rled.io.cells.cells import Cells
from rled.io.cells.dates import holds_dates
from rled.io.cells.numbers import NOT_FINITE, TRUTH, NumberReader, are_numbers, holds_words
from rled.io.columns import cells_of_states
from rled.io.notes import Note
from rled.io.proposals.draft import Draft
from rled.io.proposals.private import are_dates, looks_like_an_id
from rled.io.roles.roles import Roles
from rled.io.spec import TYPES, Spec
from rled.io.table import Table
from rled.io.text import loose, quoted

_LONG_INTEGERS = (pa.int64(), pa.uint64())
_POSTGRES_BOOLEANS = {"t", "f"}
_NUMBER_AND_UNIT = re.compile(r"[-+]?[0-9][0-9.,]*\s*\D*|\D{1,3}\s[0-9][0-9.,]*")


def propose_types(draft: Draft, tables: Sequence[Table], roles: Sequence[Roles]) -> None:
    table, leading = tables[-1], roles[-1]
    references = {loose(name) for _, name in draft.spec.action_per}
    for name, parts in zip(leading.state, cells_of_states(tables, roles), strict=True):
        if draft.spec.lists("dates", name) or (not _has_type(draft.spec, name) and holds_dates(parts)):
            raise RledError(
                f"{table.source}, column {quoted(name)} holds dates or times, which make no state; "
                "name it with --step if it orders the rows, else with --ignore or --categorical"
            )
        if _has_type(draft.spec, name) or name in leading.stage_actions:
            continue
        if loose(name) in references and looks_like_an_id(name, table[name]):
            draft.list_under("categorical", name, "an id, of which no amount can be a multiple")
        else:
            _propose_by_cells(draft, name, parts, table.notes)
    for name in filter(None, [*leading.context, leading.single.get("step")]):
        if _has_type(draft.spec, name):
            continue
        if are_dates(name, [table[name]]):
            draft.list_under("dates", name, "most cells are dates or times")
        elif looks_like_an_id(name, table[name]) and _holds_a_word(table, name, draft.spec):
            draft.list_under("categorical", name, "an id with words among its values")
        else:
            _propose_by_cells(draft, name, [table[name]], [])


def _has_type(spec: Spec, name: str) -> bool:
    return any(spec.lists(key, name) for key in TYPES)


def _holds_a_word(table: Table, name: str, spec: Spec) -> bool:
    cells = table[name]
    if holds_words(cells):
        return True
    return cells.is_text and bool((np.isnan(NumberReader(table, spec.decimal).read(name)) & ~cells.missing()).any())


def _propose_by_cells(draft: Draft, name: str, parts: Sequence[Cells], notes: list[Note]) -> None:
    """Numbers, if at least half of the filled cells are; the rest are then faults, never categories."""
    samples = [cells.sample for cells in parts if cells.is_text or cells.array.type in _LONG_INTEGERS]
    texts = [text for sample in samples for text in sample if text.lower() not in NOT_FINITE]
    whole = {text for text in texts if text.isdecimal() and len(text) < 40}
    if len(set(map(int, whole))) > len(set(map(float, whole))):
        reason = "its numbers are too long to tell apart as such, so they are read as categories"
        notes.append(Note(reason, name))
        draft.list_under("categorical", name, reason)
        return
    if len(set(map(int, whole))) < len(whole):
        notes.append(Note("numbers come with and without leading zeros; if they are codes, use --categorical", name))
    is_number = are_numbers(texts)
    words = {text.lower() for text in texts}
    if 2 * is_number.sum() >= len(texts) or words <= {*TRUTH, "0", "1"} or words == _POSTGRES_BOOLEANS:
        draft.list_under("numeric", name, "most cells are numbers, or true and false")
        return
    others = [text for text, is_one in zip(texts, is_number, strict=True) if not is_one]
    with_digits = [text for text in others if _NUMBER_AND_UNIT.fullmatch(text)]
    if is_number.any() or 2 * len(with_digits) > len(texts):
        example = quoted((with_digits + others)[0])
        notes.append(Note("read as categories, since most cells are not plain numbers", name, example))
    draft.list_under("categorical", name, "most cells are words")
