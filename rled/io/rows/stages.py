"""Wide rows, one for each person, with a column for each stage's action.

Such a row is first read as one decision whose state holds all the stages' columns and actions, and then unfolded.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Decisions, Demonstrations, Transitions
from rled.data.schema import UNSEEN, Column, Horizon, Schema, Stage
from rled.errors import RledError
from rled.io.cells.cells import MISSING_LABELS
from rled.io.notes import Note
from rled.io.roles.roles import SEQUENCE_ROLES
from rled.io.rows.reader import RowReader, Rows
from rled.io.spec import NO_COLUMN, Spec, flag
from rled.io.states import gives_no_state
from rled.io.text import loose, quoted

STAGE_COLUMN = "stage"
_FEWEST_SKIPS = 10  # fewer are more likely slips


def as_one_decision(spec: Spec) -> Spec:
    """The spec under which a wide row reads as one decision. What only --state names is known throughout."""
    if not spec.stages:
        return spec
    for name in ("action", "next_state", *SEQUENCE_ROLES):
        if getattr(spec, name, None) not in (None, (), NO_COLUMN):
            raise RledError(f"{flag(name)} has no meaning beside --stage, where a row holds a whole episode")
    if spec.horizon not in (None, len(spec.stages)):
        raise RledError(f"--horizon {spec.horizon} does not match the {len(spec.stages)} stages; leave it out")
    staged = {loose(name) for columns, action in spec.stages for name in (*columns, action)}
    names = {loose(name): name for name in spec.state if loose(name) not in staged}
    for columns, action in spec.stages:
        names |= {loose(name): name for name in columns}
        if loose(action) in names:
            raise RledError(f"--stage: {quoted(action)} is an action, so it cannot be known before or taken twice")
        names[loose(action)] = action
    return replace(spec, state=tuple(names.values()), action=spec.stages[0][1], horizon=1)


def check_stages(reader: RowReader) -> None:
    """A row may lack a later stage's action if it holds nothing from there on, or if many skip that stage."""
    table, state, actions = reader.table, reader.roles.state, reader.roles.stage_actions
    for earlier, action in pairwise(actions):
        is_skipped = table[action].missing(MISSING_LABELS)
        is_lacking = is_skipped & ~gives_no_state(table, state[state.index(earlier) + 1 :])
        if is_lacking.sum() < _FEWEST_SKIPS:
            reader.faults.add(is_lacking, action, "is no action", "If nothing was done, write a label such as none")
        if is_skipped.any():
            message = (
                f"{is_skipped.sum():,} rows have no action, and are taken to have had no decision at that stage; if "
                "doing nothing was a choice, write a label such as none"
            )
            table.notes.append(Note(message, action))


def staged_schema(schema: Schema, positions: Sequence[int], parts: Sequence[Rows]) -> Schema:
    """The stage takes the place of the last action. `positions` are those of the actions among the columns."""
    states = np.concatenate([records.states for part in parts for records in (part.demonstrations, part.transitions)])
    stages = []
    for position in positions:
        taken = np.unique(states[:, position])
        if not (taken >= 0).any():
            raise RledError(f"--stage: the column {quoted(schema.names[position])} holds no action")
        stages.append(Stage(position, tuple(taken[taken >= 0].astype(int).tolist())))
    name = STAGE_COLUMN + "_number" * (STAGE_COLUMN in map(loose, schema.names[:-1]))
    horizon = Horizon(len(stages), name, stages=tuple(stages))
    return replace(schema, columns=(*schema.columns[:-1], Column(name)), horizon=horizon)


def at_stages(schema: Schema, states: Floats, stages: Ints) -> tuple[Floats, Bools]:
    """Each row as it looks at its stage, counted from 0, with what comes later missing; and the actions on offer."""
    assert schema.horizon is not None
    n_known = np.array([stage.n_known for stage in schema.horizon.stages])
    offers = np.array([np.isin(np.arange(schema.n_actions), stage.actions) for stage in schema.horizon.stages])
    unknown = [np.nan if column.categories is None else UNSEEN for column in schema.columns]
    seen = np.where(np.arange(len(unknown)) < n_known[stages, None], states, unknown)
    seen[:, -1] = schema.horizon.step_of(stages)
    return seen, offers[stages]


def unfolded(part: Rows, schema: Schema) -> Rows:
    """A row for each stage. The last one pays the outcome, and ends the episode."""
    wide = part.transitions
    rows, stages, decisions = _unfold(wide, schema)
    is_last = np.diff(rows, append=-1) != 0
    next_states, next_allowed = at_stages(schema, wide.states[rows], np.where(is_last, stages, np.roll(stages, -1)))
    transitions = Transitions(
        **decisions,
        rewards=np.where(is_last, wide.rewards[rows], 0),
        next_states=next_states,
        next_allowed=next_allowed,
        terminated=is_last,
        recorded=None if wide.recorded is None else wide.recorded[rows] | ~is_last,
        outcomes=None if wide.outcomes is None else np.where(is_last[:, None], wide.outcomes[rows], 0),
        context=None if wide.context is None else wide.context[rows],
    )
    demonstrations = Demonstrations(**_unfold(part.demonstrations, schema)[2])
    return replace(part, demonstrations=demonstrations, transitions=transitions)


def _unfold(wide: Decisions, schema: Schema) -> tuple[Ints, Ints, dict[str, Any]]:
    """For each decision its wide row and its stage, and the fields of all the decisions."""
    assert schema.horizon is not None and wide.episodes is not None
    actions = wide.states[:, [stage.n_known for stage in schema.horizon.stages]]
    rows, stages = np.nonzero(actions >= 0)
    states, allowed = at_stages(schema, wide.states[rows], stages)
    weights = None if wide.weights is None else wide.weights[rows]
    fields: dict[str, Any] = {
        "states": states,
        "actions": actions[rows, stages],
        "allowed": allowed,
        "weights": weights,
    }
    fields["units"] = None if wide.units is None else wide.units[rows]
    return (
        rows,
        stages,
        fields
        | {
            "episodes": wide.episodes[rows],
            "steps": np.arange(len(rows)) - np.searchsorted(rows, rows),
            "table_rows": np.asarray(wide.table_rows)[rows],
        },
    )
