"""A Spec while it is being completed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from rled.data.questions import AmbiguousTable, Question
from rled.errors import RledError
from rled.io.notes import Note
from rled.io.spec import Spec
from rled.io.spec_file import Proposal


class Draft:
    """Where a question is open, `spec` assumes an answer, so that the other questions can be found too.

    `awaited` holds each amount that seems to be a multiple of an open column, that column, and the reason.
    """

    def __init__(self, given: Spec) -> None:
        self.given = self.spec = given
        self.questions: list[Question] = []
        self.awaited: list[tuple[str, str, str]] = []
        self._before_assuming: Spec | None = None

    def set(self, key: str, value: Any, reason: str, is_notable: bool = False) -> None:
        self._change(value, Proposal(key, "", reason, is_notable))

    def set_for(self, key: str, column: str, value: str, reason: str, is_notable: bool = False) -> None:
        self._change((*getattr(self.spec, key), (column, value)), Proposal(key, column, reason, is_notable))

    def list_under(self, key: str, column: str, reason: str, is_notable: bool = False) -> None:
        self._change((*getattr(self.spec, key), column), Proposal(key, column, reason, is_notable))

    def ask(self, question: Question, **assumed: Any) -> None:
        self.questions.append(question)
        if assumed:
            self._before_assuming = self._before_assuming or self.spec
            self.spec = self.spec.overridden(assumed)

    @contextmanager
    def asking_first(self, source: str) -> Iterator[None]:
        """An error gives way to the open questions, since what was assumed for now may be its cause."""
        try:
            yield
        except RledError:
            if not self.questions:
                raise
            raise AmbiguousTable(source, self.questions, self.published()) from None

    def given_with_awaited(self) -> Spec:
        draft = Draft(self.given)
        for amount, column, reason in self.awaited:
            draft.set_for("action_per", amount, column, reason)
        return draft.spec

    def notes(self) -> list[Note]:
        return [Note(each.reason, each.column) for each in self.spec.proposals if each.is_notable]

    def published(self) -> Spec:
        """With its questions, and without all that their answers could change."""
        if not self.questions:
            return self.spec.settled()
        spec = self._before_assuming or self.spec
        return replace(spec, states=self.given.states, action_per=self.given.action_per, questions=list(self.questions))

    def _change(self, value: Any, proposal: Proposal) -> None:
        self.spec = replace(self.spec, **{proposal.key: value}, proposals=(*self.spec.proposals, proposal))
