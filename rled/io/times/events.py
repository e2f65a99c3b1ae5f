"""A table of events, and the decision that each one follows."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.errors import RledError, count_of
from rled.io.cells.cells import Cells
from rled.io.cells.dates import holds_dates
from rled.io.cells.numbers import NumberReader
from rled.io.faults import Faults, LeftOut, not_used
from rled.io.roles.roles import find_role, require
from rled.io.rows.episodes import number_labels
from rled.io.sources.header import Wanted
from rled.io.sources.scanning import PART, open_or_scan
from rled.io.spec import Spec
from rled.io.table import Table
from rled.io.text import listed, quoted
from rled.io.times.moments import Moments, checked
from rled.io.totals import skip_totals

MAX_EVENTS = 50_000_000


@dataclass(frozen=True, eq=False)
class Events:
    """E events from a `source`, each with the `keys` of the log's column `key`, `times`, and `values` (E, M).

    The values are the `reward`, which is 1 if no column holds it, and then the further `outcomes` that the table has.
    `other_times` are its other columns of dates.
    """

    source: str
    key: str
    keys: Cells
    times: Moments
    values: Floats
    reward: str | None
    outcomes: tuple[str, ...]
    other_times: list[str]
    left_out: list[str]

    @classmethod
    def read(cls, spec: Spec, keys: list[str], time: str, outcomes: list[str]) -> "Events":
        """By the first of the log's `keys` that it has. A long file is read in parts, of which only this is kept."""
        names = tuple(filter(None, [*keys, time, spec.reward, spec.event]))
        own_spec = replace(spec, state=names, next_state=(), stages=(), numeric=(), ignore=(), event=None)
        opened = open_or_scan(spec.events_table, "events", Wanted(own_spec), PART)
        if isinstance(opened, Table):
            skip_totals(opened, opened.columns)
        elif opened.count_rows() > MAX_EVENTS:
            raise RledError(f"{opened.name} has more than the limit of {MAX_EVENTS:,} events; sum them by day")
        parts, lost = [], Counter[str]()
        for table in [opened] if isinstance(opened, Table) else opened.parts():
            parts.append(cls._of_part(table, spec, keys, time, outcomes, lost))
        first = parts[0]
        times = Moments.stacked([part.times for part in parts])
        if not len(times.values):
            raise RledError(f"{first.source} is empty: it has no events below its header")
        return replace(
            first,
            keys=Cells.stacked([part.keys for part in parts]),
            times=times,
            values=np.concatenate([part.values for part in parts]),
            left_out=[not_used(reason, count, "") for reason, count in lost.items()],
        )

    @classmethod
    def _of_part(
        cls, table: Table, spec: Spec, keys: list[str], time: str, outcomes: list[str], lost: Counter[str]
    ) -> "Events":
        table.skip_empty_rows()
        key = next((name for name in keys if table.find(name)), keys[0])
        own_key = require(table, key, "by which to find each event's decision")
        reward = require(table, spec.reward, "for --reward") if spec.reward else find_role(table, "reward", None)
        names = [require(table, name, "for --outcome, and nor has the log") for name in outcomes]
        faults, numbers, left_out = Faults(table), NumberReader(table, spec.decimal), LeftOut(table)
        own_time, *other_times = _time_columns(table, spec, time)
        times = checked(Moments.read(table, own_time, spec), table, spec, faults)
        columns = [np.ones(len(table)) if name is None else numbers.read(name) for name in (reward, *names)]
        for name, values in zip((reward, *names), columns, strict=True):
            faults.add(np.isnan(values), str(name), "is not a finite number", "If a blank means 0, write 0")
        kept = ~faults.settle(spec.drop_invalid, left_out)
        lost.update({reason: count for reason, (count, _) in left_out.tally().items()})
        values = np.column_stack(columns)[kept]
        return cls(
            table.source, key, table[own_key][kept], times[kept], values, reward, tuple(outcomes), other_times, []
        )

    def followed(self, table: Table, times: Floats, exact_labels: bool) -> tuple[Ints, Floats]:
        """For each event, the latest row of the log with its key that is no later than it, or -1.

        And for each of the rows, whose `times` (N,) may hold gaps, the time of its key's next one, or ∞.
        """
        import pandas as pd  # slow to import

        both = Table(self.source, {self.key: Cells.stacked([table[self.key], self.keys])}, np.zeros(0, dtype=int))
        own_keys, keys = np.split(number_labels(both, self.key, exact_labels), [len(table)])
        rows = np.flatnonzero(~np.isnan(times) & ~table[self.key].blanks)
        decisions = pd.DataFrame({"time": times[rows], "key": own_keys[rows], "row": rows})
        decisions = decisions.sort_values("time", kind="stable")
        order = np.argsort(self.times.values)
        events = pd.DataFrame({"time": self.times.values[order], "key": keys[order]}, copy=False)
        followed = np.empty(len(order), dtype=np.int64)
        followed[order] = pd.merge_asof(events, decisions, on="time", by="key")["row"].fillna(-1)
        next_times = np.full(len(table), np.inf)
        next_times[decisions["row"]] = decisions.groupby("key")["time"].shift(-1, fill_value=np.inf)
        return followed, next_times

    def account(self, follows: Bools, counts: Bools) -> str:
        """The number and the worth of each kind of event, by whether it `follows` a decision and `counts`."""
        kinds = {
            "count": counts,
            "come after their window": follows & ~counts,
            "follow no decision": ~follows & ~self.keys.blanks,
            f"have no {quoted(self.key)}": self.keys.blanks,
        }
        parts = []
        for kind, is_of_kind in kinds.items():
            worth = f" ({self.values[is_of_kind, 0].sum():,.10g} of {quoted(self.reward)})" if self.reward else ""
            parts += [f"{is_of_kind.sum():,} {kind}{worth}"] if is_of_kind.any() else []
        return f"{self.source} has {count_of(len(self.values), 'event')}, by {quoted(self.times.column)}: " + "; ".join(
            parts + self.left_out
        )


def _time_columns(table: Table, spec: Spec, time: str) -> list[str]:
    """First the one that --event names; or that with the name of the decisions' time; or the only one with dates."""
    if spec.event:
        return [require(table, spec.event, "for --event")]
    dated = [name for name in table.columns if holds_dates([table[name]])]
    if column := table.find(time):
        return list(dict.fromkeys([column, *dated]))
    if len(dated) != 1:
        raise RledError(
            f"{table.source} has no column {quoted(time)}; name the one with the events' times in --event, among "
            f"{listed(dated or table.columns, 12)}"
        )
    return dated
