"""Each table's roles, as a complete Spec gives them. No cell is read here."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from rled.errors import RledError
from rled.io.roles.roles import (
    SEQUENCE_ROLES,
    Roles,
    action_columns,
    find_role,
    names_no_column,
    require,
    twin_of,
    usable_twin,
)
from rled.io.spec import NO_COLUMN, OF_EVENTS, PLACES, TYPES, USUAL_NAMES, Spec, flag, names_in
from rled.io.table import Table
from rled.io.text import loose, quoted

_MOST_ACTION_COLUMNS = 4


def check_names(tables: Sequence[Table], spec: Spec) -> None:
    """Each column that the spec names must be in some table, and have one place and one type."""
    named = [(key, name) for key in (*PLACES, *TYPES) for name in getattr(spec, key)]
    named += [("action", name) for name in action_columns(tables[-1], spec)]
    for key in [role for role in USUAL_NAMES if role != "action"] + ["unit", "expert", "time"]:
        name = getattr(spec, key)
        if not name or names_no_column(tables[-1], name) or any(table.find(name) for table in tables):
            continue
        parts = {"episode": names_in(name), "expert": name.split("=")[:1]}.get(key, [name])
        named += [(key, part) for part in parts]
    for key, name in named:
        may_be_of_events = spec.events and key in OF_EVENTS
        if not (may_be_of_events or any(table.find(name) for table in tables)):
            require(tables[-1], name, "for the state" if key == "state" else f"for {flag(key)}")
    for one, other in (*combinations(PLACES, 2), *combinations(TYPES, 2)):
        shared = set(map(loose, getattr(spec, one))) & set(map(loose, getattr(spec, other)))
        if shared and (one, other) not in (("next_state", "ignore"), ("outcome", "ignore")):  # neither is read
            name = next(name for name in getattr(spec, other) if loose(name) in shared)
            raise RledError(f"{flag(other)} {name}: the column is also named in {flag(one)}; choose one")


def single_roles(table: Table, spec: Spec, actions: Sequence[str]) -> Roles:
    """Those that one column plays. `actions` are the names of the action's columns."""
    named = {role: getattr(spec, role) for role in USUAL_NAMES} | {"action": next(iter(actions), None)}
    if spec.events:  # its events' times may well have the name of the decisions'
        named["event"] = None
    single = {role: column for role, name in named.items() if (column := find_role(table, role, name))}
    expert_value = None
    if spec.expert:
        name, _, value = (spec.expert, "", "") if table.find(spec.expert) else spec.expert.partition("=")
        if column := table.find(name):
            single["expert"], expert_value = column, value.strip() or None
    for (role, column), (other, its_column) in combinations(single.items(), 2):
        if column == its_column:
            raise RledError(f"{flag(role)} and {flag(other)} name the same column, {quoted(column)}")
    if "action" not in single:
        is_named = named["action"] not in (None, NO_COLUMN)
        require(table, str(named["action"]) if is_named else "action", "for the action (name it with --action)")
        raise RledError(f"{table.source}: the action column cannot be ignored or play another part")
    if "allowed_actions" in single and (twin := twin_of(table, single["allowed_actions"])):
        single["next_allowed_actions"] = twin
    if len(actions) > _MOST_ACTION_COLUMNS:
        raise RledError(
            f"--action names {len(actions)} columns, and the most is {_MOST_ACTION_COLUMNS}; join some into one"
        )
    further = tuple(require(table, name, "for --action") for name in actions[1:])
    if len({*further, *single.values()}) < len(further) + len(single):
        raise RledError("--action names a column twice, or one that plays another part")
    outcomes = tuple(filter(None, map(table.find, spec.outcome)))
    if single["action"] in outcomes:
        raise RledError(f"--outcome {single['action']}: the column holds the action")
    return Roles(single, (), (), expert_value, outcomes=outcomes, further_actions=further)


def assign_roles(tables: Sequence[Table], spec: Spec, read: Sequence[str] | None = None) -> list[Roles]:
    """All the tables get the same state, and the last one gives the context. Policies `read` only those, if given."""
    leader, settled = tables[-1], spec.settled()
    names = settled.state + settled.open_state
    if spec.open_state and not (spec.stages or spec.next_state):  # in the table's order, whoever has vouched for them
        places = {column: place for place, column in enumerate(leader.columns)}
        names = tuple(sorted(names, key=lambda name: places.get(leader.find(name) or "", 0)))
    actions = action_columns(leader, spec)
    *others, roles = (_with_state(table, single_roles(table, spec, actions), names, settled) for table in tables)

    context = [column for column in map(leader.find, settled.adjust + settled.open_context) if column]
    played = {
        column for role, column in roles.single.items() if role not in ("step", "episode", "expert", "weight", "count")
    }
    if clash := set(context) & played:
        raise RledError(f"--adjust {min(clash)}: the column plays another part, and is not known before the decision")
    unread: tuple[str, ...] = ()
    if read is not None and not spec.stages:
        are_read = set(map(leader.find, read))
        unread = tuple(name for name in roles.state if name not in are_read)
    roles = replace(
        roles,
        context=tuple(column for column in context if column not in roles.state),
        open=tuple(filter(None, map(leader.find, settled.open_state + settled.open_context))),
        unit=spec.unit and leader.find(spec.unit),
        unread=unread,
    )
    return [*others, roles]


def _with_state(table: Table, roles: Roles, names: Sequence[str], spec: Spec) -> Roles:
    state = tuple(require(table, name, "for --stage" if spec.stages else "for the state") for name in names)
    if len(set(state)) < len(state):
        raise RledError("--state names a column twice")
    stage_actions = tuple(require(table, action, "for --stage") for _, action in spec.stages)
    for role, column in [*(("action", each) for each in roles.actions), ("reward", roles.single.get("reward", ""))]:
        if column in set(state) - set(stage_actions):
            raise RledError(f"the {role} column {quoted(column)} cannot be part of the state")
    if stage_actions:
        single = {role: column for role, column in roles.single.items() if role not in SEQUENCE_ROLES}
        return replace(roles, single=single, state=state, stage_actions=stage_actions)
    ignored = set(map(table.find, spec.ignore))
    named = [None if twin in ignored else twin for twin in map(table.find, spec.next_state)]
    twins = named + [usable_twin(table, column, spec) for column in state[len(named) :]]
    if any(twins) and not all(twins):
        lone = twins.index(None)
        wanted = spec.next_state[lone] if lone < len(named) else f"next_{state[lone]}"
        raise RledError(
            f"{table.source} gives the next value of some state columns, but has no {quoted(wanted)}; "
            "name them all with --next-state, or drop them all with --ignore"
        )
    return replace(roles, state=state, next_state=tuple(filter(None, twins)))
