"""Groups of episodes that share a cause which no column shows, such as a customer's or a day's.

They are found in the data, among all the columns alike: by a test on what an additive model leaves of the first
actions and of the returns. docs/estimators.md says what each kind of group does to an estimate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from rled.arrays import Floats, Ints, count_distinct
from rled.data.findings import Finding, Severity
from rled.data.folds import renumbered
from rled.data.records import Transitions
from rled.data.schema import Column, Schema
from rled.features.likeness import groups_in
from rled.study.group_evidence import GroupEvidence

_FALSE_ALARMS = 0.01  # for each log
_DOUBT = 0.05  # comparing within groups, or keeping a trend, costs little where it is needless
_FEWEST_ROWS = 2  # in a group, on average
_LEAST_VARIATION = 0.03  # of the actions' variance, within groups that were not given one action each


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's group `numbers` (N,) by one `column`, or by the user's unit if that is None.

    If it `is_cluster`, a group's rows are dependent, and if it `is_assigned` they keep to one action too. If it
    `confounds`, groups differ in their actions and still try several, so rows have to be compared within them.
    A column that `is_code` says nothing but who is together.
    """

    column: str | None
    numbers: Ints
    is_cluster: bool
    is_assigned: bool
    confounds: bool
    is_code: bool

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    def lies_within(self, other: "Grouping") -> bool:
        return count_distinct(self.numbers * other.count + other.numbers) == self.count


@dataclass(frozen=True, eq=False)
class Groups:
    """All the `groupings` of a log, the finest first. Folds keep the groups of the `unit` among them whole."""

    groupings: Sequence[Grouping] = ()
    unit: Grouping | None = None

    @classmethod
    def of(cls, schema: Schema, log: Transitions, gamma: float) -> "Groups":
        """The log's own units, which the user has named, overrule all others. Those may still confound."""
        groupings = list(_groupings(schema, log, gamma))
        if log.units is not None:
            return cls(groupings, groupings[0])
        assigned = [each for each in groupings if each.is_assigned]
        # Models can learn a large group's own level, so those may be split. Small ones they could only memorise.
        small = [each for each in groupings if each.is_cluster and each.count**2 >= len(log.starts())]
        return cls(groupings, assigned[-1] if assigned else small[-1] if small else None)

    def take(self, rows: Ints) -> "Groups":
        taken = {each: replace(each, numbers=renumbered(each.numbers[rows])) for each in self.groupings}
        return Groups(list(taken.values()), self.unit and taken[self.unit])

    def joined(self, other: "Groups") -> "Groups":
        """With the groupings that another outcome of the same rows shows."""
        known = [each.column for each in self.groupings]
        if self.are_given:
            return self
        groupings = [*self.groupings, *(each for each in other.groupings if each.column not in known)]
        return Groups(sorted(groupings, key=lambda each: -each.count), self.unit)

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
        message = f"the action is the same throughout each value of {self.unit.column!r}, so those count as the units"
        advice = "That is fair if they were given their actions at random, or by the other columns"
        return [Finding("assigned_units", Severity.WARNS, self.unit.column, message, advice)]

    def _stays_whole(self, grouping: Grouping) -> bool:
        return self.unit is not None and grouping.lies_within(self.unit)


def _groupings(schema: Schema, log: Transitions, gamma: float) -> Iterator[Grouping]:
    starts, episodes = log.starts(), log.groups()
    columns = _columns(schema, log)
    candidates: list[tuple[Column | None, Ints]] = [
        (column, ranks)
        for column, values, next_values in columns
        if _stays(log, values, next_values) and (ranks := groups_in(_known(column, values[starts]))) is not None
    ]
    candidates.sort(key=lambda each: _fineness(*each), reverse=True)
    if log.units is not None:
        candidates.insert(0, (None, log.unit_numbers()[starts]))
    if not candidates:
        return
    evidence = GroupEvidence.of(schema, log, gamma, [(column, values[starts]) for column, values, _ in columns])
    level = _FALSE_ALARMS / len(candidates)
    found: list[Ints] = [np.arange(len(starts))]
    for column, ranks in candidates:
        numbers = renumbered(np.where(ranks < 0, -1 - found[0], ranks))
        is_number = column is not None and column.categories is None
        # Rows that share a finer group are known to be alike, and are no evidence of a coarser one.
        is_finer = [each.max() >= numbers.max() for each in found]
        units = min(compress(found, is_finer), key=lambda each: count_distinct(each * len(starts) + numbers))
        of_actions, of_returns = evidence.p_values(ranks, units, is_number)
        p_values = np.append(of_actions, of_returns)
        is_cluster = column is None or bool(p_values.min() * len(p_values) < level)
        keeps_to_one_action = evidence.variation_within(numbers) < _LEAST_VARIATION
        if keeps_to_one_action or log.has_probability.all():
            confounds = False
        elif is_cluster:
            confounds = bool(of_actions.min(initial=1) < _DOUBT)
        else:  # neighbouring days may share a busy spell, which is too smooth for groups and too rough for a model
            is_affordable = is_number and _FEWEST_ROWS * (numbers.max() + 1) <= len(numbers)
            confounds = bool(is_affordable and evidence.confounding_p_value(ranks, units) < level)
        if is_cluster:
            found.append(numbers)
        if is_cluster or confounds:
            yield Grouping(
                column=column.name if column else None,
                numbers=numbers[episodes],
                is_cluster=is_cluster,
                is_assigned=keeps_to_one_action,
                confounds=confounds,
                is_code=is_cluster and not (is_number and evidence.trend_p_value(ranks) < _DOUBT),
            )


def _columns(schema: Schema, log: Transitions) -> list[tuple[Column, Floats, Floats]]:
    """Those of the state and of the context, with their values and next values (N,)."""
    columns = list(zip(schema.columns, log.states.T, log.next_states.T, strict=True))
    if log.context:
        columns += zip(log.context.columns, log.context.values.T, log.context.next_values.T, strict=True)
    return columns


def _stays(log: Transitions, values: Floats, next_values: Floats) -> bool:
    """Whether a column says who a case is, and not where."""
    return np.array_equal(values[~log.terminated], next_values[~log.terminated], equal_nan=True)


def _known(column: Column, values: Floats) -> Floats:
    """With NaN for a missing category, too."""
    if column.categories is None:
        return values
    return np.where(np.array([*column.categories, ""])[values.astype(int)] == "", np.nan, values)


def _fineness(column: Column | None, ranks: Ints) -> tuple[int, bool, float]:
    """Of two columns that make the same groups, the one of categories is more likely their id."""
    is_labels = column is not None and column.categories is not None
    return ranks.max() + (ranks < 0).sum(), is_labels, float(np.arange(len(ranks)) @ ranks)
