"""A table of states for a policy to act on."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Bools, Floats
from rled.data.schema import UNSEEN, Schema
from rled.errors import RledError
from rled.io.actions import read_allowed
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NumberReader
from rled.io.faults import Faults, LeftOut
from rled.io.options import TableOptions
from rled.io.roles import find_role, require
from rled.io.states import StateColumn, add_state_faults, read_states
from rled.io.table import Table, factorise, listed


@dataclass(frozen=True, eq=False)
class Queries:
    """The `states` and `allowed` actions of the rows that are `valid` (N,)."""

    states: Floats
    allowed: Bools | None
    valid: Bools
    warnings: list[str]
    left_out: list[str]


class QueryReader:
    def __init__(self, schema: Schema, exact_labels: bool) -> None:
        self._columns = [StateColumn.known(column, exact_labels) for column in schema.columns]
        self._actions = Vocabulary(schema.actions, exact_labels)

    def read(self, table: Table, options: TableOptions) -> Queries:
        names = options.state or [column.name for column in self._columns]
        if len(names) != len(self._columns):
            raise RledError(f"--state must name {len(self._columns)} columns, in the order of the policy's")
        names = [require(table, name, "that the policy needs") for name in names]
        faults, warnings, allowed = Faults(table), [], None
        states = read_states(table, names, self._columns, NumberReader(table, options.decimal))
        add_state_faults(faults, names, states, np.ones(len(table), dtype=bool))
        if column := find_role(table, "allowed_actions", options.allowed_actions):
            allowed, foreign = read_allowed(table.columns[column], self._actions)
            faults.add(allowed.sum(axis=1) == 0, column, "allows no action that the policy knows")
            if foreign:
                warnings.append(f"the policy does not know the allowed actions {listed(foreign)}, and never takes them")
        left_out = LeftOut(table)
        valid = ~faults.settle(options.drop_invalid, left_out)

        for name, known, codes in zip(names, self._columns, states.T, strict=True):
            is_unseen = (codes == UNSEEN) & valid & (known.vocabulary is not None)
            if is_unseen.any():
                unseen = listed(factorise(table.columns[name][is_unseen])[0])
                warnings.append(
                    f"{name!r} holds categories that the policy has not seen ({unseen}) "
                    f"in {is_unseen.sum():,} of the rows; each counts as none of the known categories"
                )
        return Queries(states[valid], None if allowed is None else allowed[valid], valid, warnings, left_out.lines())
