"""A column's cells in SQL, and what a rule may ask of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rled.data.spelling import Spelling
from rled.io.cells.spelling import is_widened, widened
from rled.policies.export.sql.program import Program
from rled.policies.export.sql.text import threshold

_REPLACEMENTS_A_LEVEL = 12  # SQLite's parser has a small stack


@dataclass(frozen=True)
class Cell:
    """Its `value` is a number, which is NULL for a gap, or a category's code."""

    value: str

    def at_most(self, bound: float) -> str:
        return f"{self.value} <= {threshold(bound)}"

    def is_gap(self) -> str:
        return f"{self.value} IS NULL"

    def among(self, codes: Iterable[int]) -> str:
        return f"{self.value} IN ({', '.join(map(str, codes))})"


class Columns:
    """Those of the table `states`. One with no entry in the `spellings` may be written in any way.

    `expected` describes each that was read, for the comment above the query.
    """

    def __init__(self, program: Program, spellings: Mapping[str, Spelling], decimal: str) -> None:
        self.program, self.syntax = program, program.syntax
        self._spellings, self._unknown = spellings, widened(Spelling(("%",), decimal, flags=True))
        self.expected: dict[str, str] = {}

    def spelling(self, column: str) -> Spelling:
        return self._spellings.get(column, self._unknown)

    def had_percent_signs(self, column: str) -> bool:
        return column in self._spellings and "%" in self._spellings[column].marks

    def raw(self, column: str) -> str:
        return f"states.{self.syntax.identifier(column)}"

    def text(self, column: str, may_be_null: bool = True) -> str:
        """Unless it `may_be_null`, a NULL is the empty text. In a chain of SELECTs it always is."""
        text = self.syntax.as_text(self.raw(column))
        if may_be_null and self.program.is_flat:
            return text
        text = f"COALESCE({text}, '')"
        if digest := self.syntax.dialect.digest:
            self.program.key(digest.format(text))
        return self.program.key(text, column)

    def replaced(self, text: str, changes: Mapping[str, str]) -> str:
        for count, (old, new) in enumerate((pair for pair in changes.items() if pair[0] != pair[1]), 1):
            text = f"REPLACE({text}, {self.syntax.text(old)}, {self.syntax.text(new)})"
            text = text if count % _REPLACEMENTS_A_LEVEL else self.program.let(text)
        return text

    def refuse(self, column: str, test: str, text: str | None = None) -> None:
        """Stop the query at a cell that passes the `test`. The error quotes its `text`."""
        remedy = "" if is_widened(self.spelling(column)) else " (export --text reads more)"
        self.program.stop_if(test, f"unexpected cell in {column}{remedy}", text or self.text(column))
