"""The roles that columns' names suggest, where the cells agree. `steps` may count a walk, and not an episode's rows."""

from collections.abc import Sequence

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.questions import Question
from rled.io.cells.cells import Cells
from rled.io.cells.labels import read_flags
from rled.io.cells.numbers import NumberReader, holds_words
from rled.io.notes import Note
from rled.io.proposals.draft import Draft
from rled.io.roles.roles import SEQUENCE_ROLES, find_role, names_no_column, twin_of
from rled.io.spec import NO_COLUMN, PLACES, USUAL_NAMES, Spec, flag, names_in, to_paste
from rled.io.table import Table
from rled.io.text import loose, quoted

_MOST = 0.8
_FEWEST_EPISODES = 20


def propose_named_roles(draft: Draft, tables: Sequence[Table]) -> None:
    """A second column with a role's name, such as `done` beside `terminated`, tells the future and is ignored."""
    for role, names in USUAL_NAMES.items():
        if names_no_column(tables[-1], getattr(draft.spec, role)):
            continue
        holders = {loose(name): (table, column) for table in tables for name in names if (column := table.find(name))}
        is_needless = draft.spec.stages and role in ("action", *SEQUENCE_ROLES)
        is_needless = is_needless or (draft.spec.has_events and role == "reward")
        for table, column in sorted(holders.values(), key=lambda holder: holder[0] is not tables[-1]):
            if _is_spoken_for(draft.spec, role, column):
                continue
            if not _fits(table, role, column, draft.spec):
                reason = f"does not fit the role that its name suggests; if it has it, use {flag(role)}"
                table.notes.append(Note(reason, column))
            elif getattr(draft.spec, role) or is_needless:
                if not draft.spec.lists("state", column):
                    draft.list_under("ignore", column, f"has the name of the role {role}")
            elif role == "episode" and _lacks_order(table, column):
                _ask_of_episode(draft, table, column)
            else:
                draft.set(role, column, "by its name")
        if holders and not (getattr(draft.spec, role) or is_needless):
            draft.set(role, NO_COLUMN, "the column of that name plays another part")


def _is_spoken_for(spec: Spec, role: str, column: str) -> bool:
    """A step may well be part of the state too, and the reward a further outcome."""
    shared = {"step": "state", "reward": None if spec.reward else "outcome"}.get(role)
    given = [getattr(spec, key) or "" for key in (*USUAL_NAMES, "expert", "time")]
    named = [*given, *names_in(spec.action or ""), *names_in(spec.episode or "")]
    named += [name for columns, action in spec.stages for name in (*columns, action)]
    return loose(column) in map(loose, named) or any(spec.lists(key, column) for key in PLACES if key != shared)


def _lacks_order(table: Table, column: str) -> bool:
    """Whether an episode's rows lie scattered, and no other column speaks of a sequence."""
    return not (_are_runs(table[column]) or _has_sequence(table, "episode"))


def _ask_of_episode(draft: Draft, table: Table, column: str) -> None:
    if draft.spec.horizon == 1 or draft.spec.lists("categorical", column):
        return
    question = Question(
        "episode",
        (column,),
        f"Are the rows that share a value of {quoted(column)} one case's decisions, one after another?",
        "It has the name of that role, but such rows lie scattered through the table, and no column orders them.",
        (
            ("No, each row is a decision of its own", to_paste("episode", NO_COLUMN)),
            ("Yes, in the order of the file", to_paste("episode", column)),
            ("Yes, in the order of a column", f"{to_paste('episode', column)} --step COLUMN"),
        ),
    )
    draft.ask(question, episode=NO_COLUMN)


def _are_runs(cells: Cells) -> bool:
    """Whether most rows that repeat a value stand right below a row with that value."""
    n_adjacent = np.count_nonzero(np.diff(cells.coded[1]) == 0)
    return bool(n_adjacent >= _MOST * (len(cells) - cells.n_distinct))


def _fits(table: Table, role: str, column: str, spec: Spec) -> bool:
    """A plural, which often counts something, needs more evidence."""
    cells, is_plural = table[column], loose(column).endswith("s")
    if role in ("terminated", "truncated"):
        are_flags = np.isnan(read_flags(cells)[~cells.blanks]).sum() <= max((1 - _MOST) * (~cells.blanks).sum(), 1)
        return bool(are_flags) and (role == "terminated" or loose(column) != "timeout" or _has_sequence(table, role))
    if role == "episode" and is_plural:
        return _are_runs(cells) and (cells.n_distinct >= _FEWEST_EPISODES or _has_sequence(table, role))
    if role != "step":
        return True
    if holds_words(cells):  # dates, and not the steps of a funnel
        n_with_digits = sum(any(map(str.isdigit, text)) for text in cells.sample)
        return bool(spec.date_format) or 2 * n_with_digits > len(cells.sample)
    episode = find_role(table, "episode", spec.episode)
    if not is_plural and (episode or spec.horizon):
        return True
    steps = NumberReader(table, spec.decimal).read(column)
    known = ~np.isnan(steps)
    if episode:
        return _counts_within(steps[known], table[episode].coded[1][known])
    return _rises_and_restarts(steps[known], evenly=is_plural)


def _has_sequence(table: Table, other_than: str) -> bool:
    """Whether another column's name also speaks of episodes."""
    names = [name for role in ("episode", "step", "terminated") if role != other_than for name in USUAL_NAMES[role]]
    return any(map(table.find, names)) or any(twin_of(table, column) for column in table.columns)


def _counts_within(steps: Floats, episodes: Ints) -> bool:
    order = np.lexsort([steps, episodes])
    return _are_even(np.diff(steps[order])[np.diff(episodes[order]) == 0])


def _rises_and_restarts(steps: Floats, evenly: bool) -> bool:
    """In the file's order; or else the steps count all the rows, in any order."""
    if len(steps) < 2 or _are_even(np.diff(np.sort(steps))):
        return True
    gaps = np.diff(steps)[steps[1:] > steps.min()]
    if evenly:
        return _are_even(gaps)
    return bool((gaps <= 0).sum() <= (1 - _MOST) * len(gaps))


def _are_even(gaps: Floats) -> bool:
    rises = gaps[gaps > 0]
    return bool(len(rises) and np.isclose(gaps, rises.min()).mean() >= _MOST)
