"""Opening the table that a policy is to act on, whole or in parts."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from rled.errors import RledError
from rled.io.queries import Queries, QueryReader
from rled.io.roles.roles import require
from rled.io.sources.header import Wanted
from rled.io.sources.opening import Source, open_table
from rled.io.sources.scanning import Scan, open_or_scan
from rled.io.spec import Spec
from rled.io.table import Size, Table
from rled.io.totals import skip_totals
from rled.policies.coding import takes_missing
from rled.policies.file import About
from rled.serving.decider import Decider
from rled.serving.history import add_history, check_whole_episodes
from rled.serving.percentages import check_percentages

WHOLE = Size(500_000, 10_000_000)
_REMEMBERED = ("allowed_actions", "allowed_flags", "exact_labels", "episode", "step", "action")


@dataclass(frozen=True, eq=False)
class QueryTable:
    """Iterating gives its parts in order, as often as is needed."""

    about: About
    source: Table | Scan
    reader: QueryReader
    spec: Spec
    stage: int | None
    needs_offers: bool

    @classmethod
    def open(
        cls,
        about: About,
        takes_missing: bool,
        states: Source,
        columns: dict[str, Any],
        stage: int | None = None,
        carried: Sequence[str] = (),
    ) -> "QueryTable":
        """The columns that are `carried` keep their spelling. A policy that reads episodes needs the whole table."""
        remembered = {name: about.columns.get(name) for name in _REMEMBERED}
        spec = Spec.of(remembered | {name: value for name, value in columns.items() if value is not None})
        reader = QueryReader(about.schema, spec.exact_labels, takes_missing)
        names = reader.names_by(stage)
        places = about.places and replace(about.places, positions=about.places.positions[: len(names)])
        if places and len(spec.state) == places.width:
            spec = replace(spec, state=tuple(places.pick(spec.state)))
        names = list(spec.state) or names
        labels = (*carried, *(column.name for column in about.schema.columns if column.categories))
        wanted = Wanted(replace(spec, categorical=labels), names, places)
        source: Table | Scan
        if about.history:
            source = without_totals(open_table(states, "the states", wanted))
            check_whole_episodes(source, about.history, spec, about.schema)
            add_history(source, about.history, spec, names)
        else:
            source = open_or_scan(states, "the states", wanted, WHOLE)
            source = without_totals(source) if isinstance(source, Table) else source
        if isinstance(source, Scan) and stage is None and about.schema.step_column is not None:
            with closing(source.parts()) as parts:
                source = source if next(parts).find(names[-1]) else open_table(states, "the states", wanted)
        return cls(about, source, reader, spec, stage, columns.get("allowed_actions") is not None)

    @property
    def is_whole(self) -> bool:
        return isinstance(self.source, Table)

    def __iter__(self) -> Iterator[Queries]:
        renamed = dict(zip(self.about.schema.names, self.spec.state, strict=False))
        for table in [self.source] if isinstance(self.source, Table) else self.source.parts():
            if self.needs_offers:
                require(table, str(self.spec.allowed_actions), "for --allowed-actions")
            check_percentages(self.about, table, self.spec.decimal, renamed)
            yield self.reader.read(table, self.spec, self.stage)


def without_totals(table: Table) -> Table:
    """Only text and spreadsheets, which are parsed whole, have a row of sums. A frame keeps all its rows."""
    skip_totals(table, table.parsed_columns)
    return table


def open_queries(
    decider: Decider, states: Source, columns: dict[str, Any], stage: int | None, carried: Sequence[str] = ()
) -> QueryTable:
    if any(columns.get(key) is not None for key in ("request", "items")):
        raise RledError("--request and --items are for a policy that was fitted with them, and this one was not")
    return QueryTable.open(decider.about, takes_missing(decider.policy), states, columns, stage, carried)
