"""Columns that exports carry along and that make no state: dates, ids, names and addresses, and empty columns."""

import re
from collections.abc import Sequence
from enum import Enum

from rled.io.cells.cells import Cells
from rled.io.cells.dates import holds_dates, numbered_days
from rled.io.cells.numbers import are_numbers, parse_numbers

ROWS_TO_TELL_AN_ID = 30
_ROWS_TO_TELL_AN_UNNAMED_ID = 200
_NEARLY_EVERY_ROW = 0.9
_FEWEST_UNITS = 20  # an id with fewer values is more likely a kind, such as a plan
_FEWEST_ADDRESSES = 5
_PHONE_DIGITS = 7

_PEOPLE = "customer|client|user|member|patient|subject|participant|person|household|student|employee|visitor"
ID_NAME = re.compile(r"(?i:(?:^|[ _.\-])(?:id|uuid|guid|key|ref|no|nr|number))$|[a-z]I[dD]$")
_PLAIN_ID_NAME = re.compile(r"(?i:(?:^|[ _.\-])(?:id|uuid|guid))$|[a-z]I[dD]$")
PERSON_NAME = re.compile(rf"(?i)(?:{_PEOPLE})[ _.\-]?(?:id|key|ref|no|nr|number|code)?")
_STAFF_NAME = re.compile(
    r"(?i)(?:agent|advis[eo]r|doctor|physician|surgeon|nurse|rep|owner|manager|staff|handler|teacher|driver|clerk"
    rf"|operator|assignee|author|contact|[ _.\-]by|{_PEOPLE})$"
)
_FULL_NAME = re.compile(r"[^\W\d][^\s\d]*(?: [^\W\d][^\s\d]*){1,3}")
_SERIAL = re.compile(r"[A-Za-z]{1,5}[-_]?\d{4,}")
_PEOPLES_NAMES = re.compile(
    rf"(?i)(?:first|last|full|given|family|middle|sur|fore|agent|doctor|staff|owner|contact|manager|account|{_PEOPLE})"
    r"[ _.\-]?name$"
)
_ADDRESS_NAME = re.compile(
    r"(?i)^name$|(?:^|[ _.\-])(?:e-?mail|phone|telephone|mobile|tel|address|street|ssn|iban|passport|ip)"
    r"(?:[ _.\-]?(?:address|number|no|nr|line)?[ _.\-]?\d?)$"
)
_ADDRESS = re.compile(
    r"[^@\s]+@[^@\s]+\.\w+|\+\d{1,3}[ -][\d ()-]{7,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
)


class Spare(Enum):
    EMPTY = "empty"
    DATES = "dates"
    ROW_ID = "different in nearly every row, like an id"
    REPEATING_ID = "an id that repeats"
    PERSONAL = "names or addresses"


def why_spare(name: str, parts: Sequence[Cells]) -> Spare | None:
    """Why a column with these cells, in one table or several, is no part of the state. None if it may be."""
    if all(cells[:1].missing().all() and cells.missing().all() for cells in parts):
        return Spare.EMPTY
    if holds_dates(parts) or all(numbered_days(name, cells) is not None for cells in parts):
        return Spare.DATES
    cells = max(parts, key=len)
    if _is_personal(name, cells):
        return Spare.PERSONAL if repeats(cells[~cells.missing()]) else Spare.ROW_ID
    is_like_a_unit = may_be_unit(name, cells)
    if is_like_a_unit or ID_NAME.search(name):
        fewest = ROWS_TO_TELL_AN_ID
    elif holds_words(cells):
        fewest = _ROWS_TO_TELL_AN_UNNAMED_ID
    else:
        return None
    if len(cells) < fewest or _holds_fractions(cells):
        return None
    if is_like_a_unit and can_be_unit(cells):
        return Spare.REPEATING_ID
    n_filled = len(cells) - cells.missing().sum()
    return Spare.ROW_ID if cells.n_distinct >= _NEARLY_EVERY_ROW * max(n_filled, fewest) else None


def may_be_unit(name: str, cells: Cells) -> bool:
    return bool(_PLAIN_ID_NAME.search(name) or PERSON_NAME.fullmatch(name) or _mostly(_SERIAL, cells))


def _is_personal(name: str, cells: Cells) -> bool:
    """By what the cells look like; or by the column's name, unless it holds kinds or counts, as `email` may."""
    if _mostly(_ADDRESS, cells) or (_STAFF_NAME.search(name) and _mostly(_FULL_NAME, cells)):
        return True
    if _PEOPLES_NAMES.search(name):
        return holds_words(cells)
    if not _ADDRESS_NAME.search(name) or cells.n_distinct < max(_FEWEST_ADDRESSES, min(_FEWEST_UNITS, len(cells) / 2)):
        return False
    return holds_words(cells) or all(len(text.partition(".")[0]) >= _PHONE_DIGITS for text in cells.sample)


def _mostly(pattern: re.Pattern[str], cells: Cells) -> bool:
    return cells.is_text and 2 * sum(bool(pattern.fullmatch(text)) for text in cells.sample) > len(cells.sample)


def _holds_fractions(cells: Cells) -> bool:
    return any(2 * (parse_numbers(cells.sample, mark) % 1 > 0).sum() > len(cells.sample) for mark in ".,")


def holds_words(cells: Cells) -> bool:
    return cells.is_text and 2 * are_numbers(cells.sample).sum() < len(cells.sample)


def can_be_unit(cells: Cells) -> bool:
    return _FEWEST_UNITS <= cells.n_distinct < len(cells)


def repeats(cells: Cells) -> bool:
    return cells.n_distinct < len(cells)
