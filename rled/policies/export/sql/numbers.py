"""Numbers in SQL. A cell is read as `predict` reads it, or else it stops the query."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from rled.data.spelling import Spelling
from rled.io.cells.cells import MISSING_NUMBERS
from rled.io.cells.numbers import CURRENCIES, LARGEST, TRUTH, YES_OR_NO
from rled.io.cells.spelling import SPACES, TRAILING_MINUS, is_widened
from rled.policies.export.sql.cells import Cell, Columns
from rled.policies.export.sql.text import Syntax, case, indicator, number, threshold

_GAP = number(10 * LARGEST)  # in a key, which cannot be NULL
_LARGEST = number(LARGEST)
_SYMBOLS = {**dict.fromkeys(CURRENCIES, ""), **dict.fromkeys(SPACES, " "), "’": "'", "−": "-", "–": "-"}
_FLAGS = YES_OR_NO | {"1": 1.0, "1.0": 1.0, "0": 0.0, "0.0": 0.0}


@dataclass(frozen=True)
class _Bare(Cell):
    """A `column` of a numeric type, which rules compare as it is."""

    column: str
    gap: str

    def at_most(self, bound: float) -> str:
        return f"{self.column} <= {threshold(bound)}"

    def is_gap(self) -> str:
        return self.gap


@dataclass(frozen=True)
class _Flag(Cell):
    """A `word` for yes or no."""

    word: str
    syntax: Syntax

    def at_most(self, bound: float) -> str:
        words = [word for word, value in _FLAGS.items() if value <= bound]
        return f"{self.word} IN {self.syntax.texts(words)}" if words else "1 = 0"


def read_number(columns: Columns, column: str) -> Cell:
    spelling = columns.spelling(column)
    if spelling.is_plain:
        return _plain(columns, column, spelling.has_gaps)
    if spelling.flags and not spelling.marks:
        return _flag(columns, column, spelling)
    return _written(columns, column, spelling)


def _plain(columns: Columns, column: str, has_gaps: bool) -> Cell:
    """NaN is a gap if the training table had gaps. It passes no test of being at most some number."""
    program, dialect, raw = columns.program, columns.syntax.dialect, columns.raw(column)
    gaps, faults = [f"{raw} IS NULL"], [f"{raw} NOT BETWEEN -{_LARGEST} AND {_LARGEST}"]
    if has_gaps and dialect.is_nan:
        gaps.append(dialect.is_nan.format(raw))
        faults = [f"-ABS({columns.syntax.as_double(raw)}) < -{_LARGEST}"]  # which is false of NaN, wherever it sorts
    if dialect.compares_text:
        faults.insert(0, f"{dialect.is_text.format(raw)} AND {raw} IS NOT NULL")
    columns.refuse(column, " OR ".join(faults), columns.syntax.as_text(raw))
    columns.expected[column] = "a number, or NULL or NaN" if gaps[1:] else "a number, or NULL"
    gap, value = " OR ".join(gaps), columns.syntax.as_double(raw)
    if program.is_flat:
        return _Bare(case([(gap, "NULL")], value), raw, gap)
    key = program.key(case([(gap, _GAP)], f"{value} + 0"), column)  # adding 0 makes one key of 0 and -0
    return Cell(program.let(f"NULLIF({key}, {_GAP})"))


def _flag(columns: Columns, column: str, spelling: Spelling) -> Cell:
    """A database may hold it as a boolean, as a number or as text."""
    program, syntax = columns.program, columns.syntax
    word = program.let(f"LOWER(TRIM({columns.text(column)}))")
    columns.refuse(column, f"{word} NOT IN {syntax.texts([*_FLAGS, *_gap_words(spelling)])}")
    columns.expected[column] = "true or false, 1 or 0, or NULL"
    return _Flag(
        program.let(syntax.as_double(case(_flag_branches(word, syntax, _FLAGS), "NULL")), column), word, syntax
    )


def _written(columns: Columns, column: str, spelling: Spelling) -> Cell:
    program, syntax, raw = columns.program, columns.syntax, columns.raw(column)
    text = program.let(f"TRIM({columns.text(column)})")
    word = program.let(f"LOWER({text})")
    digits, faults = _digits(columns, column, text, spelling)
    words = [(f"{word} IN {syntax.texts(_gap_words(spelling))}", "NULL")]
    if spelling.flags or is_widened(spelling):  # a boolean is printed as true or false
        words += _flag_branches(word, syntax, YES_OR_NO if spelling.flags else TRUTH)
    digits = program.let(case(words, digits))
    value = program.let(syntax.as_double(digits), column)
    if syntax.dialect.misread:
        faults.append(syntax.dialect.misread.format(digits))
    if columns.had_percent_signs(column):  # 26 has more likely lost its sign than grown a hundredfold
        faults.append(
            f"{_is_text(columns, column)} AND {columns.replaced(text, {'%': ''})} = {text} AND ABS({value}) > 1"
        )
    columns.refuse(column, " OR ".join([*faults, f"{value} NOT BETWEEN -{_LARGEST} AND {_LARGEST}"]))
    if spelling.typed_as_text and (prints_roughly := syntax.dialect.prints_roughly):
        exact = program.key(case([(prints_roughly.format(raw), syntax.as_double(raw))], "0"))
        value = program.let(case([(f"{exact} <> 0", exact)], value))
    columns.expected[column] = f"a number, NULL, or text {_described(spelling)}"
    return Cell(value)


def _digits(columns: Columns, column: str, text: str, spelling: Spelling) -> tuple[str, list[str]]:
    """The `text` as a cast reads it, and tests for the cells in which cleaning would change the number."""
    program, syntax = columns.program, columns.syntax
    symbols = {old: new for old, new in _SYMBOLS.items() if old in spelling.marks}
    marks = {*spelling.marks, *symbols.values()}
    text = program.let(columns.replaced(text, symbols))
    if " " in marks:
        text = program.let(f"TRIM({text})")
    negated = []
    for mark, pattern, signs in (("(", "'(%)'", "()"), (TRAILING_MINUS, "'_%-'", "-")):
        if mark in spelling.marks:
            unsigned = columns.replaced(text, dict.fromkeys(signs, ""))
            negated.append((f"{text} LIKE {pattern}", syntax.concatenated("'-'", f"TRIM({unsigned})")))
    text = program.let(columns.replaced(case(negated, text), {"- ": "-", " %": "%"} if " " in marks else {}))
    groups = [mark for mark in " '," if mark in marks]
    if spelling.decimal == ",":  # a number of a numeric type is printed with a point all the same
        text = program.let(case([(_is_text(columns, column), columns.replaced(text, {".": " ", ",": "."}))], text))
        groups = sorted({*groups, " "} - {","})
    digits = columns.replaced(text, dict.fromkeys(groups, ""))
    if "%" in marks:  # the space makes no number of a text that goes on after the sign
        digits = f"TRIM({columns.replaced(digits, {'%': 'e-2 '})})"
    if not groups:
        return program.let(digits), []
    unsigned = columns.replaced(text, dict.fromkeys(groups, ",") | {"-": ""} | ({"%": ""} if "%" in marks else {}))
    return program.let(digits), [_is_badly_grouped(program.let(syntax.concatenated(unsigned, "'.'")))]


def _is_text(columns: Columns, column: str) -> str:
    return f"{columns.program.key(indicator(columns.syntax.dialect.is_text.format(columns.raw(column))))} = 1"


def _is_badly_grouped(text: str) -> str:
    """For a `text` with commas between its thousands, and a point after it. 1,5 and 0,125 hold a decimal comma."""
    starts_well = " OR ".join(f"{text} LIKE '{'_' * count},%'" for count in (1, 2, 3))
    faults = " OR ".join(f"{text} LIKE '{pattern}'" for pattern in ("0%", "%.%,%", "%,_.%", "%,_,%"))
    return f"{text} LIKE '%,%' AND ({text} NOT LIKE '%,___.%' OR NOT ({starts_well}) OR {faults})"


def _flag_branches(word: str, syntax: Syntax, flags: Mapping[str, float]) -> list[tuple[str, str]]:
    words = {value: [each for each in flags if flags[each] == value] for value in (0, 1)}
    return [(f"{word} IN {syntax.texts(own)}", f"'{value}'") for value, own in words.items()]


def _gap_words(spelling: Spelling) -> list[str]:
    if spelling.worded:
        return sorted(MISSING_NUMBERS)
    return ["", "nan"] if spelling.has_gaps else [""]


def _described(spelling: Spelling) -> str:
    signs = " ".join(mark for mark in spelling.marks if unicodedata.category(mark[0])[0] in "SP")
    parts = [f"with a decimal {'comma' if spelling.decimal == ',' else 'point'}"]
    parts += [f"the signs {signs}"] * bool(signs) + ["NA for a gap"] * spelling.worded
    return "; ".join(parts)
