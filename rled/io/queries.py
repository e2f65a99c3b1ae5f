"""A table of states for a policy to act on."""

from dataclasses import dataclass, field

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.schema import UNSEEN, Schema
from rled.errors import RledError
from rled.io.allowed import may_list_two_labels, read_allowed, shows_two_flags
from rled.io.cells.labels import Vocabulary
from rled.io.cells.numbers import NumberReader
from rled.io.faults import Faults, LeftOut, not_used
from rled.io.roles.roles import find_role, require
from rled.io.rows.episodes import arrange
from rled.io.rows.stages import at_stages
from rled.io.spec import COUNTED_COLUMN, Spec
from rled.io.states import StateColumn, add_state_faults, read_states
from rled.io.table import Table
from rled.io.text import listed, quoted


@dataclass
class Remarks:
    """On the rows that were `left_out`, by reason, on `unseen` categories, by column, and `others`. Parts' add up."""

    left_out: dict[str, tuple[int, str]] = field(default_factory=dict)
    unseen: dict[str, tuple[int, str]] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)

    def add(self, later: "Remarks") -> None:
        for own, more in (self.left_out, later.left_out), (self.unseen, later.unseen):
            for key, (count, examples) in more.items():
                before, examples = own.get(key, (0, examples))
                own[key] = before + count, examples
        self.others += [text for text in later.others if text not in self.others]

    def lines(self) -> list[str]:
        return [not_used(reason, *found) for reason, found in self.left_out.items()]

    def warnings(self) -> list[str]:
        return self.others + [
            f"{name!r} holds categories that the policy has not seen ({examples}) "
            f"in {count:,} of the rows; each counts as none of the known categories"
            for name, (count, examples) in self.unseen.items()
        ]


@dataclass(frozen=True, eq=False)
class Queries:
    """The `states` and `allowed` actions of the rows that are `valid` (N,), and how many columns each one knows."""

    states: Floats
    allowed: Bools | None
    valid: Bools
    remarks: Remarks
    table: Table
    n_known: Ints


class QueryReader:
    """Unless it `takes_missing`, a missing number is a fault."""

    def __init__(self, schema: Schema, exact_labels: bool, takes_missing: bool = True) -> None:
        self._schema, self._takes_missing = schema, takes_missing
        self._columns = [StateColumn.known(column, exact_labels) for column in schema.columns]
        self._actions = Vocabulary(schema.actions, exact_labels)
        self._stages = schema.horizon.stages if schema.horizon else ()

    def names_by(self, stage: int | None) -> list[str]:
        """The columns that a table must hold, at a `stage` counted from 1 or else in general."""
        if stage is None:
            return self._schema.names
        if not self._stages:
            raise RledError("--stage is for a policy that was fitted on wide rows with --stage, and this one was not")
        if isinstance(stage, bool) or stage not in range(1, len(self._stages) + 1):
            raise RledError(f"--stage must be a number from 1 to {len(self._stages)}, not {stage!r}")
        return self._schema.names[: self._stages[int(stage) - 1].n_known]

    def read(self, table: Table, spec: Spec, stage: int | None = None) -> Queries:
        wanted = self.names_by(stage)
        if len(spec.state or wanted) != len(wanted):
            raise RledError(f"--state must name {len(wanted)} columns, in the order of the policy's")
        warnings: list[str] = []
        faults, allowed = Faults(table), None
        names, states = list(spec.state or wanted), np.full((len(table), len(self._columns)), np.nan)
        if stage is not None:
            states[:, -1] = stage
        elif self._schema.step_column == len(names) - 1 and not table.find(names[-1]):
            states[:, -1] = self._count_decisions(table, names.pop(), spec, faults, warnings)
        names = [require(table, name, "that the policy needs") for name in names]
        states[:, : len(names)] = read_states(
            table, names, self._columns[: len(names)], NumberReader(table, spec.decimal)
        )
        add_state_faults(faults, table, names, states[:, : len(names)], np.ones(len(table), dtype=bool))
        for name, values in zip(names, states.T, strict=False) if not self._takes_missing else ():
            faults.add(np.isnan(values), name, "is missing, and only a policy of a later release can fill it in")
        for reference in self._schema.references.values():
            name = names[self._schema.names.index(reference.column)]
            complaint = "is not above 0" if reference.usual is None else "is new"
            lacks = np.isnan(self._schema.scales(reference, states))
            faults.add(lacks, name, f"{complaint}, and the policy's amount goes by it")
        needed = np.full(len(table), len(names))
        if (horizon := self._schema.horizon) and (position := self._schema.step_column) is not None:
            decisions = horizon.decision_at(states[:, position])
            if position < len(names):
                first, last = horizon.step_of(np.array([0, horizon.length - 1]))
                faults.add(decisions < 0, names[position], f"is none of the policy's steps, from {first:g} to {last:g}")
            if self._stages:
                states, allowed = at_stages(self._schema, states, decisions.clip(0))
                needed = np.array([each.n_known for each in self._stages])[decisions]
        if column := find_role(table, "allowed_actions", spec.allowed_actions):
            offered, foreign = read_allowed(table[column], self._actions, _has_flags(table, column, spec))
            allowed = offered if allowed is None else allowed & offered
            faults.add(allowed.sum(axis=1) == 0, column, "allows no action that the policy knows")
            if foreign:
                warnings.append(f"the policy does not know the allowed actions {listed(foreign)}, and never takes them")
        left_out = LeftOut(table)
        valid = ~faults.settle(spec.drop_invalid, left_out)
        remarks = Remarks(left_out.tally(), others=warnings)
        for position, (name, known, codes) in enumerate(zip(names, self._columns, states.T, strict=False)):
            is_unseen = (codes == UNSEEN) & valid & (known.vocabulary is not None) & (position < needed)
            if is_unseen.any():
                remarks.unseen[name] = int(is_unseen.sum()), listed(table[name][is_unseen].coded[0])
        return Queries(states[valid], None if allowed is None else allowed[valid], valid, remarks, table, needed[valid])

    def _count_decisions(self, table: Table, name: str, spec: Spec, faults: Faults, warnings: list[str]) -> Floats:
        """The steps of a table that lacks their column, which it may do if it holds whole episodes."""
        horizon = self._schema.horizon
        assert horizon is not None
        if horizon.stages:
            raise RledError(f"the policy has {horizon.length} stages; say which one to decide, as in --stage 1")
        single = {
            role: column for role in ("episode", "step") if (column := find_role(table, role, getattr(spec, role)))
        }
        if horizon.column != COUNTED_COLUMN or "episode" not in single or not table[single["episode"]].repeats:
            first, last = horizon.step_of(np.array([0, horizon.length - 1]))
            require(
                table, name, f"that the policy needs, to say which decision each row is, from {first:g} to {last:g}"
            )
        timeline = arrange(table, single, spec, NumberReader(table, spec.decimal), faults)
        decisions, rows = np.zeros(len(table), dtype=int), np.arange(len(timeline.order))
        decisions[timeline.order] = rows - np.maximum.accumulate(rows * timeline.starts)
        faults.add(
            decisions >= horizon.length, single["episode"], f"has more than the policy's {horizon.length} decisions"
        )
        warnings.append(f"there is no column {name!r}, so each episode's first row counts as its first decision")
        return horizon.step_of(decisions)


def _has_flags(table: Table, column: str, spec: Spec) -> bool:
    """One row must not change what another means, so a 1|1 cannot settle a 0|1."""
    if not spec.allowed_flags and shows_two_flags(table[column]) and may_list_two_labels(table[column]):
        raise RledError(
            f"{table.source}, column {quoted(column)} holds flags, such as 1|1, beside what may be a list of the "
            "actions 0 and 1. If all are flags, give --allowed-flags, or write true|false"
        )
    return spec.allowed_flags
