"""One column's cells, as an Arrow array."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rled.arrays import Bools, Ints
from rled.data.sampling import sample_rows
from rled.io.text import FORMULA_SIGN

MISSING_LABELS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", r"\n"])
MISSING_NUMBERS = MISSING_LABELS | {"none"}
"""Among labels, "none" is often a real answer."""

SEQUENCES = (list, tuple, set, np.ndarray)
_FRACTIONS = (float, Decimal, np.floating)
_SAMPLE_CELLS = 2000


@dataclass(frozen=True, eq=False)
class Cells:
    """The `array` holds trimmed text, where a blank is empty; or numbers or booleans, where it is null.

    Among text, the `typed` cells were numbers in their source, so no decimal mark bears on them. If they
    `are_strings`, the source typed them as text, so that a label "1" is no number.
    """

    array: Any
    typed: Bools | None = None
    are_strings: bool = False

    @classmethod
    def of(cls, values: Any) -> "Cells":
        """From an array of Arrow or NumPy, with one axis."""
        if isinstance(values, np.ndarray):
            if values.dtype.kind not in "biuf":
                return cls._of_objects(values)
            values = pa.array(values.astype(values.dtype.newbyteorder("="), copy=False))
        array = pa.chunked_array([values]) if isinstance(values, pa.Array) else values
        kind = array.type
        if pa.types.is_dictionary(kind):
            return cls.of(pa.chunked_array([_decoded(chunk) for chunk in array.chunks], _plain(kind.value_type)))
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            return cls(array)
        if pa.types.is_floating(kind):
            array = array.cast(pa.float32()) if pa.types.is_float16(kind) else array
            is_nan = pc.is_nan(array)
            return cls(pc.if_else(is_nan, None, array) if pc.any(is_nan).as_py() else array)
        if pa.types.is_duration(kind):
            return cls.of(array.to_numpy() / np.timedelta64(1, "s"))
        if _plain(kind) == pa.string():
            return cls(cls.of_text(array.cast(pa.string())).array, are_strings=True)
        if pa.types.is_timestamp(kind):
            return cls.of_text(pc.replace_substring_regex(array.cast(pa.string()), r"\.0+\b|\.0+(Z)", r"\1"))
        return cls._of_objects(array.to_pylist())

    @classmethod
    def of_text(cls, array: Any) -> "Cells":
        """Without the apostrophe that keeps a spreadsheet from running a cell."""
        array = pc.utf8_trim_whitespace(array.fill_null(""))
        if pc.any(pc.starts_with(array, "'")).as_py():
            array = pc.replace_substring_regex(array, f"^'({FORMULA_SIGN})", r"\1")
        return cls(pa.chunked_array([array]) if isinstance(array, pa.Array) else array)

    @classmethod
    def _of_objects(cls, values: Any) -> "Cells":
        if all(isinstance(value, float) or value is None for value in values):
            return cls.of(np.array(values, dtype=float))
        texts = cls.of_text(pa.array(map(text_of, values), pa.string(), size=len(values)))
        typed = np.fromiter((isinstance(value, _FRACTIONS) for value in values), bool) & ~texts.blanks
        return cls(texts.array, typed if typed.any() else None, any(isinstance(value, str) for value in values))

    @classmethod
    def stacked(cls, parts: Sequence["Cells"]) -> "Cells":
        if len({part.array.type for part in parts}) > 1:
            parts = [part.as_text() for part in parts]
        array = pa.chunked_array([chunk for part in parts for chunk in part.array.chunks], parts[0].array.type)
        typed = None
        if any(part.typed is not None for part in parts):
            typed = np.concatenate([np.zeros(len(part), bool) if part.typed is None else part.typed for part in parts])
        return cls(array, typed, any(part.are_strings for part in parts))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Cells":
        if isinstance(rows, slice):
            array = self.array[rows]
        else:
            array = self.array.filter(rows) if rows.dtype == bool else self.array.take(rows)
        return Cells(array, None if self.typed is None else self.typed[rows], self.are_strings)

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_string(self.array.type))

    @cached_property
    def blanks(self) -> Bools:
        return mask_of(pc.equal(self.array, "") if self.is_text else self.array.is_null())

    def missing(self, words: frozenset[str] = MISSING_NUMBERS) -> Bools:
        """The blanks, and the `words` for a missing value."""
        if self.is_text:
            return mask_of(pc.is_in(pc.ascii_lower(self.array), pa.array(list(words))))
        return mask_of(self.array.is_null(nan_is_null=True))

    @cached_property
    def coded(self) -> tuple[list[str], Ints]:
        """The distinct cells as text, in the order in which they come, and each cell's number among them."""
        distinct = self.array.unique()
        codes = pc.index_in(self.array, distinct).to_numpy().astype(np.int64)
        if pa.types.is_float32(distinct.type):  # NumPy spells them without the digits that widening adds
            return list(map(text_of, distinct.to_numpy(zero_copy_only=False))), codes
        return list(map(text_of, distinct.to_pylist())), codes

    @cached_property
    def integers(self) -> Ints | None:
        """The values, if each cell is an integer in its one plain spelling."""
        if self.is_text:
            try:
                numbers = self.array.cast(pa.int64())
            except pa.ArrowInvalid:
                return None
            return numbers.to_numpy() if numbers.cast(pa.string()).equals(self.array) else None
        return self.array.to_numpy() if pa.types.is_integer(self.array.type) and not self.array.null_count else None

    def counts(self) -> Counter[str]:
        texts, codes = self.coded
        return Counter(dict(zip(texts, np.bincount(codes).tolist(), strict=True)))

    @cached_property
    def n_distinct(self) -> int:
        return len(self.array.unique())

    @property
    def is_empty(self) -> bool:
        """Whether every cell is missing. The first one mostly settles it."""
        return bool(self[:1].missing().all() and self.missing().all())

    @property
    def repeats(self) -> bool:
        return self.n_distinct < len(self)

    @cached_property
    def sample(self) -> list[str]:
        """Some of the cells that are not blank, as text."""
        filled = np.flatnonzero(~self.blanks)
        return self[filled[sample_rows(len(filled), _SAMPLE_CELLS)]].texts()

    def texts(self) -> list[str]:
        texts, codes = self.coded
        return np.array(texts, dtype=object)[codes].tolist()

    def values(self) -> list[Any]:
        """Text, numbers or booleans, and None for a blank number."""
        return list(self.array.to_pylist())

    def as_text(self) -> "Cells":
        if self.is_text:
            return self
        typed = ~self.missing() if pa.types.is_floating(self.array.type) else None
        return Cells(pa.chunked_array([pa.array(self.texts(), pa.string())]), typed)


def mask_of(booleans: Any) -> Bools:
    return np.asarray(booleans.fill_null(False), dtype=bool)


def text_of(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, SEQUENCES):
        return "|".join(map(text_of, value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Decimal):
        return format(value, "f")
    return "" if value is None or (isinstance(value, _FRACTIONS) and value != value) else str(value)


def _plain(kind: Any) -> Any:
    return pa.string() if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) else kind


def _decoded(chunk: Any) -> Any:
    return chunk.dictionary.cast(_plain(chunk.dictionary.type)).take(chunk.indices)
