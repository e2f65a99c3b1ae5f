"""Which column of a table plays which part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rled.errors import RledError, nearest
from rled.io.options import USUAL_NAMES, TableOptions, flag
from rled.io.spare import DATES, repeats, why_spare
from rled.io.table import Table, listed, loose, quoted

SEQUENCE_ROLES = ("step", "terminated", "truncated", "action_probability", "allowed_actions", "next_allowed_actions")
"""The roles that belong to a single decision, and so have no meaning in a row of several stages."""


@dataclass(frozen=True)
class Roles:
    """`single` maps each of the roles that one column plays, such as "reward", to that column if it is there."""

    single: dict[str, str]
    state: tuple[str, ...]
    next_state: tuple[str, ...]
    expert_value: str | None = None
    stage_actions: tuple[str, ...] = ()

    @property
    def actions(self) -> tuple[str, ...]:
        return self.stage_actions or (self.single["action"],)

    @property
    def has_ends(self) -> bool:
        return "terminated" in self.single or "truncated" in self.single

    def by_column(self) -> dict[str, str]:
        roles = {column: role.replace("_", " ") for role, column in self.single.items()}
        roles |= dict.fromkeys(self.next_state, "next state") | dict.fromkeys(self.state, "state")
        return roles | dict.fromkeys(self.actions, "action")


def assign_roles(
    tables: Sequence[Table], options: TableOptions, needed: Sequence[str], only_those: bool, notes: list[str]
) -> list[Roles]:
    """The roles in each table. All get the same state columns: those named or suggested, and the `needed`."""
    _check_named_columns(tables, options)
    singles = [_single_roles(table, options) for table in tables]
    names = options.state
    if not (names or only_those):
        spare = _spare_columns(tables, singles, options)
        notes += [f"{name!r} {reason}, so it is left out of the state" for name, reason in spare.items()]
        names = _shared_state(tables, singles, replace(options, ignore=(*options.ignore, *spare)))
    if not options.stages:
        names += tuple(name for name in needed if loose(name) not in map(loose, names))
    return [_with_state(table, single, names, options) for table, single in zip(tables, singles, strict=True)]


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
    named += [(role, name) for role in ("next_state", "categorical", "ignore") for name in getattr(options, role)]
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

    taken = {*single.values(), *map(table.find, options.ignore + options.next_state)}
    states = set(map(table.find, options.state))
    for role in USUAL_NAMES:
        column = find_role(table, role, None)
        # A step may well be part of the state, too.
        if role not in single and column and column not in taken and (role == "step" or column not in states):
            single[role] = column
    if "action" not in single:
        require(table, options.action or "action", "for the action (name it with --action)")
        raise RledError(f"{table.source}: the action column cannot be ignored or play another part")
    if "allowed_actions" in single and (twin := _twin(table, single["allowed_actions"])):
        single["next_allowed_actions"] = twin
    return Roles(single, (), (), expert_value)


def _twin(table: Table, column: str) -> str | None:
    return table.find(f"next_{column}") or table.find(f"{column}_next")


def _own_state(table: Table, roles: Roles, options: TableOptions) -> list[str]:
    # Spare columns such as `done` beside `terminated`, or `next_action`, would leak the future into the state.
    reserved = {table.find(name) for names in USUAL_NAMES.values() for name in names} | set(roles.single.values())
    ignored = set(map(table.find, options.ignore))
    free = [column for column in table.columns if column not in reserved and column not in ignored]
    twins = {_twin(table, column) for column in table.columns}
    paired = [column for column in free if _twin(table, column)]
    if paired and (step := roles.single.get("step")) and _twin(table, step):
        paired.append(step)
    return paired or [column for column in free if column not in twins]


def _spare_columns(tables: Sequence[Table], singles: Sequence[Roles], options: TableOptions) -> dict[str, str]:
    """The columns that would join the state by default and should not, with the reasons."""
    spare = {}
    own = [_own_state(table, roles, options) for table, roles in zip(tables, singles, strict=True)]
    kept = {loose(name) for name in options.categorical}
    for name in {loose(name): name for names in own for name in names if loose(name) not in kept}.values():
        holders = [(table, column) for table in tables if (column := table.find(name))]
        reason = why_spare(name, [table.values(column) for table, column in holders])
        if reason == DATES and options.horizon != 1 and any(map(_lacks_order, tables, singles)):
            continue  # it may well be the step, so the user has to say
        if reason == DATES or (reason and not any(_twin(*holder) for holder in holders)):
            spare[name] = reason
    return spare


def _lacks_order(table: Table, roles: Roles) -> bool:
    """Whether rows follow one another, and only the file's order says how."""
    if "step" in roles.single or any(_twin(table, column) for column in table.columns):
        return False
    return repeats(table.labels(roles.single["episode"])) if "episode" in roles.single else roles.has_ends


def _shared_state(tables: Sequence[Table], singles: Sequence[Roles], options: TableOptions) -> tuple[str, ...]:
    own = [_own_state(table, roles, options) for table, roles in zip(tables, singles, strict=True)]
    # A table with next_ twins has said which columns are the state. The other may share its spare columns.
    leader = max(range(len(tables)), key=lambda i: (any(_twin(tables[i], name) for name in own[i]), i))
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
    found = [table.find(name) for name in options.next_state] or [_twin(table, column) for column in state]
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
