"""Numbers of a catalogue's candidates that were worked out from the log's own rewards, such as a rate of clicks.

Let e be what a line in such a number leaves of the rewards, and n the size of a group of choices: those of one item,
or those with one value of the number. What was known beforehand cannot foresee the noise, so over the groups

    E Σ (Σe)²/n  ≥  E Σ Σe²/n.

Where the left side is clearly the smaller, the number has seen the rewards. The ratio of the two sides is about χ²/ν
(Satterthwaite, 1946).

A rate may have been multiplied by another number, or added to it: by its item's count for a total, or by a price for
the expected revenue. So the line's level and slope may vary with the count, and with one `partner` among the columns.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtr

from rled.arrays import Bools, Floats, Ints, total_by
from rled.data.folds import renumbered
from rled.data.least_squares import least_squares
from rled.data.records import Transitions
from rled.data.sampling import sample_rows
from rled.data.schema import MAX_INDICATORS
from rled.features.pairs import candidates_of

_FALSE_ALARMS = 0.001  # for each log
_ITEMS_TO_PICK_A_PARTNER = 500


def made_from_rewards(log: Transitions, names: Collection[str]) -> list[str]:
    """Those of the candidates' columns `names` that fit the mean rewards better than chance allows."""
    chosen = _Chosen.of(log)
    tested = [name for name in chosen.columns if name in names]
    alone = list(filter(chosen.fits_alone, tested))
    others = [name for name in tested if name not in (*alone, *chosen.labels)]
    return [name for name in tested if name in alone or (name in others and chosen.fits_in_a_pair(name, others))]


def have_seen_rewards(log: Transitions, scores: Floats) -> bool:
    """The same of a ranker's `scores` (N, A). They are judged as they stand, so only a row's own reward matters."""
    chosen = _Chosen.of(log)
    own = scores[np.arange(len(log)), log.actions, None]
    numbers = [name for name in chosen.columns if name not in chosen.labels and not chosen.fits_alone(name)]
    p_values = [chosen.p_value(own, partner) for partner in (None, chosen.partner_of(own, numbers))]
    return min(p_values) * (1 + len(numbers)) < _FALSE_ALARMS


@dataclass(frozen=True, eq=False)
class _Chosen:
    """The chosen candidates' `rewards`, NaN where unknown, their `items`, and their `columns`, all (N,)."""

    rewards: Floats
    items: Ints
    columns: dict[str, Floats]
    labels: set[str]

    @classmethod
    def of(cls, log: Transitions) -> "_Chosen":
        candidates = candidates_of(log)
        rows = candidates.slots[np.arange(len(log)), log.actions]
        columns = {
            column.name: values[rows].astype(float)
            for column, values in zip(candidates.columns, candidates.values, strict=True)
            if len(column.categories or ()) <= MAX_INDICATORS
        }
        labels = {column.name for column in candidates.columns if column.categories is not None}
        rewards = log.rewards if log.recorded is None else np.where(log.recorded, log.rewards, np.nan)
        return cls(rewards, renumbered(candidates.values[-1][rows]), columns, labels)

    def fits_alone(self, name: str) -> bool:
        own = self.columns[name][:, None]
        terms = 1.0 * (own == np.unique(own)) if name in self.labels else own
        return self.p_value(terms, pools_items=True) * len(self.columns) < _FALSE_ALARMS

    def fits_in_a_pair(self, name: str, names: Collection[str]) -> bool:
        """With another of the `names`. Nothing shows which of the two holds the rate, so both must be in doubt."""
        own = self.columns[name][:, None]
        partner = self.partner_of(own, (each for each in names if each != name))
        return partner is not None and self.p_value(own, partner) * len(names) ** 2 < _FALSE_ALARMS

    def partner_of(self, terms: Floats, names: Iterable[str]) -> str | None:
        """The one with which the `terms` (N, 1) best fit the items' mean rewards."""
        own, rewards = self._item_means(terms[:, 0]), self._item_means(self.rewards)

        def misfit(name: str) -> float:
            return float(np.linalg.norm(_fitted(_lines(own[:, None], _both_ways(self._means[name])), rewards)[0]))

        return min(names, key=misfit, default=None)

    def p_value(self, terms: Floats, partner: str | None = None, pools_items: bool = False) -> float:
        """Of the `terms` (N, K): in all rows, and without those of the commonest value, which may stand for "unknown".

        A learner `pools_items`, and so can recover a reward from a rate that omits just that one.
        """
        is_known = np.isfinite(terms).all(axis=1) & np.isfinite(self.rewards)
        values, counts = np.unique(terms[:, 0], return_counts=True)
        subsets = is_known, is_known & (terms[:, 0] != values[counts.argmax()])
        return 2 * min(self._p_value_in(rows, terms, partner, pools_items) for rows in subsets)

    def _p_value_in(self, rows: Bools, terms: Floats, partner: str | None, pools_items: bool) -> float:
        if not rows.any():
            return 1.0
        terms, rewards, items = terms[rows], self.rewards[rows], renumbered(self.items[rows])
        sizes = np.bincount(items)[items, None]
        regressors = _pooled(terms[:, 0], rewards, items) if pools_items and terms.shape[1] == 1 else terms
        factors = [1 / sizes, _both_ways(self.columns[partner][rows])] if partner else [1 / sizes]
        residuals, rank = _fitted(_lines(regressors, np.hstack(factors)), rewards)
        if residuals @ residuals <= 1e-12 * (rewards @ rewards):
            return 1.0
        return 2 * min(_of_groups(groups, residuals, rank) for groups in (items, renumbered(terms[:, 0])))

    @cached_property
    def _means(self) -> dict[str, Floats]:
        return {name: self._item_means(values) for name, values in self.columns.items()}

    def _item_means(self, values: Floats) -> Floats:
        """Of the known `values` (N,), for a sample of the items."""
        is_known = np.isfinite(values)
        means = total_by(self.items, np.where(is_known, values, 0)) / total_by(self.items, is_known).clip(1)
        return means[sample_rows(len(means), _ITEMS_TO_PICK_A_PARTNER)]


def _pooled(values: Floats, rewards: Floats, items: Ints) -> Floats:
    """The items' means of the `values` (N,), and the deviations from those (Mundlak, 1978).

    A rate that omits a row's reward falls as that rises. Such deviations would hide the noise, so they count only if
    they go with the rewards as the means do.
    """
    means = (total_by(items, values) / np.bincount(items))[items]
    both = np.column_stack([means, values - means])
    between, within = (rewards - rewards.mean()) @ both
    return both if between * within > 0 else both[:, :1]


def _both_ways(values: Floats) -> Floats:
    """The numbers (N,) and their inverses (N, 2), with 0 for any that is unknown."""
    known = np.nan_to_num(values)
    return np.column_stack([known, np.divide(1, known, out=np.zeros(len(known)), where=known != 0)])


def _lines(terms: Floats, factors: Floats) -> Floats:
    """The design (N, (1 + K)·(1 + F)) of a line in the `terms` (N, K) that varies with the `factors` (N, F)."""
    terms, factors = (np.column_stack([np.ones(len(each)), each]) for each in (terms, factors))
    return (terms[:, :, None] * factors[:, None]).reshape(len(terms), -1)


def _fitted(design: Floats, targets: Floats) -> tuple[Floats, int]:
    """The residuals of least squares, and the design's rank."""
    design = design / np.abs(design).max(axis=0).clip(1e-300)
    slopes, rank = least_squares(design, targets)
    return targets - design @ slopes, rank


def _of_groups(groups: Ints, residuals: Floats, n_fitted: int) -> float:
    counts = np.bincount(groups)
    between, expected = (
        (each / counts)[counts > 1] for each in (total_by(groups, residuals) ** 2, total_by(groups, residuals**2))
    )
    freedom = expected.sum() ** 2 / (expected @ expected or 1)
    if freedom <= n_fitted:
        return 1.0
    return float(chdtr(freedom - n_fitted, freedom * between.sum() / expected.sum()))
