"""The record of a table's roles, and finding a column by its name."""

from dataclasses import dataclass

from rled.errors import RledError, nearest
from rled.io.spec import NO_COLUMN, PLACES, USUAL_NAMES, Spec, names_in
from rled.io.table import Table
from rled.io.text import listed, quoted

SEQUENCE_ROLES = ("step", "terminated", "truncated", "action_probability", "allowed_actions", "next_allowed_actions")
"""The roles that belong to a single decision, and so have no meaning in a row of several stages."""


@dataclass(frozen=True)
class Roles:
    """`single` maps each of the roles that one column plays, such as "reward", to that column if it is there.

    The state columns that are `unread` serve only the estimates, so a bad cell there is a mere gap. Of the `open`
    ones, in the state or the context, nobody has said whether they were known before the decision.
    """

    single: dict[str, str]
    state: tuple[str, ...]
    next_state: tuple[str, ...]
    expert_value: str | None = None
    stage_actions: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    open: tuple[str, ...] = ()
    unit: str | None = None
    outcomes: tuple[str, ...] = ()
    further_actions: tuple[str, ...] = ()

    @property
    def actions(self) -> tuple[str, ...]:
        return self.stage_actions or (self.single["action"], *self.further_actions)

    @property
    def has_ends(self) -> bool:
        return "terminated" in self.single or "truncated" in self.single

    @property
    def links_rows(self) -> bool:
        """Whether any column says which row follows which, or what followed a row."""
        return bool(self.next_state) or self.has_ends or "episode" in self.single or "step" in self.single

    def by_column(self) -> dict[str, str]:
        roles = dict.fromkeys(self.context, "context")
        roles |= dict.fromkeys(self.outcomes, "outcome")
        roles |= {self.unit: "unit"} if self.unit else {}
        roles |= {column: role.replace("_", " ") for role, column in self.single.items()}
        roles |= dict.fromkeys(self.next_state, "next state") | dict.fromkeys(self.state, "state")
        roles |= dict.fromkeys(self.unread, "context") | dict.fromkeys(self.actions, "action")
        return roles | {column: f"{roles[column]}, open" for column in self.open}


def find_role(table: Table, role: str, named: str | None) -> str | None:
    """A table that lacks the column named for `role` may still have it under a usual name."""
    if names_no_column(table, named):
        return None
    return next(filter(None, map(table.find, [*filter(None, [named]), *USUAL_NAMES[role]])), None)


def names_no_column(table: Table, named: str | None) -> bool:
    return named is not None and named.lower() == NO_COLUMN and not table.find(named)


def action_columns(table: Table, spec: Spec) -> tuple[str, ...]:
    """The names that --action gives. A column's own name may hold a comma."""
    return (spec.action,) if spec.action and table.find(spec.action) else names_in(spec.action or "")


def require(table: Table, name: str, purpose: str) -> str:
    if column := table.find(name):
        return column
    raise RledError(f"{table.source} has no column {quoted(name)} {purpose}; {_hint(name, list(table.columns))}")


def _hint(name: str, columns: list[str]) -> str:
    if not columns:
        return "it has no header"
    return f"the nearest is {quoted(nearest(name, columns))}, among {listed(columns, 12)}"


def twin_of(table: Table, column: str) -> str | None:
    return table.find(f"next_{column}") or table.find(f"{column}_next")


def usable_twin(table: Table, column: str, spec: Spec) -> str | None:
    """The column of its next values, unless the spec has another use for that."""
    twin = twin_of(table, column)
    return None if twin and any(spec.lists(key, twin) for key in PLACES if key != "next_state") else twin
