"""Groups of episodes that share a cause which no column shows, such as a customer's or a day's.

They are found in the data, among all the columns alike: by a test on what an additive model leaves of the first
actions and of the returns. docs/estimators.md says what each kind of group does to an estimate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtr

from rled.arrays import Floats, Ints, count_distinct
from rled.data.folds import renumbered
from rled.data.records import Transitions
from rled.data.schema import Column, Schema
from rled.features.likeness import groups_in
from rled.parallel import in_parallel
from rled.study.group_evidence import GroupEvidence

_FALSE_ALARMS = 0.01  # for each log
_DOUBT = 0.05  # comparing within groups, or keeping a trend, costs little where it is needless
_MOST_THRESHOLDS = 6
_FEWEST_ROWS = 2  # in a group, on average
_LEAST_VARIATION = 0.03  # of the actions' variance, within groups that were not given one action each


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's group `numbers` (N,) by one `column`, or by the user's unit if that is None.

    If it `is_cluster`, a group's rows are dependent, and if it `is_assigned` they keep to one action too. If it
    `confounds`, groups differ in their actions and still try several, so rows have to be compared within them.
    A column that `is_code` says nothing but who is together. The cells of several columns name those as `parts`.
    """

    column: str | None
    numbers: Ints
    is_cluster: bool
    is_assigned: bool
    confounds: bool
    is_code: bool
    parts: tuple[str, ...] = ()

    @property
    def made_from(self) -> tuple[str, ...]:
        return self.parts or tuple(filter(None, [self.column]))

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    def lies_within(self, other: "Grouping") -> bool:
        return count_distinct(self.numbers * other.count + other.numbers) == self.count


def groupings_in(schema: Schema, log: Transitions, gamma: float) -> Iterator[Grouping]:
    starts, episodes = log.starts(), log.groups()
    columns = _columns(schema, log)
    staying = [(column, values) for column, values, next_values in columns if _stays(log, values, next_values)]
    ranked = in_parallel(lambda each: (each[0], groups_in(_known(each[0], each[1][starts]))), staying)
    candidates: list[tuple[Column | None, Ints]] = [(column, ranks) for column, ranks in ranked if ranks is not None]
    candidates.sort(key=lambda each: _fineness(*each), reverse=True)
    if log.units is not None:
        candidates.insert(0, (None, log.unit_numbers()[starts]))
    if not candidates:
        return
    at_starts = [(column, values[starts]) for column, values, _ in columns]
    evidence = GroupEvidence.of(schema, log, gamma, at_starts)
    level = _FALSE_ALARMS / len(candidates)
    clusters: list[Ints] = [np.arange(len(starts))]

    def tested(candidate: tuple[Column | None, Ints]) -> Grouping:
        return _tested(*candidate, clusters, evidence, level, bool(log.has_probability.all()))

    for candidate, alone in zip(candidates, in_parallel(tested, candidates), strict=True):
        grouping = tested(candidate) if clusters[1:] else alone  # only a cluster found before changes a test
        if grouping.is_cluster:
            clusters.append(grouping.numbers)
        if grouping.is_cluster or grouping.confounds:
            yield replace(grouping, numbers=grouping.numbers[episodes])
        if grouping.confounds and log.terminated.all() and (finer := _refined(grouping, evidence, at_starts)):
            yield replace(finer, numbers=finer.numbers[episodes])


def _tested(
    column: Column | None,
    ranks: Ints,
    clusters: Sequence[Ints],
    evidence: GroupEvidence,
    level: float,
    has_probabilities: bool,
) -> Grouping:
    """The groups by the episodes' `ranks` (E,) in a column. `clusters` are those found so far, after the episodes."""
    numbers = renumbered(np.where(ranks < 0, -1 - clusters[0], ranks))
    is_number = column is not None and column.categories is None
    # Rows that share a finer group are known to be alike, and are no evidence of a coarser one.
    finer = [each for each in clusters if each.max() >= numbers.max()]
    units = min(finer, key=lambda each: count_distinct(each * len(numbers) + numbers))
    is_assigned = evidence.variation_within(numbers) < _LEAST_VARIATION
    # A rule on a number changes the action at a few thresholds. Where it changes all along, the numbers are codes.
    may_be_smooth = is_number and not (is_assigned and evidence.n_switches(ranks) > _MOST_THRESHOLDS)
    of_actions, of_returns = evidence.p_values(ranks, units, may_be_smooth)
    p_values = np.append(of_actions, of_returns)
    is_cluster = column is None or bool(p_values.min() * len(p_values) < level)
    if is_cluster and is_assigned and not has_probabilities:
        is_assigned = evidence.exceptions_p_value(numbers) >= _DOUBT

    if is_assigned or has_probabilities:
        confounds = False
    elif is_cluster:  # slots have no terms to test, and groups may differ in any trait of the candidates they choose
        confounds = not len(of_actions) or bool(of_actions.min() < _DOUBT)
    else:  # neighbouring days may share a busy spell, which is too smooth for groups and too rough for a model
        confounds = is_number and _are_shared(numbers) and evidence.confounding_p_value(ranks, units) < level
    return Grouping(
        column=column.name if column else None,
        numbers=_spells(numbers, ranks, evidence.taken) if is_number and is_assigned else numbers,
        is_cluster=is_cluster,
        is_assigned=is_cluster and is_assigned,
        confounds=confounds,
        is_code=is_cluster and not (is_number and evidence.trend_p_value(ranks) < _DOUBT),
    )


def _are_shared(numbers: Ints) -> bool:
    """Whether enough rows would be left to compare within these groups."""
    return bool(_FEWEST_ROWS * (numbers.max() + 1) <= len(numbers))


def _spells(numbers: Ints, ranks: Ints, actions: Ints) -> Ints:
    """Where neighbouring groups share their action more often than by chance, each run of them is one group.

    That is the runs test, as for a switchback whose blocks last several days.
    """
    by_rank = np.zeros(ranks.max() + 1, dtype=int)
    by_rank[ranks[ranks >= 0]] = actions[ranks >= 0]
    changes = np.diff(by_rank) != 0
    by_chance = 1 - ((np.bincount(by_rank) / len(by_rank)) ** 2).sum()
    if bdtr(changes.sum(), len(changes), by_chance) >= _FALSE_ALARMS:
        return numbers
    runs = np.r_[0, changes.cumsum()]
    return renumbered(np.where(ranks < 0, -1 - numbers, runs[ranks]))


def _refined(grouping: Grouping, evidence: GroupEvidence, columns: Sequence[tuple[Column, Floats]]) -> Grouping | None:
    """The cells, if any, into which a second column cuts confounding groups and which still confound."""
    numbers, rows = grouping.numbers, np.arange(len(grouping.numbers))

    def refinements() -> Iterator[tuple[float, Grouping]]:
        for column, values in columns:
            cells = renumbered(numbers * len(numbers) + renumbered(values))
            if cells.max() > numbers.max() and _are_shared(cells):
                name = f"{grouping.column or 'the unit'} with {column.name}"
                parts = (*grouping.made_from, column.name)
                finer = Grouping(
                    name, cells, is_cluster=False, is_assigned=False, confounds=True, is_code=False, parts=parts
                )
                yield evidence.confounding_p_value(cells, rows, within=numbers), finer

    p_value, best = min(refinements(), key=lambda pair: (pair[0], pair[1].count), default=(1.0, None))
    if best is None or p_value * len(columns) >= _FALSE_ALARMS:
        return None
    return best if evidence.variation_within(best.numbers) >= _LEAST_VARIATION else None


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
