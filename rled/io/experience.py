"""What was read from the user's tables."""

from dataclasses import dataclass
from functools import cached_property

from rled.data.findings import Finding
from rled.data.records import Demonstrations, Transitions, joined
from rled.data.schema import Schema
from rled.io.account import Account
from rled.io.costs import columns_among
from rled.io.proposals.draft import Draft
from rled.io.rows.reader import RowReader
from rled.io.spec import Spec


@dataclass(frozen=True, eq=False)
class Experience:
    """`log` holds the log's own transitions, and `demonstrated` those of demonstrations that carry rewards.

    `source` holds the log's table, and `sources` names the columns there from which each of the state's and the
    context's was made. `draft` holds the Spec that was followed, and the questions that reading raised.
    """

    schema: Schema
    demonstrations: Demonstrations
    log: Transitions
    demonstrated: Transitions
    has_rewards: bool
    account: Account
    findings: list[Finding]
    source: RowReader
    sources: dict[str, tuple[str, ...]]
    draft: Draft

    @property
    def spec(self) -> Spec:
        return self.draft.spec

    @property
    def open_columns(self) -> list[str]:
        """Those of the state and the context that were made from a column for which nobody has vouched."""
        return [name for name, sources in self.sources.items() if set(sources) & set(self.source.roles.open)]

    @cached_property
    def transitions(self) -> Transitions:
        return joined(self.log, self.demonstrated)

    def drop_state_cells(self) -> None:
        """The records hold the state's numbers too, and a long table should not be held twice. Charges need some."""
        table, roles = self.source.table, self.source.roles
        needed = {*map(table.find, columns_among(self.source.spec.charges)), *roles.single.values(), *roles.actions}
        table.drop({name for name in (*roles.state, *roles.next_state) if not table[name].is_text} - needed)
