"""A small tree of questions about the user's own columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rled.arrays import Bools, Floats
from rled.data.schema import Schema

_SHOWN_CATEGORIES = 12


@dataclass(frozen=True, eq=False)
class Question:
    """Is the number in `column` at most `threshold`, or its category among `categories`? A gap answers `if_missing`.

    A threshold of None asks whether the number is missing.
    """

    column: int
    threshold: float | None = None
    if_missing: bool = False
    categories: tuple[int, ...] = ()

    def __call__(self, states: Floats) -> Bools:
        values = states[:, self.column]
        if self.categories:
            return np.isin(values, self.categories)
        return (
            np.isnan(values)
            if self.threshold is None
            else np.where(np.isnan(values), self.if_missing, values <= self.threshold)
        )

    def words(self, schema: Schema, answer: bool = True, may_lack: bool = True, whole: bool = True) -> str:
        """Gaps are mentioned if the value `may_lack`. Unless `whole`, a long list of categories is cut short."""
        column = schema.columns[self.column]
        if column.categories is not None:
            names = [column.categories[code] or "missing" for code in self.categories]
            if not whole and len(names) > _SHOWN_CATEGORIES:
                names[_SHOWN_CATEGORIES - 1 :] = [f"{len(names) - _SHOWN_CATEGORIES + 1} more"]
            verb = ("is" if answer else "is not") if len(names) == 1 else ("is one of" if answer else "is none of")
            return f"{column.name} {verb} {', '.join(names)}"
        if self.threshold is None:
            return f"{column.name} is {'missing' if answer else 'known'}"
        gaps = " or missing" * bool(may_lack and self.if_missing == answer and self.column != schema.step_column)
        return f"{column.name} {'<=' if answer else '>'} {self.threshold:.15g}{gaps}"


@dataclass(frozen=True, eq=False)
class Rules:
    """A leaf with each action's `scores` (A,), or a `question` that leads to the rules for `yes` and for `no`."""

    scores: Floats
    question: Question | None = None
    yes: "Rules | None" = None
    no: "Rules | None" = None

    def __call__(self, states: Floats) -> Floats:
        if not (self.question and self.yes and self.no):
            return np.tile(self.scores, (len(states), 1))
        return np.where(self.question(states)[:, None], self.yes(states), self.no(states))

    def leaves(self) -> Iterator[tuple[list[tuple[Question, bool]], "Rules"]]:
        """Each leaf, after the questions and answers that lead to it."""
        if not (self.question and self.yes and self.no):
            yield [], self
            return
        for answer, branch in ((True, self.yes), (False, self.no)):
            yield from (([(self.question, answer), *path], leaf) for path, leaf in branch.leaves())

    def conditions_below_zero(self, schema: Schema) -> list[str]:
        """The way to each leaf that has a negative score."""
        paths = [path for path, leaf in self.leaves() if path and (leaf.scores < 0).any()]
        return [" and ".join(conditions_of(path, schema, np.zeros(len(schema.columns), dtype=bool))) for path in paths]

    def lines(self, schema: Schema, known: frozenset[int] = frozenset()) -> list[str]:
        """No gap in the `known` columns gets this far."""
        if not (self.question and self.yes and self.no):
            return [str(schema.actions[self.scores.argmax()])]
        question, lines = self.question, []
        gaps_answer = question.if_missing or question.threshold is None
        for answer, branch in ((True, self.yes), (False, self.no)):
            lines.append(f"if {question.words(schema, may_lack=question.column not in known)}:" if answer else "else:")
            lines += [
                f"    {line}"
                for line in branch.lines(schema, known if answer == gaps_answer else known | {question.column})
            ]
        return lines


def conditions_of(path: list[tuple[Question, bool]], schema: Schema, has_gaps: Bools) -> list[str]:
    """The questions and answers that lead to a leaf in words, with those on one column merged: 57 < days <= 102."""
    conditions = []
    for column in dict.fromkeys(question.column for question, _ in path):
        own = [(question, answer) for question, answer in path if question.column == column]
        # Of two bounds on one side, the later is the tighter.
        bounds = {answer: question for question, answer in own if question.threshold is not None}
        among = [set(question.categories) for question, answer in own if question.categories and answer]
        outside = {code for question, answer in own if not answer for code in question.categories}
        if len(bounds) == 2:
            gaps = " or missing" if has_gaps[column] else ""
            name = schema.names[column]
            conditions.append(f"{bounds[False].threshold:.15g} < {name} <= {bounds[True].threshold:.15g}{gaps}")
        elif among or outside:
            codes = set.intersection(*among) - outside if among else outside
            conditions.append(Question(column, categories=tuple(sorted(codes))).words(schema, bool(among), whole=False))
        else:
            question, answer = next(((question, answer) for answer, question in bounds.items()), own[-1])
            is_only_gaps = own[-1][0].threshold is None and own[-1][1]
            question, answer = own[-1] if is_only_gaps else (question, answer)
            conditions.append(question.words(schema, answer, bool(has_gaps[column])))
    return conditions
