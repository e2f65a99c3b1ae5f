"""Numbers as people write them: 1234.5, 1.234,5, 1 234,5, $1,234.50, (12), 5%, TRUE and yes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rled.arrays import Bools, Floats
from rled.errors import RledError
from rled.io.cells.cells import MISSING_NUMBERS, Cells, mask_of
from rled.io.table import Table
from rled.io.text import listed, quoted

LARGEST = 1e30
"""Beyond this, squares and sums overflow in the learners."""

NOT_FINITE = (
    MISSING_NUMBERS
    | {"-", "–", "—", "?", ".", "#div/0!", "#value!"}
    | {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")}
)
TRUTH = {"true": 1.0, "false": 0.0}
YES_OR_NO = TRUTH | dict.fromkeys(["t", "yes", "y"], 1.0) | dict.fromkeys(["f", "no", "n"], 0.0)

CURRENCIES = "$€£¥₹₩₽"
_GROUP = "[, '’]"
_WHOLE = rf"\d+|[1-9]\d{{0,2}}(?:{_GROUP}\d{{3}})+|[1-9]\d?(?:{_GROUP}\d{{2}})+{_GROUP}\d{{3}}"
_NUMBER = (
    rf"^ ?(?P<before>[(+-]?) ?(?P<digits>(?:{_WHOLE})(?:\.\d*)?|\.\d+)(?P<exponent>(?:[eE][+-]?\d+)?)"
    r" ?(?P<after>[)-]?) ?(?P<percent>%?) ?$"
)
_SIGNS = {"|": 1.0, "+|": 1.0, "-|": -1.0, "(|)": -1.0, "|-": -1.0}  # by what stands before and after the digits
_EVIDENCE_ROWS = 1000


def parse_numbers(texts: Any, mark: str) -> Floats:
    """The values of an Arrow array or a list of `texts` if `mark` is the decimal mark, and NaN for any other text."""
    texts = pa.array(texts, pa.string()) if isinstance(texts, list) else texts
    if mark == "," and texts.type == pa.string():
        for old, new in ((".", "\0"), (",", "."), ("\0", ",")):
            texts = pc.replace_substring(texts, old, new)
    try:
        values = _floats(texts)
    except pa.ArrowInvalid:
        values = _parse_decorated(texts)
    return np.where(np.isfinite(values), values, np.nan)


def _parse_decorated(texts: Any) -> Floats:
    """With currencies, marks between thousands, brackets for a debit, or a percent sign."""
    texts = pc.replace_substring_regex(texts, f"[{CURRENCIES}]", "", max_replacements=1)
    texts = pc.replace_substring_regex(pc.replace_substring_regex(texts, "[−–]", "-"), r"[\s\p{Z}]+", " ")
    parts = pc.extract_regex(texts, _NUMBER)
    before, digits, exponent, after, percent = (pc.struct_field(parts, [i]) for i in range(5))
    # Shifting the exponent gives 7.3% the very same value as 0.073, which dividing by 100 would not.
    is_percentage, has_exponent = pc.equal(percent, "%"), pc.not_equal(exponent, "")
    exponent = pc.if_else(pc.and_not(is_percentage, has_exponent), "e-2", exponent)
    values = _floats(pc.binary_join_element_wise(pc.replace_substring_regex(digits, _GROUP, ""), exponent, ""))
    signs = pc.take(
        list(_SIGNS.values()), pc.index_in(pc.binary_join_element_wise(before, after, "|"), pa.array(list(_SIGNS)))
    )
    return _floats(signs) * values / np.where(mask_of(pc.and_(is_percentage, has_exponent)), 100, 1)


def _floats(array: Any) -> Floats:
    return np.asarray(array.cast(pa.float64(), safe=False))


def are_numbers(texts: list[str]) -> Bools:
    is_number = ~np.isnan(parse_numbers(texts, "."))
    return is_number if is_number.all() else is_number | ~np.isnan(parse_numbers(texts, ","))


def holds_words(cells: Cells) -> bool:
    return cells.is_text and 2 * are_numbers(cells.sample).sum() < len(cells.sample)


def proven_mark(texts: Sequence[str]) -> str | None:
    """The decimal mark of the first cell that can be read in one way only."""
    marked = [text for text in texts if "." in text or "," in text]
    if not marked:
        return None
    by_point, by_comma = (~np.isnan(parse_numbers(marked, mark)) for mark in ".,")
    proofs = np.flatnonzero(by_point != by_comma)
    return ",."[int(by_point[proofs[0]])] if len(proofs) else None


class NumberReader:
    """Reads one table's columns. 1,234 is settled by its column's other cells, or else by the other columns."""

    def __init__(self, table: Table, decimal: str | None) -> None:
        self._table, self._decimal = table, decimal

    def read(self, column: str) -> Floats:
        """NaN stands for each cell that is not a finite number."""
        cells = self._table[column]
        values = self._parse(column, cells) if cells.is_text else _floats(cells.array)
        if len(values) and (np.fmax.reduce(values) > LARGEST or np.fmin.reduce(values) < -LARGEST):
            return np.where(np.abs(values) <= LARGEST, values, np.nan)
        return values

    @property
    def mark(self) -> str:
        """The decimal mark of the table as a whole."""
        return self._decimal or ("," if self._table_marks == {","} else ".")

    def _parse(self, column: str, cells: Cells) -> Floats:
        if cells.integers is not None:
            return cells.integers.astype(float)
        is_written = ~cells.missing() if cells.typed is None else ~cells.missing() & ~cells.typed
        texts = pc.if_else(is_written, cells.array, None)
        mark = self._decimal or _mark_of(cells)
        values = parse_numbers(texts, mark or ".")
        if not self._decimal and (mark is None or np.isnan(values[is_written]).any()):
            values = self._weigh_readings(column, parse_numbers(texts, "."), parse_numbers(texts, ","))
        if cells.typed is not None:
            values[cells.typed] = parse_numbers(cells[cells.typed].array, ".")
        if (is_word := is_written & np.isnan(values)).any():
            words, codes = cells[is_word].coded
            meanings = YES_OR_NO if np.isin(values[~np.isnan(values)], (0, 1)).all() else TRUTH
            values[is_word] = np.array([meanings.get(word.lower(), np.nan) for word in words])[codes]
        self._refuse_several_currencies(column, texts)
        return values

    def _refuse_several_currencies(self, column: str, texts: Any) -> None:
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            currencies = [sign for sign in CURRENCIES if pc.any(pc.match_substring(texts, sign)).as_py()]
            if len(currencies) > 1:
                where = f"{self._table.source}, column {quoted(column)}"
                raise RledError(f"{where} mixes the currencies {listed(currencies)}")

    def _weigh_readings(self, column: str, by_point: Floats, by_comma: Floats) -> Floats:
        readings = {".": (by_point, by_comma), ",": (by_comma, by_point)}
        is_ambiguous = np.abs(by_point - by_comma) > 0
        marks = {"."}
        if is_ambiguous.any():
            row = int(is_ambiguous.argmax())
            marks = {mark for mark, (own, other) in readings.items() if (np.isnan(other) & ~np.isnan(own)).any()}
            marks = marks or self._marks_elsewhere(self._table.shown(row, column))
            if len(marks) != 1:
                raise RledError(
                    f"{self._table.where(row, column)}: {self._table.shown(row, column)} may be {by_point[row]:g} or "
                    f"{by_comma[row]:g}; name the decimal mark with --decimal . or --decimal ,"
                )
        own, other = readings[marks.pop()]
        return np.where(np.isnan(own), other, own)

    def _marks_elsewhere(self, ambiguous: str) -> set[str]:
        # Programs that put commas between cells, or keep cells apart themselves, write decimal points.
        expects_point = self._table.separator in (",", None) and "." in ambiguous
        return self._table_marks | ({"."} if expects_point else set())

    @cached_property
    def _table_marks(self) -> set[str]:
        is_written = self._table.separator is not None  # in a text file, even parsed numbers showed their mark
        columns = [self._table[name] for name in self._table.columns]
        return {mark for cells in columns if (cells.is_text or is_written) and (mark := _mark_of(cells))}


def _mark_of(cells: Cells) -> str | None:
    head = cells[:_EVIDENCE_ROWS]
    return proven_mark((head if head.typed is None else head[~head.typed]).coded[0])
