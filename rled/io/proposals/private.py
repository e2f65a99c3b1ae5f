"""Columns that a policy should not store or cannot use: dates, ids, row numbers, names and addresses."""

import re
from collections.abc import Sequence
from enum import Enum

from rled.io.cells.cells import Cells
from rled.io.cells.dates import holds_dates, numbered_days
from rled.io.cells.labels import label_key
from rled.io.cells.numbers import holds_words, parse_numbers
from rled.io.spec import Spec
from rled.io.table import Table

ROWS_TO_TELL_AN_ID = 30
_ROWS_TO_TELL_AN_UNNAMED_ID = 200
_NEARLY_EVERY_ROW = 0.9
_FEWEST_UNITS = 20  # an id with fewer values is more likely a kind, such as a plan
_FEWEST_ADDRESSES = 5
_PHONE_DIGITS = 7
_HEAD_ROWS = 1000
_WIDEST_SHUFFLED, _WIDEST_RISING = 1.5, 10.0  # mean gaps between row numbers

_PEOPLE = "customer|client|user|member|patient|subject|participant|person|household|student|employee|visitor"
ID_NAME = re.compile(r"(?i:(?:^|[ _.\-])(?:id|uuid|guid|key|ref|no|nr|number))$|[a-z]I[dD]$")
PERSON_NAME = re.compile(rf"(?i)(?:{_PEOPLE})[ _.\-]?(?:id|key|ref|no|nr|number|code)?")
_STAFF = (
    "agent|advis[eo]r|doctor|physician|surgeon|nurse|rep|owner|manager|staff|handler|teacher|driver|clerk|operator"
    "|assignee|assigned[ _.\\-]?to|author|contact|fitter|technician|engineer|courier|worker|tutor|carer|supervisor"
    "|therapist|stylist|dentist|clinician|instructor|trainer|consultant|mechanic|plumber|electrician"
)
_STAFF_NAME = re.compile(rf"(?i)(?:{_STAFF}|[ _.\-]by|{_PEOPLE})$")
_SUFFIX = re.compile(r"(?i)[ _.\-]?(?:id|key|ref|no|nr|number|code|name)$")
_FULL_NAME = re.compile(r"[^\W\d][^\s\d]*(?: [^\W\d][^\s\d]*){1,3}")
_SEVERAL_WORDS = re.compile(r".*[^\W\d_][ .,]+[^\W\d_].*")
_WITHOUT_DIGITS = re.compile(r"\D+")
_TIME_NAME = re.compile(r"(?i)(?:^|[ _.\-])(?:date|datetime|timestamp|time|ts|at)$|^date[ _.\-]")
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
    r"[^@]+@[^@\s.]+\.\w[^@]*|\+\d{1,3}[ -][\d ()-]{7,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
)


class Unread(Enum):
    EMPTY = "empty"
    DATES = "dates"
    ROW_NUMBERS = "numbers the rows"
    ROW_ID = "different in nearly every row, like an id"
    REPEATING_ID = "an id that repeats"
    PERSONAL = "names or addresses"


def why_unread(name: str, parts: Sequence[Cells]) -> Unread | None:
    """Why a policy should not read a column with these cells, in one table or several. None if it may."""
    if all(cells.is_empty for cells in parts):
        return Unread.EMPTY
    if are_dates(name, parts):
        return Unread.DATES
    cells = max(parts, key=len)
    if _is_personal(name, cells):
        return Unread.PERSONAL
    if _number_the_rows(cells):
        return Unread.ROW_NUMBERS
    if looks_like_an_id(name, cells):
        fewest = ROWS_TO_TELL_AN_ID
    elif holds_words(cells):
        fewest = _ROWS_TO_TELL_AN_UNNAMED_ID
    else:
        return None
    if len(cells) < fewest or holds_fractions(cells):
        return None
    if looks_like_an_id(name, cells) and can_be_unit(cells):
        return Unread.REPEATING_ID
    n_filled = len(cells) - cells.missing().sum()
    return Unread.ROW_ID if cells.n_distinct >= _NEARLY_EVERY_ROW * max(n_filled, fewest) else None


def are_dates(name: str, parts: Sequence[Cells]) -> bool:
    """Unix and Excel times look like any other numbers, so those need a name such as `date`."""
    has_time_name = bool(_TIME_NAME.search(name))
    return holds_dates(parts) or all(numbered_days(cells, has_time_name) is not None for cells in parts)


def looks_like_an_id(name: str, cells: Cells) -> bool:
    return bool(ID_NAME.search(name) or PERSON_NAME.fullmatch(name) or _mostly(_SERIAL, cells))


def _number_the_rows(cells: Cells) -> bool:
    """Whole numbers that never repeat and leave few out: in any order, or with more left out if they rise."""
    if len(cells) < ROWS_TO_TELL_AN_ID or cells[:_HEAD_ROWS].repeats or (numbers := cells.integers) is None:
        return False
    spacing = (int(numbers.max()) - int(numbers.min())) / len(numbers)
    do_rise = bool((numbers[1:] > numbers[:-1]).all())
    return spacing < (_WIDEST_RISING if do_rise else _WIDEST_SHUFFLED) and not cells.repeats


def are_personal(name: str, cells: Cells) -> bool:
    """Whether the labels of items may be people's names, addresses or ids. Any two words can be a name."""
    stem = _SUFFIX.sub("", name)
    if PERSON_NAME.fullmatch(name) or _is_personal(name, cells) or _is_personal(stem, cells):
        return True
    return _mostly(_SEVERAL_WORDS, cells) or bool(_STAFF_NAME.search(stem) and _mostly(_WITHOUT_DIGITS, cells))


def are_private(table: Table, item: str, spec: Spec) -> bool:
    """People's ids stay out of a policy, unless they are named as categorical."""
    return not spec.lists("categorical", item) and are_personal(item, table[item])


def names_private_items(table: Table, name: str, spec: Spec) -> bool:
    """Whether most of a column's words are such items' labels, as those of a customer's usual fitter are."""
    if not (table.choices and holds_words(table[name]) and are_private(table, table.choices.item, spec)):
        return False
    items, own = (set(map(label_key, table[each].coded[0])) for each in (table.choices.item, name))
    return 2 * len(own & items) > len(own)


def may_be_people(name: str, cells: Cells) -> bool:
    """The same, or whether they are mere codes under the name of a trade."""
    return are_personal(name, cells) or bool(_STAFF_NAME.search(_SUFFIX.sub("", name)))


def _is_personal(name: str, cells: Cells) -> bool:
    """By what the cells look like; or by the column's name, unless it holds kinds or counts, as `email` may."""
    if _mostly(_ADDRESS, cells) or (_STAFF_NAME.search(_SUFFIX.sub("", name)) and _mostly(_FULL_NAME, cells)):
        return True
    if _PEOPLES_NAMES.search(name):
        return holds_words(cells)
    if not _ADDRESS_NAME.search(name) or cells.n_distinct < max(_FEWEST_ADDRESSES, min(_FEWEST_UNITS, len(cells) / 2)):
        return False
    return holds_words(cells) or all(len(text.partition(".")[0]) >= _PHONE_DIGITS for text in cells.sample)


def _mostly(pattern: re.Pattern[str], cells: Cells) -> bool:
    return cells.is_text and 2 * sum(bool(pattern.fullmatch(text)) for text in cells.sample) > len(cells.sample)


def holds_fractions(cells: Cells) -> bool:
    return any(2 * (parse_numbers(cells.sample, mark) % 1 > 0).sum() > len(cells.sample) for mark in ".,")


def can_be_unit(cells: Cells) -> bool:
    return _FEWEST_UNITS <= cells.n_distinct < len(cells)
