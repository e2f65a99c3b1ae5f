"""What follows from a table's being one of choices from a catalogue."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from rled.arrays import Ints
from rled.data.questions import Question
from rled.data.sampling import sample_rows
from rled.io.catalogue.choices import count_own_rewards, sequence_refusal
from rled.io.cells.cells import Cells
from rled.io.cells.numbers import holds_words
from rled.io.notes import Note
from rled.io.proposals.draft import Draft
from rled.io.proposals.private import ROWS_TO_TELL_AN_ID, are_personal, are_private, holds_fractions
from rled.io.roles.roles import Roles
from rled.io.roles.units import is_constant_within
from rled.io.spec import NO_COLUMN, PLACES, to_paste
from rled.io.table import Table
from rled.io.text import quoted

_NEARLY_ALL = 0.9
_MOST_STATUSES = 5
_SAMPLED_ROWS = 1000
_SEQUENCE_ROLES = ("episode", "step", "terminated", "truncated")


def propose_for_choices(draft: Draft, tables: Sequence[Table]) -> None:
    table = tables[-1]
    if (choices := table.choices) is None:
        return
    if choices.mark and draft.spec.chosen != choices.mark:
        draft.set("chosen", choices.mark, "by its name")
    if are_private(table, choices.item, draft.spec):
        remedy = f"to store them, give {to_paste('categorical', choices.item)}"
        table.notes.append(Note(f"may name people, so the policy keeps no effect for each one; {remedy}", choices.item))
    for name in (*choices.of_chosen, *choices.columns):
        if any(draft.spec.lists(key, name) for key in (*PLACES, "categorical")) or _has_a_role(draft, table, name):
            continue
        if name in choices.of_chosen:
            draft.list_under("open_context", name, "is filled in only for the chosen candidate")
        elif _names_the_item(table, name, choices.item):
            draft.list_under("ignore", name, "only names the item again, so left out", True)


def _names_the_item(table: Table, name: str, item: str) -> bool:
    n_items = table[item].n_distinct
    return (
        table[name].n_distinct >= _NEARLY_ALL * n_items
        and (n_items >= ROWS_TO_TELL_AN_ID or are_personal(name, table[name]))  # a few may differ in kind
        and holds_words(table[name])
        and is_constant_within(table, name, item)
    )


def _has_a_role(draft: Draft, table: Table, name: str) -> bool:
    return name in (table.find(getattr(draft.spec, role) or "") for role in ("weight", "count", "unit", "time"))


def refuse_sequences(table: Table, roles: Roles) -> None:
    links = [*(roles.single[role] for role in _SEQUENCE_ROLES if role in roles.single), *roles.next_state]
    if table.choices and links:
        raise sequence_refusal(f"{table.source} links its requests by {quoted(links[0])}")


def ask_about_candidates(draft: Draft, table: Table, roles: Roles) -> None:
    """Candidates that were never chosen would otherwise pass for decisions that earned nothing."""
    if draft.spec.request or table.choices or roles.links_rows or "reward" not in roles.single:
        return
    names = [*roles.state, *roles.context, *filter(None, [roles.unit])]
    for request, mark, marked_rows in _marks_of_one_each(table, names):
        if not count_own_rewards(table, roles.single["reward"], marked_rows, draft.spec):
            evidence = f"{quoted(mark)} marks just one row of most, and no other row has a reward of its own."
            flags = f"{to_paste('request', request)} {to_paste('chosen', mark)}"
            answers = (("Yes", flags), ("No, each row is a decision", to_paste("request", NO_COLUMN)))
            text = f"Are the rows candidates, of which each {quoted(request)} got one?"
            draft.ask(Question("request", (request, mark), text, evidence, answers))
            return


def _marks_of_one_each(table: Table, names: Sequence[str]) -> Iterator[tuple[str, str, Ints]]:
    """A column, another of a few values that marks one row for most of its own, and for each row (N,) that one."""
    spread = sample_rows(len(table), _SAMPLED_ROWS)
    marks = [name for name in names if 2 <= table[name][spread].n_distinct <= _MOST_STATUSES]
    requests = [name for name in names if marks and name not in marks and not holds_fractions(table[name])]
    for request, mark in product(requests, marks):
        if ROWS_TO_TELL_AN_ID <= table[request].n_distinct <= len(table) / 2:
            yield from ((request, mark, rows) for rows in _marked_rows(table[request], table[mark].coded[1]))


def _marked_rows(requests: Cells, values: Ints) -> Iterator[Ints]:
    """For any of the `values` (N,) that most requests have, hardly any twice: that row (N,), or else the first."""
    shares = np.bincount(values) / requests.n_distinct
    for value in np.flatnonzero((shares > 0.5) & (shares <= 1 / _NEARLY_ALL)):
        numbers, rows = requests.coded[1], np.flatnonzero(values == value)
        if (np.bincount(numbers[rows]) == 1).sum() >= _NEARLY_ALL * len(rows):
            marked = np.unique(numbers, return_index=True)[1]
            marked[numbers[rows]] = rows
            yield np.where(values == value, np.arange(len(values)), marked[numbers])
