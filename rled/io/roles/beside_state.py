"""The columns beside the state: those that are left out, the unit, the context and those in doubt."""

from collections.abc import Sequence
from dataclasses import replace

from rled.errors import RledError
from rled.io.notes import Note
from rled.io.roles.roles import Roles, free_columns, twin_of
from rled.io.roles.spare import PERSON_NAME, ROWS_TO_TELL_AN_ID, Spare, holds_words, repeats, why_spare
from rled.io.roles.units import is_constant_within
from rled.io.spec import Spec
from rled.io.table import Table
from rled.io.text import loose

_MOST_GAPS_IN_DATES = 0.05
_NEARLY_ALL = 0.9


def spare_columns(
    tables: Sequence[Table], singles: Sequence[Roles], spec: Spec, only_adjusts: bool
) -> dict[str, Spare]:
    """The columns with no flag that make no state, with the reasons."""
    spare: dict[str, Spare] = {}
    free = [free_columns(table, roles, spec) for table, roles in zip(tables, singles, strict=True)]
    named = {loose(name) for name in (*spec.categorical, *spec.state, *spec.adjust, spec.unit or "")}
    for name in {loose(name): name for names in free for name in names if loose(name) not in named}.values():
        holders = [(table, column) for table in tables if (column := table.find(name))]
        reason = why_spare(name, [table[column] for table, column in holders])
        if reason == Spare.DATES:
            may_be_step = spec.horizon != 1 and any(map(_lacks_order, tables, singles))
            is_spare = bool(spec.state) or only_adjusts or not may_be_step  # or else the user has to say
        elif any(twin_of(*holder) for holder in holders):
            is_spare = False
        else:
            is_spare = reason != Spare.REPEATING_ID or _stays_with_episodes(tables[-1], singles[-1], name, spec)
        if reason and is_spare:
            spare[name] = reason
        elif not (reason or any(twin_of(*holder) for holder in holders)) and _names_episodes(
            tables[-1], singles[-1], name
        ):
            spare[name] = Spare.ROW_ID
    return spare


def _names_episodes(table: Table, roles: Roles, name: str) -> bool:
    """Whether a column of words stays the same within each episode, and differs between nearly all of them."""
    column, episode = table.find(name), roles.single.get("episode")
    if not (column and episode and holds_words(table[column])):
        return False
    n_episodes = table[episode].n_distinct
    is_unique = table[column].n_distinct >= _NEARLY_ALL * n_episodes >= _NEARLY_ALL * ROWS_TO_TELL_AN_ID
    return is_unique and n_episodes < len(table) and is_constant_within(table, column, episode)


def _stays_with_episodes(table: Table, roles: Roles, name: str, spec: Spec) -> bool:
    """An id that changes within episodes, such as a page's, says where a case is and not who."""
    if not (column := table.find(name)):
        return True
    if "episode" in roles.single:
        return is_constant_within(table, column, roles.single["episode"])
    has_twins = any(twin_of(table, other) for other in table.columns)
    is_sequence = spec.horizon != 1 and (roles.has_ends or has_twins or "step" in roles.single)
    return not is_sequence or bool(PERSON_NAME.fullmatch(name))


def with_context(table: Table, roles: Roles, spec: Spec, spare: dict[str, Spare]) -> Roles:
    """Dates and repeating ids are context. What the state leaves over is in doubt, as are dates with many gaps."""
    context = [column for column in map(table.find, spec.adjust) if column and column not in roles.state]
    if clash := set(context) & set(roles.single.values()) - {roles.single.get("step"), roles.single.get("episode")}:
        raise RledError(f"--adjust {min(clash)}: the column plays another part, and is not known before the decision")
    ids = [table.find(name) for name, why in spare.items() if why in (Spare.REPEATING_ID, Spare.PERSONAL)]
    context += [column for column in ids if column and column not in roles.state]
    reasons = {table.find(name): reason for name, reason in spare.items()}
    taken = {*roles.state, *roles.next_state, *context, table.find(spec.unit or "")}
    in_doubt: list[str] = []
    for column in free_columns(table, roles, spec):
        reason = reasons.get(column)
        if column in taken or reason not in (None, Spare.DATES):
            continue
        is_dated = reason == Spare.DATES and table[column].missing().mean() <= _MOST_GAPS_IN_DATES
        (context if is_dated else in_doubt).append(column)
    return replace(roles, context=tuple(context), in_doubt=tuple(in_doubt))


def notes_on(spare: dict[str, Spare], roles: Roles, table: Table) -> list[Note]:
    notes = []
    for name, reason in spare.items():
        column = table.find(name)
        if column in roles.state:
            continue
        message = f"{reason.value}, so left out of the state"
        if column in roles.context:
            message += "; estimates and learning adjust for it"
        if reason == Spare.REPEATING_ID:
            message += (
                ". If its rows follow one another, name it in --episode; if the policy should read it, in --categorical"
            )
        notes.append(Note(message, name))
    return notes


def _lacks_order(table: Table, roles: Roles) -> bool:
    """Whether rows follow one another, and only the file's order says how."""
    if "step" in roles.single or any(twin_of(table, column) for column in table.columns):
        return False
    return repeats(table[roles.single["episode"]]) if "episode" in roles.single else roles.has_ends
