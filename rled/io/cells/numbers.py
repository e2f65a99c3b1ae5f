"""Numbers as people write them: 1234.5, 1.234,5, 1 234,5, $1,234.50, (12), 5% and TRUE."""

import math
import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from rled.arrays import Floats
from rled.errors import RledError
from rled.io.cells.missing import MISSING_NUMBERS, is_missing
from rled.io.table import TEXT, Cells, Table, factorise, listed, quoted

LARGEST = 1e30
"""Beyond this, squares and sums overflow in the learners."""

NOT_FINITE = (
    MISSING_NUMBERS
    | {"-", "–", "—", "?", ".", "#div/0!", "#value!"}
    | {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")}
)
TRUTH = {"true": 1.0, "false": 0.0}

_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = re.compile("[$€£¥₹₩₽]")
_SIGNED = re.compile(r"\((?P<debit>.+)\)|(?P<owed>.+)-|(?P<sign>[+-]?) ?(?P<plain>.+)")
EVIDENCE_ROWS = 1000


def _pattern(mark: str) -> re.Pattern[str]:
    point, group = re.escape(mark), f"[{_OTHER_MARK[mark]} '’]"
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    return re.compile(rf"(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?")


_NUMBER = {mark: _pattern(mark) for mark in ".,"}


def parse_number(text: str, mark: str) -> float:
    """The value of `text` if `mark` is the decimal mark, or NaN."""
    text = " ".join(_CURRENCY.sub("", text, count=1).replace("−", "-").replace("–", "-").split())
    is_percentage = text.endswith("%")
    parts = _SIGNED.fullmatch(text.removesuffix("%").rstrip())
    digits = parts and (parts["plain"] or parts["debit"] or parts["owed"]).strip()
    if not (parts and digits and _NUMBER[mark].fullmatch(digits)):
        return math.nan
    digits = re.sub(f"[{_OTHER_MARK[mark]} '’]", "", digits).replace(mark, ".")
    # Shifting the exponent gives 7.3% the very same value as 0.073, which dividing by 100 would not.
    value = float(digits + "e-2") if is_percentage and "e" not in digits.lower() else float(digits) / 100**is_percentage
    return value if parts["sign"] in ("", "+") else -value


def is_number(text: str) -> bool:
    return any(not math.isnan(parse_number(text, mark)) for mark in ".,")


class NumberReader:
    """Reads one table's columns. 1,234 is settled by its column's other cells, or else by the other columns."""

    def __init__(self, table: Table, decimal: str | None) -> None:
        self._table, self._decimal = table, decimal

    def read(self, column: str) -> Floats:
        """NaN stands for each cell that is not a finite number."""
        cells = self._table.values(column)
        if (is_typed := self._table.typed.get(column)) is not None:
            values = self._parse(column, np.where(is_typed, "", cells))
            values[is_typed] = cells[is_typed].astype(float)
        else:
            values = self._parse(column, cells) if cells.dtype == TEXT else cells.astype(float)
        values[(values > LARGEST) | (values < -LARGEST)] = np.nan
        return values

    def _parse(self, column: str, cells: Cells) -> Floats:
        mark = self._decimal or proven_mark(cells[:EVIDENCE_ROWS].tolist())
        if mark or not (_holds(cells, ".") or _holds(cells, ",")):
            plain = _read_plain(cells, mark or ".")
            if plain is None and (gaps := is_missing(cells)).any():
                plain = _read_plain(np.where(gaps, "", cells), mark or ".")
            if plain is not None:
                return plain
        texts, codes = factorise(cells)
        if {text.lower() for text in texts} <= {*TRUTH, "0", "1", *NOT_FINITE}:
            return np.array([TRUTH.get(text.lower(), parse_number(text, ".")) for text in texts])[codes]
        currencies = sorted(set(_CURRENCY.findall("".join(texts))))
        if len(currencies) > 1:
            raise RledError(f"{self._table.source}, column {quoted(column)} mixes the currencies {listed(currencies)}")
        if self._decimal:
            return np.array([parse_number(text, self._decimal) for text in texts])[codes]
        return self._weigh_readings(column, texts, codes)

    def _weigh_readings(self, column: str, texts: list[str], codes: Cells) -> Floats:
        readings = {mark: np.array([parse_number(text, mark) for text in texts]) for mark in ".,"}
        is_read = {mark: ~np.isnan(values) for mark, values in readings.items()}
        is_ambiguous = is_read["."] & is_read[","] & (readings["."] != readings[","])
        mark = "."
        if is_ambiguous.any():
            row = int(is_ambiguous[codes].argmax())
            marks = {mark for mark in ".," if (is_read[mark] & ~is_read[_OTHER_MARK[mark]]).any()}
            marks = marks or self._marks_elsewhere(texts[codes[row]])
            if len(marks) != 1:
                point, comma = (readings[mark][codes[row]] for mark in ".,")
                raise RledError(
                    f"{self._table.where(row, column)}: {self._table.shown(row, column)} may be {point:g} or "
                    f"{comma:g}; name the decimal mark with --decimal . or --decimal ,"
                )
            mark = marks.pop()
        return np.where(is_read[mark], readings[mark], readings[_OTHER_MARK[mark]])[codes]

    def _marks_elsewhere(self, ambiguous: str) -> set[str]:
        # Programs that put commas between cells, or keep cells apart themselves, write decimal points.
        expects_point = self._table.separator in (",", None) and "." in ambiguous
        return self._table_marks | ({"."} if expects_point else set())

    @cached_property
    def _table_marks(self) -> set[str]:
        heads = [
            cells[:EVIDENCE_ROWS].tolist()
            for name in self._table.columns
            if (cells := self._table.values(name)).dtype == TEXT and name not in self._table.typed
        ]
        return {*self._table.marks} | {mark for head in heads if (mark := proven_mark(head))}


def proven_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read in one way only."""
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark in ".," if not math.isnan(parse_number(text, mark))]
            if len(marks) == 1:
                return marks[0]
    return None


def _holds(cells: Cells, character: str) -> bool:
    return bool((np.strings.find(cells, character) >= 0).any())


def _read_plain(cells: Cells, mark: str) -> Floats | None:
    """The quick way, for a column that has nothing but digits, `mark` and blanks."""
    if _holds(cells, "_") or _holds(cells, _OTHER_MARK[mark]):  # Python would read 1_0 as 10
        return None
    filled, values = cells != "", np.full(len(cells), np.nan)
    plain = cells if filled.all() else cells[filled]
    try:
        values[filled] = (plain if mark == "." else np.strings.replace(plain, ",", ".")).astype(float)
    except ValueError:
        return None
    return values
