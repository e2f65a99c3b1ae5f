"""Named SQL expressions, which become a chain of SELECTs in which each is computed once.

SQLGlot writes all that differs between dialects: names, texts, casts, functions and the statement. Arithmetic and CASE
on our own names and numbers are the same everywhere. They are most of a query, and stay plain text for speed.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import sqlglot
from sqlglot import exp

from rled.errors import RledError, unknown
from rled.policies.export.shared import too_large

DIALECTS = (
    "sqlite",
    "duckdb",
    "postgres",
    "bigquery",
    "databricks",
    "mysql",
    "redshift",
    "snowflake",
    "spark",
    "trino",
)

_NAME = re.compile(r"rled_\d+\w*")
_MOST_CHARACTERS = 8_000_000
_MOST_COLUMNS = 1600  # PostgreSQL selects at most 1,664
_TERMS_A_LEVEL = 8


class Program:
    """With no `dialect`, it keeps to what SQLite and DuckDB share."""

    def __init__(self, dialect: str | None) -> None:
        if dialect not in (None, *DIALECTS):
            raise unknown("dialect", str(dialect), DIALECTS)
        self.dialect = dialect
        self.may_be_sqlite = dialect in (None, "sqlite")
        self._names: dict[str, str] = {}
        self._values: dict[str, tuple[str, int, set[str]]] = {}
        self._size = 0

    def let(self, expression: str, hint: str = "") -> str:
        """A name for the `expression`, in which a `hint` helps the reader."""
        if expression in self._values:
            return expression
        if expression not in self._names:
            name = "_".join([f"rled_{len(self._names)}", *re.findall("[a-z0-9]+", hint.lower()[:30])])
            parts = set(_NAME.findall(expression)) & self._values.keys()
            self._names[expression] = name
            self._values[name] = expression, 1 + max((self._values[part][1] for part in parts), default=-1), parts
            self._size += len(expression)
            self.check_size(self._size)
        return self._names[expression]

    @staticmethod
    def check_size(n_characters: int) -> None:
        if n_characters > _MOST_CHARACTERS:
            raise too_large()

    def write(self, template: str, *parts: str) -> str:
        """A `template` in SQLGlot's own dialect, with finished `parts` in place of :a, :b and so on."""
        values = {name: exp.Var(this=part) for name, part in zip("abc", parts, strict=False)}
        return exp.replace_placeholders(sqlglot.parse_one(template), **values).sql(self.dialect)

    def text(self, value: str) -> str:
        if "\0" in value:
            raise RledError(f"SQL cannot hold the text {value!r}")
        return exp.Literal.string(value).sql(self.dialect)

    def label(self, label: Any) -> str:
        return self.text(label) if isinstance(label, str) else exp.convert(label).sql(self.dialect)

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def failure(self, message: str, cell: str) -> str:
        """A number that stops the query when it is reached. SQLite casts any text, but quotes a bad JSON path."""
        words = self.write(":a || :b", self.text(f"rled: {message}: "), cell)
        return self.write("CAST(:a AS DOUBLE)", f"JSON_EXTRACT('{{}}', {words})" if self.may_be_sqlite else words)

    def layers(self, source: str, keys: Sequence[str], outputs: Iterable[str]) -> list[exp.Select]:
        """SELECTs that lead to the `outputs`, each from the one before. The first reads the distinct `keys`."""
        last = max(self._values[name][1] for name in outputs) or 1
        wanted, selects = {*keys, *outputs}, []
        for level in range(last, -1, -1):
            if len(wanted) > _MOST_COLUMNS:
                raise too_large()
            names = [name for name in self._values if name in wanted]
            new = {name for name in names if self._values[name][1] == level}
            columns = [f"{self._values[name][0]} AS {name}" if name in new else name for name in names]
            select = exp.select(*(exp.Var(this=column) for column in columns), copy=False)
            select.from_(exp.Var(this=layer_name(level - 1) if level else source), copy=False)
            selects.append(select if level else select.distinct(copy=False))
            wanted = (wanted - new).union(*(self._values[name][2] for name in new))
        return selects[::-1]


def layer_name(level: int) -> str:
    return f"rled_layer{level}"


def number(value: Any) -> str:
    """With an exponent, or DuckDB would read a decimal and round it."""
    text = repr(float(value) + 0.0)
    if "e" not in text:
        text += "e0"
    return f"({text})" if text.startswith("-") else text


def joined(operator: str, terms: Sequence[str]) -> str:
    """In groups, since databases limit how deep an expression may be."""
    while len(terms) > _TERMS_A_LEVEL:
        terms = [joined(operator, terms[i : i + _TERMS_A_LEVEL]) for i in range(0, len(terms), _TERMS_A_LEVEL)]
    return "(" + f" {operator} ".join(terms) + ")"


def total(terms: Sequence[str]) -> str:
    return joined("+", terms or [number(0)])


def case(branches: Iterable[tuple[str, str]], otherwise: str) -> str:
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in branches)
    return f"CASE {whens} ELSE {otherwise} END" if whens else otherwise


def indicator(test: str) -> str:
    return case([(test, "1")], "0")
