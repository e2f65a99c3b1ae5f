"""Giving each column its role, from the flags, its name and its cells."""

from collections.abc import Sequence
from dataclasses import replace

from rled.errors import RledError
from rled.io.notes import Note
from rled.io.roles.beside_state import notes_on, spare_columns, with_context
from rled.io.roles.guesses import check_twins, fits
from rled.io.roles.roles import SEQUENCE_ROLES, Roles, action_columns, free_columns, require, twin_of
from rled.io.spec import USUAL_NAMES, Spec, flag
from rled.io.table import Table
from rled.io.text import listed, loose, quoted


def assign_roles(
    tables: Sequence[Table], spec: Spec, needed: Sequence[str], only_those: bool, notes: list[Note]
) -> list[Roles]:
    """The roles in each table. All get the same state columns: those named or suggested, and the `needed`.

    If policies read `only_those`, the others are there to be adjusted for. The last table gives the context.
    """
    actions = action_columns(tables[-1], spec)
    spec = replace(spec, action=next(iter(actions), None))
    _check_named_columns(tables, spec)
    singles = [_with_further_actions(table, _single_roles(table, spec), actions[1:]) for table in tables]
    if clash := set(map(loose, spec.adjust)) & set(map(loose, spec.state + spec.ignore)):
        name = next(name for name in spec.adjust if loose(name) in clash)
        raise RledError(f"--adjust {name}: the column is also named in --state, --stage or --ignore; choose one")
    spare = spare_columns(tables, singles, spec, only_those)
    names = spec.state
    if not names:
        kept_out = (*spec.ignore, *spec.adjust, *spare, *filter(None, [spec.unit]))
        names = _shared_state(tables, singles, replace(spec, ignore=kept_out))
    if clash := set(map(loose, needed)) & set(map(loose, spec.outcome)):
        raise RledError(f"--outcome {min(clash)}: the policy reads that column, so it is known before the decision")
    if not spec.stages:
        names += tuple(name for name in needed if loose(name) not in map(loose, names))
    roles = [_with_state(table, single, names, spec) for table, single in zip(tables, singles, strict=True)]
    last = with_context(tables[-1], replace(roles[-1], unit=spec.unit and tables[-1].find(spec.unit)), spec, spare)
    if only_those and not spec.stages:
        read = set(map(tables[-1].find, needed))
        last = replace(last, unread=tuple(name for name in last.state if name not in read))
    notes += notes_on(spare, last, tables[-1])
    return [*roles[:-1], last]


def _check_named_columns(tables: Sequence[Table], spec: Spec) -> None:
    named = [(role, getattr(spec, role)) for role in USUAL_NAMES if getattr(spec, role)]
    named += [
        (role, name)
        for role in ("next_state", "categorical", "ignore", "adjust", "outcome")
        for name in getattr(spec, role)
    ]
    named += [("unit", spec.unit)] if spec.unit else []
    if spec.expert:
        named.append(("expert", spec.expert))
    for role, name in named:
        if not any(table.find(name) or (role == "expert" and table.find(name.partition("=")[0])) for table in tables):
            require(tables[-1], name, f"for {flag(role)}")


def _single_roles(table: Table, spec: Spec) -> Roles:
    single = {role: column for role in USUAL_NAMES if (name := getattr(spec, role)) and (column := table.find(name))}
    expert_value = None
    if spec.expert:
        name, _, value = (spec.expert, "", "") if table.find(spec.expert) else spec.expert.partition("=")
        if column := table.find(name):
            single["expert"], expert_value = column, value.strip() or None
    for role, column in single.items():
        if other := next((other for other in single if other != role and single[other] == column), None):
            raise RledError(f"{flag(role)} and {flag(other)} name the same column, {quoted(column)}")

    taken = {*single.values(), *map(table.find, spec.ignore + spec.next_state + spec.adjust)}
    taken |= {table.find(name) for name in spec.outcome if loose(name) not in USUAL_NAMES["reward"] or spec.reward}
    states = set(map(table.find, spec.state))
    declined = []
    for role, names in USUAL_NAMES.items():
        for column in filter(None, map(table.find, names)):
            # A step may well be part of the state, too.
            if column in taken or (role != "step" and column in states):
                continue
            if fits(table, role, column, single, spec):
                single.setdefault(role, column)
            else:
                declined.append(column)
                table.notes.append(
                    Note(f"does not fit the role that its name suggests; if it has it, use {flag(role)}", column)
                )
    if "action" not in single:
        require(table, spec.action or "action", "for the action (name it with --action)")
        raise RledError(f"{table.source}: the action column cannot be ignored or play another part")
    if "allowed_actions" in single and (twin := twin_of(table, single["allowed_actions"])):
        single["next_allowed_actions"] = twin
    outcomes = tuple(filter(None, map(table.find, spec.outcome)))
    if clash := set(outcomes) & {single["action"], *states, *map(table.find, spec.adjust)}:
        raise RledError(f"--outcome {min(clash)}: the column is also named as known before the decision; choose one")
    return Roles(single, (), (), expert_value, declined=tuple(declined), outcomes=outcomes)


def _with_further_actions(table: Table, roles: Roles, names: Sequence[str]) -> Roles:
    columns = tuple(require(table, name, "for --action") for name in names)
    if len({*columns, *roles.single.values()}) < len(columns) + len(roles.single):
        raise RledError("--action names a column twice, or one that plays another part")
    return replace(roles, further_actions=columns)


def _own_state(table: Table, roles: Roles, spec: Spec) -> list[str]:
    free = free_columns(table, roles, spec)
    twins = {column: twin for column in free if (twin := _usable_twin(table, column, spec))}
    if not twins:
        return free
    check_twins(table, twins, [column for column in free if column not in twins], roles.single, spec)
    step = roles.single.get("step")
    return [*twins, step] if step and twin_of(table, step) else list(twins)


def _usable_twin(table: Table, column: str, spec: Spec) -> str | None:
    twin = twin_of(table, column)
    return None if twin in map(table.find, spec.ignore + spec.adjust + spec.state) else twin


def _shared_state(tables: Sequence[Table], singles: Sequence[Roles], spec: Spec) -> tuple[str, ...]:
    own = [_own_state(table, roles, spec) for table, roles in zip(tables, singles, strict=True)]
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
    twins = named + [_usable_twin(table, column, replace(spec, state=state)) for column in state[len(named) :]]
    if any(twins) and not all(twins):
        lone = twins.index(None)
        wanted = spec.next_state[lone] if lone < len(named) else f"next_{state[lone]}"
        raise RledError(
            f"{table.source} gives the next value of some state columns, but has no {quoted(wanted)}; "
            "name them all with --next-state, or drop them all with --ignore"
        )
    return replace(roles, state=state, next_state=tuple(filter(None, twins)))
