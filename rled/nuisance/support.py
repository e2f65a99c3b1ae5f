"""The support of a log: its gaps, among labels, amounts and combinations of any order.

The verdict, the default learner's guard and its explanations all rest on these.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by
from rled.data.records import Decisions
from rled.data.sampling import sample_rows
from rled.data.schema import Schema
from rled.features.actions import ActionSpace, Partition, space_of
from rled.nuisance.cross_fit import CrossFit
from rled.nuisance.propensity import covers_folds
from rled.nuisance.tried import FEWEST_TRIES, RARITY, SURPRISE, tried_nearby
from rled.nuisance.within import Within
from rled.parallel import in_parallel
from rled.policies.scorers import ForestScores, SoftmaxScores
from rled.trees.boosting import boosters_by_fold, dataset, forest_of

_MOST_CELLS = 200_000  # rows × classes
_TREES = {"num_leaves": 6, "learning_rate": 0.5, "min_data_in_leaf": 30, "lambda_l2": 5.0, "max_delta_step": 2.0}
_N_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Gap:
    """Some `actions` (A,), under one `name`, that were all but never taken in states like those of `rows` (N,)."""

    name: str
    actions: Bools
    rows: Bools

    @cached_property
    def is_everywhere(self) -> bool:
        return bool(self.rows.all())

    def lies_within(self, other: "Gap") -> bool:
        return bool(other.actions[self.actions].all() and other.rows[self.rows].all())


@dataclass(frozen=True, eq=False)
class Support:
    """The `gaps` of a log of N rows and A actions, which are its `shape`."""

    gaps: Sequence[Gap]
    shape: tuple[int, ...]

    @classmethod
    def of(
        cls, schema: Schema, log: Decisions, propensities: Floats, folds: Ints, within: Within | None = None
    ) -> "Support":
        """From the `propensities` (N, A), held out by the rows' `folds` (N,). Each class of an action must be tried.

        Where rows are compared `within` groups, it must be tried in the row's own, unless that is small.
        """
        space = space_of(schema)
        gaps = list(_between_amounts(space, log.actions))

        def gaps_in(partition: Partition) -> list[Gap]:
            taken, of_classes = partition.classes[log.actions], propensities @ partition.members
            is_tried = tried_nearby(of_classes, taken)
            ranks: Floats = of_classes
            if partition.is_derived:
                ranks = _ranks_by_trees(schema, log, taken, len(partition.names), folds)
                is_tried &= tried_nearby(ranks, taken)
            if within and partition in space.by_column:
                is_tried &= _tried_within(within, of_classes, partition.members[log.actions])
            untried = np.flatnonzero(~is_tried.all(axis=0)).tolist()
            found = [Gap(partition.names[i], partition.classes == i, ~is_tried[:, i]) for i in untried]
            return found + list(_inside_bands(space, partition, ranks, is_tried, log.actions))

        for gap in chain.from_iterable(in_parallel(gaps_in, space.partitions)):
            if not any(gap.lies_within(wider) for wider in gaps if wider.is_everywhere):
                gaps.append(gap)
        return cls(gaps, propensities.shape)

    @cached_property
    def is_tried(self) -> Bools:
        """(N, A)"""
        is_tried = np.ones(self.shape, dtype=bool)
        for gap in self.gaps:
            is_tried[np.ix_(gap.rows, gap.actions)] = False
        return is_tried

    def take(self, rows: Ints) -> "Support":
        gaps = [replace(gap, rows=gap.rows[rows]) for gap in self.gaps if gap.rows[rows].any()]
        return Support(gaps, (len(rows), self.shape[1]))


def _ranks_by_trees(schema: Schema, log: Decisions, taken: Ints, n_classes: int, folds: Ints) -> Floats:
    """Held-out probabilities (N, C) of the classes that were `taken` (N,), by trees of their own.

    The propensity of an amount knows only its mean and scatter, and that of several columns takes them to be
    independent. Neither can show that some rows never get the middle amounts, or never get one combination.
    """
    rows = sample_rows(len(log), _MOST_CELLS // n_classes)
    if len(rows) < 2 * SURPRISE * n_classes or not (np.ptp(taken) and covers_folds(folds, rows)):
        return np.zeros((len(log), n_classes))
    data = dataset(schema.inputs(log.states[rows]), taken[rows])
    boosters = boosters_by_fold(data, folds[rows], objective="multiclass", num_class=n_classes, **_TREES)
    for booster, _ in product(boosters, range(_N_ROUNDS)):
        booster.update()
    scorers = [SoftmaxScores(ForestScores(schema, forest_of(booster))) for booster in boosters]
    return CrossFit(scorers, folds).held_out(lambda scorer, held: scorer(log.states[held]))


def _inside_bands(space: ActionSpace, bands: Partition, ranks: Floats, is_tried: Bools, taken: Ints) -> Iterator[Gap]:
    """Single amounts that many rows never get, although their band `is_tried` (N, C) there. The band `ranks` them."""
    for lever, levels, partition in zip(space.levers, space.levels, space.by_column, strict=True):
        if partition is not bands or not lever.is_amount:
            continue
        band_of = bands.classes[np.unique(levels, return_index=True)[1]]
        is_untried = ~tried_nearby(ranks[:, band_of], levels[taken])
        due = (is_untried & is_tried[:, band_of]).mean(axis=0) * np.bincount(levels[taken], minlength=len(band_of))
        for level in np.flatnonzero(due >= SURPRISE).tolist():
            yield Gap(space.name_of(lever, level, level), levels == level, is_untried[:, level])


def _between_amounts(space: ActionSpace, taken: Ints) -> Iterator[Gap]:
    """Boxes of neighbouring amounts, each with far fewer rows than its share of the grid, by more than chance."""
    from scipy import ndimage  # slow to import

    is_amount = np.array([lever.is_amount for lever in space.levers])
    if not is_amount.any():
        return
    shape = [len(lever.levels) for lever in space.levers]
    counts = np.bincount(taken, minlength=np.prod(shape)).reshape(shape)
    is_smooth = np.all([levels != lever.spike for lever, levels in space.amounts], axis=0).reshape(shape)
    expected = (counts * is_smooth).sum() / is_smooth.sum()
    is_thin = counts < min(expected / RARITY, FEWEST_TRIES)
    width = math.ceil((SURPRISE / max(expected, 1e-9)) ** (1 / is_amount.sum()))
    if width > max(shape):
        return
    is_gap = ndimage.binary_opening(is_thin, np.ones(np.where(is_amount, width, 1), dtype=bool))
    regions, _ = ndimage.label(is_gap)
    for number, box in enumerate(ndimage.find_objects(regions), 1):
        spans = (space.name_of(lever, side.start, side.stop - 1) for lever, side in zip(space.levers, box, strict=True))
        name = ("" if is_gap[box].all() else "some of ") + ", ".join(spans)
        yield Gap(name, (regions == number).ravel(), np.ones(len(taken), dtype=bool))


def _tried_within(within: Within, propensities: Floats, tries: Floats) -> Bools:
    """From the `propensities` (N, C) of some classes, and whether (N, C) each row tried them."""
    is_tried = np.tile(within.centred(tries).any(axis=0) | tries.all(axis=0), (len(tries), 1))
    for numbers in within.groupings:
        counts, expected = (
            np.column_stack([total_by(numbers, each) for each in own.T]) for own in (tries, propensities)
        )
        fewest = np.minimum(expected / RARITY, FEWEST_TRIES * np.bincount(numbers)[:, None] / len(numbers))
        is_tried &= ((counts >= fewest) | (expected < SURPRISE))[numbers]
    return is_tried
