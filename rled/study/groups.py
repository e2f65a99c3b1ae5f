"""What the groupings of a log mean for its units, its folds, its covariates and its variances."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from rled.arrays import Ints
from rled.data.findings import Finding, Severity
from rled.data.folds import renumbered
from rled.data.records import Transitions
from rled.data.schema import MAX_INDICATORS, Schema
from rled.study.groupings import Grouping, groupings_in


@dataclass(frozen=True, eq=False)
class Groups:
    """All the `groupings` of a log, the finest first. Folds keep the groups of the `unit` among them whole."""

    groupings: Sequence[Grouping] = ()
    unit: Grouping | None = None

    @classmethod
    def of(cls, schema: Schema, log: Transitions, gamma: float) -> "Groups":
        """The log's own units, which the user has named, overrule all others. Those may still confound."""
        groupings = list(groupings_in(schema, log, gamma))
        if log.units is not None:
            return cls(groupings, groupings[0])
        assigned = [each for each in groupings if each.is_assigned]
        # Models can learn a large group's own level, so those may be split. Small ones they could only memorise.
        fewest = max(MAX_INDICATORS, len(log) ** 0.5)
        small = [each for each in groupings if each.is_cluster and each.count > fewest]
        return cls(groupings, assigned[-1] if assigned else small[-1] if small else None)

    def take(self, rows: Ints) -> "Groups":
        taken = {each: replace(each, numbers=renumbered(each.numbers[rows])) for each in self.groupings}
        return Groups(list(taken.values()), self.unit and taken[self.unit])

    def joined(self, other: "Groups") -> "Groups":
        """With the groupings that another outcome of the same rows shows."""
        known = [each.column for each in self.groupings]
        groupings = [*self.groupings, *(each for each in other.groupings if each.column not in known)]
        return Groups(sorted(groupings, key=lambda each: -each.count), self.unit)

    def without_confounding(self, columns: Collection[str]) -> "Groups":
        """Rows are no longer compared within the groups of these columns. They stay as dependent as they were."""
        changed = {
            each: replace(each, confounds=False) if set(each.made_from) & set(columns) else each
            for each in self.groupings
        }
        return Groups(list(changed.values()), self.unit and changed[self.unit])

    @property
    def are_given(self) -> bool:
        return self.unit is not None and self.unit.column is None

    @property
    def clusters(self) -> tuple[Ints, ...]:
        """The numbers (N,) of the groupings by which variances are clustered: those that lie within no other."""
        groupings = self.groupings[:1] if self.are_given else [each for each in self.groupings if each.is_cluster]
        return tuple(
            each.numbers for i, each in enumerate(groupings) if not any(map(each.lies_within, groupings[i + 1 :]))
        )

    @property
    def confounding(self) -> list[Grouping]:
        return [each for each in self.groupings if each.confounds]

    @property
    def codes(self) -> list[str]:
        """The columns that are no use to a model, since it never meets their values again in a held-out fold."""
        return [each.column for each in self.groupings if each.column and each.is_code and self._stays_whole(each)]

    def notes(self) -> Iterator[tuple[str, str]]:
        """What was found, by column."""
        for each in self.groupings:
            roles = ["count as dependent"] * (each.is_cluster and not self.are_given)
            roles += ["are compared with one another"] * each.confounds
            if each.column and roles:
                yield each.column, f"makes {each.count:,} groups of alike rows, which {' and '.join(roles)}"

    def findings(self) -> list[Finding]:
        if not (self.unit and self.unit.column and self.unit.is_assigned):
            return []
        message = (
            f"the action is (all but) the same throughout each value of {self.unit.column!r}, so those are the units"
        )
        advice = "That is fair if they were given their actions at random, or by the other columns"
        return [Finding("assigned_units", Severity.WARNS, self.unit.column, message, advice)]

    def _stays_whole(self, grouping: Grouping) -> bool:
        return self.unit is not None and grouping.lies_within(self.unit)
