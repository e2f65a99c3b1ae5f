"""What was read from the user's tables."""

from dataclasses import dataclass, replace
from functools import cached_property

from rled.data.context import Context, side_by_side
from rled.data.findings import Finding
from rled.data.records import Demonstrations, Transitions, joined
from rled.data.schema import Schema
from rled.io.account import Account
from rled.io.costs import columns_among
from rled.io.rows.reader import RowReader


@dataclass(frozen=True, eq=False)
class Experience:
    """`log` holds the log's own transitions, and `demonstrated` those of demonstrations that carry rewards.

    `leaks` name the columns that may be known only after the decision. `source` holds the log's table.
    """

    schema: Schema
    demonstrations: Demonstrations
    log: Transitions
    demonstrated: Transitions
    has_rewards: bool
    account: Account
    findings: list[Finding]
    leaks: list[Finding]
    source: RowReader

    @cached_property
    def transitions(self) -> Transitions:
        return joined(self.log, self.demonstrated)

    def drop_state_cells(self) -> None:
        """The records hold the state's numbers too, and a long table should not be held twice. Charges need some."""
        table, roles = self.source.table, self.source.roles
        needed = {*map(table.find, columns_among(self.source.spec.charges)), *roles.single.values(), *roles.actions}
        table.drop({name for name in (*roles.state, *roles.next_state) if not table[name].is_text} - needed)

    def with_leaks_in_doubt(self) -> "Experience":
        """The suspected columns leave the state, so that no learner reads them and estimates only check with them."""
        suspects = {leak.subject for leak in self.leaks} - {each.column for each in self.schema.references.values()}
        if suspects.isdisjoint(self.schema.names):
            return self
        kept = [i for i, name in enumerate(self.schema.names) if name not in suspects]
        moved = [i for i, name in enumerate(self.schema.names) if name in suspects]

        def narrowed(rows: Transitions) -> Transitions:
            states = Context(self.schema.columns, rows.states, rows.next_states)
            return replace(
                rows,
                states=rows.states[:, kept],
                next_states=rows.next_states[:, kept],
                in_doubt=side_by_side(rows.in_doubt, states.only(moved)),
            )

        return replace(
            self,
            schema=replace(self.schema, columns=tuple(self.schema.columns[i] for i in kept)),
            demonstrations=replace(self.demonstrations, states=self.demonstrations.states[:, kept]),
            log=narrowed(self.log),
            demonstrated=replace(narrowed(self.demonstrated), in_doubt=None),
        )
