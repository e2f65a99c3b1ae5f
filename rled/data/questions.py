"""What a table cannot show, and its owner has to say."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rled.errors import RledError

_WIDTH = 116


@dataclass(frozen=True)
class Question:
    """`code` names the kind, and `columns` those that it is about. Each of the `answers` is a case and its flags."""

    code: str
    columns: tuple[str, ...]
    text: str
    evidence: str
    answers: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        width = max(len(case) for case, _ in self.answers) + 1
        evidence = textwrap.wrap(self.evidence, _WIDTH, break_long_words=False, break_on_hyphens=False)
        answers = [f"  {case + ':':{width}}  {flags}" for case, flags in self.answers]
        return "\n".join([self.text, *evidence, *answers])


def numbered(questions: Sequence[Question]) -> str:
    blocks = [textwrap.indent(str(question), "   ").lstrip() for question in questions]
    return "\n\n".join(f"{number}. {block}" for number, block in enumerate(blocks, 1))


class AmbiguousTable(RledError):
    """The `questions` that have to be answered before a table can be used, and all the `columns` that they name.

    `spec` is what `rled.inspect` would give.
    """

    def __init__(self, source: str, questions: Sequence[Question], spec: Any) -> None:
        super().__init__(source, questions, spec)
        self.source, self.questions, self.spec = source, list(questions), spec
        self.columns = list(dict.fromkeys(name for question in questions for name in question.columns))

    def __str__(self) -> str:
        return (
            f"{self.source} cannot show this by itself, and the result depends on it.\n\n{numbered(self.questions)}\n\n"
            "Add the flags that fit. To keep the answers in a file, give them to `rled inspect`."
        )
