"""Which column of a table plays which part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rled.errors import RledError, nearest
from rled.io.cells.missing import is_missing
from rled.io.options import USUAL_NAMES, TableOptions, flag
from rled.io.spare import PERSON_NAME, Spare, repeats, why_spare
from rled.io.table import Table, listed, loose, quoted
from rled.io.units import choose_unit, is_constant_within

_MOST_GAPS_IN_DATES = 0.05

SEQUENCE_ROLES = ("step", "terminated", "truncated", "action_probability", "allowed_actions", "next_allowed_actions")
"""The roles that belong to a single decision, and so have no meaning in a row of several stages."""


@dataclass(frozen=True)
class Roles:
    """`single` maps each of the roles that one column plays, such as "reward", to that column if it is there.

    The state columns that are `unread` serve only the estimates, so a bad cell there is a mere gap.
    """

    single: dict[str, str]
    state: tuple[str, ...]
    next_state: tuple[str, ...]
    expert_value: str | None = None
    stage_actions: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    in_doubt: tuple[str, ...] = ()
    unit: str | None = None

    @property
    def actions(self) -> tuple[str, ...]:
        return self.stage_actions or (self.single["action"],)

    @property
    def has_ends(self) -> bool:
        return "terminated" in self.single or "truncated" in self.single

    def by_column(self) -> dict[str, str]:
        roles = dict.fromkeys(self.context, "context") | dict.fromkeys(self.in_doubt, "in doubt")
        roles |= {self.unit: "unit"} if self.unit else {}
        roles |= {column: role.replace("_", " ") for role, column in self.single.items()}
        roles |= dict.fromkeys(self.next_state, "next state") | dict.fromkeys(self.state, "state")
        return roles | dict.fromkeys(self.unread, "context") | dict.fromkeys(self.actions, "action")


def assign_roles(
    tables: Sequence[Table], options: TableOptions, needed: Sequence[str], only_those: bool, notes: list[str]
) -> list[Roles]:
    """The roles in each table. All get the same state columns: those named or suggested, and the `needed`.

    If policies read `only_those`, the others are there to be adjusted for. The last table gives the context.
    """
    _check_named_columns(tables, options)
    singles = [_single_roles(table, options) for table in tables]
    if clash := set(map(loose, options.adjust)) & set(map(loose, options.state + options.ignore)):
        name = next(name for name in options.adjust if loose(name) in clash)
        raise RledError(f"--adjust {name}: the column is also named in --state, --stage or --ignore; choose one")
    spare = _spare_columns(tables, singles, options, only_those)
    unit = _unit(tables[-1], options, spare)
    names = options.state
    if not names:
        kept_out = (*options.ignore, *options.adjust, *spare, *filter(None, [options.unit]))
        names = _shared_state(tables, singles, replace(options, ignore=kept_out))
    if not options.stages:
        names += tuple(name for name in needed if loose(name) not in map(loose, names))
    roles = [_with_state(table, single, names, options) for table, single in zip(tables, singles, strict=True)]
    last = replace(_with_context(tables[-1], roles[-1], options, spare), unit=unit)
    if only_those and not options.stages:
        read = set(map(tables[-1].find, needed))
        last = replace(last, unread=tuple(name for name in last.state if name not in read))
    notes += _notes_on(spare, last, tables[-1])
    return [*roles[:-1], last]


def find_role(table: Table, role: str, named: str | None) -> str | None:
    """A table that lacks the column named for `role` may still have it under a usual name."""
    return next(filter(None, map(table.find, [*filter(None, [named]), *USUAL_NAMES[role]])), None)


def require(table: Table, name: str, purpose: str) -> str:
    if column := table.find(name):
        return column
    raise RledError(f"{table.source} has no column {quoted(name)} {purpose}; {_hint(name, list(table.columns))}")


def _hint(name: str, columns: list[str]) -> str:
    if not columns:
        return "it has no header"
    return f"the nearest is {quoted(nearest(name, columns))}, among {listed(columns, 12)}"


def _check_named_columns(tables: Sequence[Table], options: TableOptions) -> None:
    named = [(role, getattr(options, role)) for role in USUAL_NAMES if getattr(options, role)]
    named += [
        (role, name) for role in ("next_state", "categorical", "ignore", "adjust") for name in getattr(options, role)
    ]
    named += [("unit", options.unit)] if options.unit else []
    if options.expert:
        named.append(("expert", options.expert))
    for role, name in named:
        if not any(table.find(name) or (role == "expert" and table.find(name.partition("=")[0])) for table in tables):
            require(tables[-1], name, f"for {flag(role)}")


def _single_roles(table: Table, options: TableOptions) -> Roles:
    single = {role: column for role in USUAL_NAMES if (name := getattr(options, role)) and (column := table.find(name))}
    expert_value = None
    if options.expert:
        name, _, value = (options.expert, "", "") if table.find(options.expert) else options.expert.partition("=")
        if column := table.find(name):
            single["expert"], expert_value = column, value.strip() or None
    for role, column in single.items():
        if other := next((other for other in single if other != role and single[other] == column), None):
            raise RledError(f"{flag(role)} and {flag(other)} name the same column, {quoted(column)}")

    taken = {*single.values(), *map(table.find, options.ignore + options.next_state + options.adjust)}
    states = set(map(table.find, options.state))
    for role in USUAL_NAMES:
        column = find_role(table, role, None)
        # A step may well be part of the state, too.
        if role not in single and column and column not in taken and (role == "step" or column not in states):
            single[role] = column
    if "action" not in single:
        require(table, options.action or "action", "for the action (name it with --action)")
        raise RledError(f"{table.source}: the action column cannot be ignored or play another part")
    if "allowed_actions" in single and (twin := twin_of(table, single["allowed_actions"])):
        single["next_allowed_actions"] = twin
    return Roles(single, (), (), expert_value)


def twin_of(table: Table, column: str) -> str | None:
    return table.find(f"next_{column}") or table.find(f"{column}_next")


def _free_columns(table: Table, roles: Roles, options: TableOptions) -> list[str]:
    """Those with no role yet. Spare ones such as `done` beside `terminated`, or `next_action`, tell the future."""
    reserved = {table.find(name) for names in USUAL_NAMES.values() for name in names} | set(roles.single.values())
    reserved |= set(map(table.find, options.ignore + options.next_state))
    twins = {twin_of(table, column) for column in table.columns}
    return [
        column for column in table.columns if column not in reserved and (column not in twins or twin_of(table, column))
    ]


def _own_state(table: Table, roles: Roles, options: TableOptions) -> list[str]:
    free = _free_columns(table, roles, options)
    paired = [column for column in free if twin_of(table, column)]
    if paired and (step := roles.single.get("step")) and twin_of(table, step):
        paired.append(step)
    return paired or free


def _spare_columns(
    tables: Sequence[Table], singles: Sequence[Roles], options: TableOptions, only_adjusts: bool
) -> dict[str, Spare]:
    """The columns with no flag that make no state, with the reasons."""
    spare: dict[str, Spare] = {}
    free = [_free_columns(table, roles, options) for table, roles in zip(tables, singles, strict=True)]
    named = {loose(name) for name in (*options.categorical, *options.state, *options.adjust, options.unit or "")}
    for name in {loose(name): name for names in free for name in names if loose(name) not in named}.values():
        holders = [(table, column) for table in tables if (column := table.find(name))]
        reason = why_spare(name, [table.values(column) for table, column in holders])
        if reason == Spare.DATES:
            may_be_step = options.horizon != 1 and any(map(_lacks_order, tables, singles))
            is_spare = bool(options.state) or only_adjusts or not may_be_step  # or else the user has to say
        elif any(twin_of(*holder) for holder in holders):
            is_spare = False
        else:
            is_spare = reason != Spare.REPEATING_ID or _stays_with_episodes(tables[-1], singles[-1], name, options)
        if reason and is_spare:
            spare[name] = reason
    return spare


def _stays_with_episodes(table: Table, roles: Roles, name: str, options: TableOptions) -> bool:
    """An id that changes within episodes, such as a page's, says where a case is and not who."""
    if not (column := table.find(name)):
        return True
    if "episode" in roles.single:
        return is_constant_within(table, column, roles.single["episode"])
    has_twins = any(twin_of(table, other) for other in table.columns)
    is_sequence = options.horizon != 1 and (roles.has_ends or has_twins or "step" in roles.single)
    return not is_sequence or bool(PERSON_NAME.fullmatch(name))


def _unit(table: Table, options: TableOptions, spare: dict[str, Spare]) -> str | None:
    """The column named, or else a repeating id. Ids that do not lie within it go back from `spare` to the state."""
    ids = {column: name for name, why in spare.items() if why == Spare.REPEATING_ID and (column := table.find(name))}
    if options.unit:
        unit = table.find(options.unit)
        nested = [column for column in ids if unit and is_constant_within(table, unit, column)]
    elif ids:
        unit, nested = choose_unit(table, list(ids))
    else:
        return None
    for column, name in ids.items():
        if column != unit and column not in nested:
            del spare[name]
    return unit


def _with_context(table: Table, roles: Roles, options: TableOptions, spare: dict[str, Spare]) -> Roles:
    """Dates are context. What the state leaves over is in doubt, and so are dates that many rows lack."""
    context = [column for column in map(table.find, options.adjust) if column and column not in roles.state]
    if clash := set(context) & set(roles.single.values()) - {roles.single.get("step"), roles.single.get("episode")}:
        raise RledError(f"--adjust {min(clash)}: the column plays another part, and is not known before the decision")
    reasons = {table.find(name): reason for name, reason in spare.items()}
    taken = {*roles.state, *roles.next_state, *context, table.find(options.unit or "")}
    in_doubt: list[str] = []
    for column in _free_columns(table, roles, options):
        reason = reasons.get(column)
        if column in taken or reason not in (None, Spare.DATES):
            continue
        is_dated = reason == Spare.DATES and is_missing(table.values(column)).mean() <= _MOST_GAPS_IN_DATES
        (context if is_dated else in_doubt).append(column)
    return replace(roles, context=tuple(context), in_doubt=tuple(in_doubt))


def _notes_on(spare: dict[str, Spare], roles: Roles, table: Table) -> list[str]:
    notes = []
    for name, reason in spare.items():
        column = table.find(name)
        if column in roles.state:
            continue
        note = f"{name!r} {reason.value}, so it is left out of the state"
        if column in roles.context:
            note += "; estimates and learning adjust for it"
        if column and column == roles.unit:
            note += (
                ", and rows that share it count as dependent; if the policy should read it, name it in "
                "--categorical, and if its rows follow one another, in --episode"
            )
        notes.append(note)
    return notes


def _lacks_order(table: Table, roles: Roles) -> bool:
    """Whether rows follow one another, and only the file's order says how."""
    if "step" in roles.single or any(twin_of(table, column) for column in table.columns):
        return False
    return repeats(table.labels(roles.single["episode"])) if "episode" in roles.single else roles.has_ends


def _shared_state(tables: Sequence[Table], singles: Sequence[Roles], options: TableOptions) -> tuple[str, ...]:
    own = [_own_state(table, roles, options) for table, roles in zip(tables, singles, strict=True)]
    # A table with next_ twins has said which columns are the state. The other may share its spare columns.
    leader = max(range(len(tables)), key=lambda i: (any(twin_of(tables[i], name) for name in own[i]), i))
    for i, table in enumerate(tables):
        extra = [name for name in own[i] if not tables[leader].find(name)]
        lacking = [name for name in own[leader] if not table.find(name)]
        if extra or lacking:
            sides = [(table, extra), (tables[leader], lacking)]
            only = " and ".join(f"only {side.source} has {listed(names)}" for side, names in sides if names)
            raise RledError(f"the tables' state columns differ: {only}; choose them with --state or --ignore")
    return tuple(own[leader])


def _with_state(table: Table, roles: Roles, names: Sequence[str], options: TableOptions) -> Roles:
    state = tuple(require(table, name, "for --stage" if options.stages else "for the state") for name in names)
    if len(set(state)) < len(state):
        raise RledError("--state names a column twice")
    stage_actions = tuple(require(table, action, "for --stage") for _, action in options.stages)
    for role in ("action", "reward"):
        if roles.single.get(role) in set(state) - set(stage_actions):
            raise RledError(f"the {role} column {quoted(roles.single[role])} cannot be part of the state")
    if stage_actions:
        single = {role: column for role, column in roles.single.items() if role not in SEQUENCE_ROLES}
        return replace(roles, single=single, state=state, stage_actions=stage_actions)
    found = [table.find(name) for name in options.next_state] or [twin_of(table, column) for column in state]
    ignored = set(map(table.find, options.ignore))
    twins = [None if twin in ignored else twin for twin in found]
    if any(twins) and not all(twins):
        lone = twins.index(None)
        wanted = options.next_state[lone] if options.next_state else f"next_{state[lone]}"
        raise RledError(
            f"{table.source} gives the next value of some state columns, but has no {quoted(wanted)}; "
            "name them all with --next-state, or drop them all with --ignore"
        )
    return replace(roles, state=state, next_state=tuple(filter(None, twins)))
