"""What follows from the flags on time: which of them go together, the order of episodes, and windows that overlap."""

import numpy as np

from rled.data.questions import Question
from rled.errors import RledError
from rled.io.cells.cells import Cells
from rled.io.cells.dates import numbered_days
from rled.io.cells.labels import label_key, read_flags
from rled.io.notes import Note
from rled.io.proposals.draft import Draft
from rled.io.roles.roles import find_role
from rled.io.rows.reader import RowReader
from rled.io.spec import PLACES, TYPES, USUAL_NAMES, Spec, to_paste
from rled.io.table import Table
from rled.io.text import loose, quoted
from rled.io.times.moments import is_blank

_FEW_OVERLAPS = 0.02  # of the rows; these are cut short as if their records had stopped


def check_time_flags(spec: Spec) -> None:
    if spec.stages and (spec.has_events or spec.within or spec.period):
        raise RledError(
            "--event, --events, --within and --per have no meaning beside --stage; write a row for each decision"
        )
    if spec.duration and spec.events:
        raise RledError("--duration has no meaning beside --events, whose times give it")
    if (spec.duration or spec.measure) and not spec.has_events:
        raise RledError(
            f"{'--duration' if spec.duration else '--measure'} needs --event, which says whether the event happened"
        )
    if spec.reward and (spec.measure or (spec.event and not spec.events)):
        raise RledError(
            f"--reward {spec.reward}: the reward is the time without the event, or its chance. If the column holds how "
            "long a row was watched, name it in --duration; if another outcome, in --outcome"
        )


def add_event_marks(draft: Draft, table: Table) -> None:
    """`--event status=cancelled` makes a column of flags under that name."""
    event = draft.spec.event or ""
    name, _, word = event.partition("=")
    if draft.spec.events or not word or not (column := table.find(name)):
        return
    texts, codes = table[column].coded
    is_word = np.array([label_key(text) == label_key(word) for text in texts])
    if not is_word.any():
        raise RledError(f"--event {event}: no cell of {quoted(column)} is {quoted(word)}")
    table.add(event, Cells.of(is_word[codes]))
    if _is_free(draft.spec, column):
        draft.list_under("ignore", column, "says whether the event happened")


def propose_times(draft: Draft, table: Table) -> None:
    if draft.spec.time:
        _place_time(draft, table, draft.spec.time)
    if (event := table.find(draft.spec.event or "")) and not draft.spec.events:
        _ignore_copies(draft, table, event)


def _place_time(draft: Draft, table: Table, name: str) -> None:
    spec, column = draft.spec, table.find(name)
    has_episodes = find_role(table, "episode", spec.episode) and not spec.stages
    if has_episodes and not find_role(table, "step", spec.step):
        draft.set("step", name, "the decisions' times order an episode")
    elif column and _is_free(spec, column):
        draft.list_under("adjust", column, "is the time of the decision")
    is_typed = any(spec.lists(key, name) for key in (*TYPES, "state"))
    if column and spec.names_unit_of_time and not is_typed and numbered_days(table[column]) is not None:
        draft.list_under("dates", column, "its numbers are Unix or Excel times")


def _ignore_copies(draft: Draft, table: Table, event: str) -> None:
    flags = read_flags(table[event])
    happened = ~is_blank(table[event]) if np.isnan(flags).any() else flags == 1
    for name in table.columns:
        if _is_free(draft.spec, name) and table[name].n_distinct == 2:
            codes = table[name].coded[1]
            if np.array_equal(codes != codes[0], happened != happened[0]):
                draft.list_under("ignore", name, "only says again whether the event happened", True)


def _is_free(spec: Spec, column: str) -> bool:
    named = {loose(getattr(spec, role) or "") for role in (*USUAL_NAMES, "unit", "expert")}
    return loose(column) not in named and not any(spec.lists(key, column) for key in PLACES)


def ask_of_overlaps(draft: Draft, reader: RowReader) -> None:
    """An event goes to the latest decision alone, so an earlier window loses what it would have had."""
    overlaps = reader.timing.overlaps if draft.spec.events else None
    if overlaps is None or not (count := int(np.isfinite(overlaps).sum())):
        return
    if count <= _FEW_OVERLAPS * len(overlaps):
        reader.table.notes.append(Note(f"{count:,} windows are cut short by another decision, and count until that"))
        return
    key = reader.roles.single.get("episode") or str(reader.roles.unit)
    answers = [("They are one sequence", f"{to_paste('episode', key)} --per SPAN, in place of --unit and --within")]
    if shortest := np.quantile(overlaps, _FEW_OVERLAPS, method="lower"):
        answers.append(("A shorter window will do", f"--within {reader.timing.as_span(float(shortest))}"))
    evidence = f"For {count:,} decisions another comes within {draft.spec.within}, and no event may count twice."
    if n_twins := int((overlaps == 0).sum()):
        answers.append((f"The {n_twins:,} at the very same time are copies", "remove them from the table"))
    draft.ask(
        Question(
            "overlap",
            (key,),
            f"Whose are the events where the windows of one {quoted(key)} overlap?",
            evidence,
            tuple(answers),
        )
    )
