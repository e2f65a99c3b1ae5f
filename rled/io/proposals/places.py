"""Which of the columns with no role the policy reads. When they were known stays open, unless a twin shows it."""

from collections.abc import Sequence

from rled.data.questions import Question
from rled.errors import RledError
from rled.io.cells.numbers import holds_words
from rled.io.proposals.draft import Draft
from rled.io.proposals.private import PERSON_NAME, ROWS_TO_TELL_AN_ID, Unread, names_private_items, why_unread
from rled.io.proposals.twins import question_on_twins
from rled.io.roles.assigning import single_roles
from rled.io.roles.roles import Roles, action_columns, twin_of, usable_twin
from rled.io.roles.units import is_constant_within
from rled.io.rows.stages import as_one_decision
from rled.io.sources.episode_names import episode_parts
from rled.io.spec import DRAW_COLUMN, EXPLAINING_COLUMNS, PLACES, Spec, to_paste
from rled.io.table import Table
from rled.io.text import listed, loose, quoted

_NEARLY_ALL = 0.9
_ON_IDS = ". If its rows follow one another, name it in --episode; if the policy should read it, in --categorical"


def propose_places(draft: Draft, tables: Sequence[Table], needed: Sequence[str], only_those: bool) -> None:
    """The `needed` columns are read by a policy, which vouches for them. Policies may read `only_those`."""
    flat = as_one_decision(draft.spec)
    singles = [single_roles(table, flat, action_columns(tables[-1], flat)) for table in tables]
    for name in episode_parts(tables[-1], flat):
        if name in _unplaced(tables[-1], singles[-1], draft.spec):
            draft.list_under("adjust", name, "is part of an episode's name")
    for table, roles in zip(tables, singles, strict=True):
        own = [DRAW_COLUMN, *(EXPLAINING_COLUMNS if all(map(table.find, EXPLAINING_COLUMNS)) else ())]
        for name in _unplaced(table, roles, draft.spec):
            if loose(name) in map(loose, own) and name not in needed:
                draft.list_under("ignore", name, "rled wrote it with the action")
    unread = _unread_columns(tables, singles, draft.spec)
    if not (flat.state or only_those):
        _ask_of_order(draft, tables, singles, unread)
    readable = []
    if not flat.state:
        readable = _shared_state(draft, tables, singles, unread)
    if draft.given.open_state:  # a spec has chosen the state, and a column that it does not know stays out
        readable = [name for name in readable if draft.spec.lists("categorical", name)]
    for name in readable:
        draft.list_under("open_state", name, "has no other role")
    _vouch(draft, needed)
    for name in _unplaced(tables[-1], singles[-1], draft.spec):
        if reason := unread.get(loose(name)):
            advice = _ON_IDS if reason == Unread.REPEATING_ID else ""
            draft.list_under("open_context", name, f"{reason.value}, so left out of the state{advice}", True)
        else:
            draft.list_under("open_context", name, "the state leaves it over")


def _vouch(draft: Draft, needed: Sequence[str]) -> None:
    for name in needed if not draft.spec.stages else ():
        if draft.spec.lists("outcome", name):
            raise RledError(f"--outcome {name}: the policy reads that column, so it is known before the decision")
        if not draft.spec.settled().lists("state", name):
            draft.spec = draft.spec.unlisted([name], ("open_state", "adjust", "open_context", "ignore"))
            draft.list_under("state", name, "the policy reads it")


def _unplaced(table: Table, roles: Roles, spec: Spec) -> list[str]:
    """The columns with no role and no place. The twin of any column, such as `next_action`, tells the future."""
    flat = as_one_decision(spec)
    taken = {*roles.single.values(), *roles.further_actions, table.find(spec.unit or "")}
    taken |= {table.find(name) for key in PLACES for name in getattr(flat, key)}
    twins = {twin_of(table, column) for column in table.columns}
    return [name for name in table.columns if name not in taken and (name not in twins or twin_of(table, name))]


def _unread_columns(tables: Sequence[Table], singles: Sequence[Roles], spec: Spec) -> dict[str, Unread]:
    """Why a policy should not read each of some unplaced columns, by their loose names."""
    unplaced = {loose(name): name for pair in zip(tables, singles, strict=True) for name in _unplaced(*pair, spec)}
    reasons = {}
    for key, name in unplaced.items():
        holders = [(table, column) for table in tables if (column := table.find(name))]
        if spec.lists("categorical", name):
            continue
        reason = Unread.DATES if spec.lists("dates", name) else why_unread(name, [table[own] for table, own in holders])
        if any(names_private_items(*holder, spec) for holder in holders):
            reason = Unread.PERSONAL
        if reason != Unread.DATES and any(twin_of(*holder) for holder in holders):
            continue
        if reason == Unread.REPEATING_ID and not _stays_with_episodes(tables[-1], singles[-1], name, spec):
            continue
        if reason or _names_episodes(tables[-1], singles[-1], name):
            reasons[key] = reason or Unread.ROW_ID
    if list(reasons.values()) == [Unread.ROW_NUMBERS] and len(unplaced) == 1 and "reward" not in singles[-1].single:
        return {}  # demonstrations that list each state once
    return reasons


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
    is_sequence = spec.horizon != 1 and not spec.stages and (roles.has_ends or has_twins or "step" in roles.single)
    return not is_sequence or bool(PERSON_NAME.fullmatch(name))


def _ask_of_order(draft: Draft, tables: Sequence[Table], singles: Sequence[Roles], unread: dict[str, Unread]) -> None:
    """Where rows follow one another, and only the file says in which order, a date may know better."""
    for table, roles in zip(tables, singles, strict=True):
        dates = [name for name in table.columns if unread.get(loose(name)) == Unread.DATES]
        has_order = "step" in roles.single or any(twin_of(table, column) for column in table.columns)
        are_linked = table[roles.single["episode"]].repeats if "episode" in roles.single else roles.has_ends
        if dates and are_linked and not has_order and draft.spec.horizon != 1:
            question = Question(
                "order",
                tuple(dates),
                f"Does {quoted(dates[0])} give the order of an episode's rows?",
                "It holds dates or times, and there is no step column.",
                (
                    ("Yes", to_paste("step", dates[0])),
                    ("No, and it was known before the decision", to_paste("adjust", *dates)),
                    ("No, and it came afterwards", to_paste("ignore", *dates)),
                ),
            )
            draft.ask(question, step=dates[0], ignore=tuple(dates[1:]))
            return


def _shared_state(
    draft: Draft, tables: Sequence[Table], singles: Sequence[Roles], unread: dict[str, Unread]
) -> list[str]:
    """The open columns that the policy may read. There are none if twins say which are the state."""
    own = [_own_state(draft, table, roles, unread) for table, roles in zip(tables, singles, strict=True)]
    # A table with twins leads. The other may share its spare columns.
    leader = max(range(len(tables)), key=lambda i: (own[i][1], i))
    names, has_twins = own[leader]
    for table, (its_names, _) in zip(tables, own, strict=True):
        extra = [name for name in its_names if not tables[leader].find(name)]
        lacking = [name for name in names if not table.find(name)]
        if (extra or lacking) and (has_twins or not (draft.spec.other_columns == "after" or draft.given.open_state)):
            sides = [(table, extra), (tables[leader], lacking)]
            only = " and ".join(f"only {side.source} has {listed(names)}" for side, names in sides if names)
            raise RledError(f"the tables' state columns differ: {only}; choose them with --state or --ignore")
    for name in names if has_twins else ():
        draft.list_under("state", name, "another column gives its next value")
    return [] if has_twins else names


def _own_state(draft: Draft, table: Table, roles: Roles, unread: dict[str, Unread]) -> tuple[list[str], bool]:
    """One table's candidates for the state, and whether those are the ones with twins."""
    free = [name for name in _unplaced(table, roles, draft.spec) if loose(name) not in unread]
    twins = {column: twin for column in free if (twin := usable_twin(table, column, draft.spec))}
    if not twins:
        return free, False
    if question := question_on_twins(
        table, twins, [name for name in free if name not in twins], roles.single, draft.spec
    ):
        draft.ask(question, ignore=tuple(twins.values()))
        return free, False
    step = roles.single.get("step")
    return [*twins, step] if step and twin_of(table, step) else list(twins), True
