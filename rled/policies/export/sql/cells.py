"""Reading a table's cells in SQL as `predict` reads them, whatever types the database gave its columns."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from rled.data.schema import Label
from rled.io.cells.cells import MISSING_NUMBERS
from rled.io.cells.numbers import CURRENCIES, YES_OR_NO
from rled.policies.export.shared import spellings
from rled.policies.export.sql.program import Program, case, indicator, number

_REPLACEMENTS_A_LEVEL = 8  # SQLite's parser has a small stack
_SPACES = {"\t": " ", "\xa0": " ", "\u202f": " ", "   ": " ", "  ": " "}
_DECORATIONS = {**dict.fromkeys(f"{CURRENCIES} \xa0\u202f'’)", ""), "(": "-", "−": "-", "%": "e-2"}


class CellReader:
    """Of the table `states`. `keys` gives an expression on it for each of the program's inputs; none is ever NULL."""

    def __init__(self, program: Program, exact_labels: bool, decimal: str) -> None:
        self._program, self._exact, self._decimal = program, exact_labels, decimal
        self.keys: dict[str, str] = {}

    def key(self, expression: str, hint: str = "") -> str:
        name = self._program.let(expression, hint)
        self.keys[name] = expression
        return name

    def cell(self, column: str) -> str:
        return f"states.{self._program.identifier(column)}"

    def text(self, column: str) -> str:
        return self.key(self._program.write("COALESCE(CAST(:a AS TEXT), '')", self.cell(column)), column)

    def number(self, column: str) -> str:
        """NULL for a gap. Any other text that is no number stops the query."""
        program = self._program
        word = program.let(program.write("LOWER(TRIM(:a))", self.text(column)))
        digits = self._with_decimal_point(self._replaced(word, _DECORATIONS), column)
        words = {"NULL": sorted(MISSING_NUMBERS)}
        words |= {number(value): [each for each in YES_OR_NO if YES_OR_NO[each] == value] for value in (0, 1)}
        branches = [(self._among(word, texts), result) for result, texts in words.items()]
        if program.may_be_sqlite:  # it prints only 15 digits, and casts any text to some number
            cell = self.cell(column)
            exact = self.key(case([(f"TYPEOF({cell}) = 'real'", program.write("CAST(:a AS DOUBLE)", cell))], "0"))
            is_bad = (
                f"LTRIM({digits}, '0123456789.e+-') <> '' OR LTRIM({digits}, '.e+-') = '' OR {digits} LIKE '%.%.%' "
                f"OR REPLACE({digits}, 'e-', '') LIKE '_%-%'"
            )
            branches += [(f"{exact} <> 0", exact), (is_bad, program.failure(f"{column} is no number", word))]
        return program.let(case(branches, program.write("CAST(:a AS DOUBLE)", digits)), column)

    def _with_decimal_point(self, digits: str, column: str) -> str:
        if self._decimal == ".":
            is_grouped = f"({digits} LIKE '%,___' OR {digits} LIKE '%,___.%') AND {digits} NOT LIKE '0,%'"
            is_grouped += f" AND {digits} NOT LIKE '%,_,%' AND {digits} NOT LIKE '%,_._'"
            is_decimal = f"{digits} NOT LIKE '%.%' AND {digits} NOT LIKE '%,%,%'"
            marks = [(is_grouped, f"REPLACE({digits}, ',', '')"), (is_decimal, f"REPLACE({digits}, ',', '.')")]
            return self._program.let(case(marks, digits))
        kind = "PG_TYPEOF" if self._program.dialect == "postgres" else "TYPEOF"
        kind = self._program.write("LOWER(CAST(:a AS TEXT))", f"{kind}({self.cell(column)})")
        is_text = self.key(indicator(f"{kind} IN ('text', 'varchar', 'character varying', 'string')"))
        is_marked = f"{digits} LIKE '%,%' OR {is_text} = 1 AND {digits} LIKE '%.___' AND {digits} NOT LIKE '0.%'"
        return self._program.let(case([(is_marked, f"REPLACE(REPLACE({digits}, '.', ''), ',', '.')")], digits))

    def code(self, column: str, codes: Mapping[str, int], otherwise: int) -> str:
        """The code of the label in a `column`, among some labels' `codes`."""
        word = self.folded(column, codes)
        branches = [(self._among(word, texts), str(codes[name])) for name, texts in self._forms(codes).items()]
        return self._program.let(case(branches, str(otherwise)), column)

    def offers(self, column: str, actions: Sequence[Label], are_flags: bool) -> list[str]:
        """For each action, 1 if the `column` of allowed actions offers it, and else 0."""
        program, labels = self._program, list(map(str, actions))
        word = self.folded(column, labels)
        if are_flags:
            flags = self._replaced(word, {"true": "1", "false": "0", ".0": "", " ": "", "|": ""})
            places = map(int, labels) if all(map(str.isdecimal, labels)) else range(len(labels))
            tests = [program.write(f"SUBSTRING(:a, {place + 1}, 1) = '1'", flags) for place in places]
        else:
            parts = program.let(program.write("'|' || :a || '|'", self._replaced(word, {" |": "|", "| ": "|"})))
            tests = [
                " OR ".join(f"REPLACE({parts}, {program.text(f'|{text}|')}, '') <> {parts}" for text in texts)
                for texts in self._forms(labels).values()
            ]
        return [program.let(indicator(f"REPLACE({word}, '|', '') = '' OR {test}")) for test in tests]

    def _forms(self, labels: Iterable[str]) -> dict[str, list[str]]:
        forms = spellings(list(labels), self._exact)
        return {name: sorted({*(texts if self._exact else map(_plain, texts))}) for name, texts in forms.items()}

    def folded(self, column: str, labels: Iterable[str]) -> str:
        """LOWER may know only ASCII, so the labels' other letters are replaced one by one."""
        word = self.text(column)
        if not self._exact:
            letters = "".join(labels)
            letters += letters.upper() + letters.lower() + letters.casefold().upper() + "ß" * ("ss" in letters.lower())
            foreign = sorted({letter for letter in letters if not letter.isascii()})
            changes = {unicodedata.normalize("NFD", letter): letter for letter in foreign}
            changes |= {letter: letter.casefold() for letter in foreign}
            word = self._program.write("LOWER(:a)", self._replaced(word, _SPACES | changes))
        return self._program.let(self._program.write("TRIM(:a)", word))

    def _replaced(self, text: str, changes: Mapping[str, str]) -> str:
        program = self._program
        for count, (old, new) in enumerate((pair for pair in changes.items() if pair[0] != pair[1]), 1):
            text = f"REPLACE({text}, {program.text(old)}, {program.text(new)})"
            text = text if count % _REPLACEMENTS_A_LEVEL else program.let(text)
        return program.let(text)

    def _among(self, word: str, texts: Iterable[str]) -> str:
        return f"{word} IN ({', '.join(map(self._program.text, texts))})"


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
