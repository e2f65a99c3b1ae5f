"""A promise, and the log that it was made on in the few numbers that it takes to carry it over to other cases.

Linear models read the same terms of some columns: the policy's value, its gains, and the logits of the incumbent,
which stands in for the practice that the policy replaced.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.profile import ColumnProfile
from rled.data.schema import MASK, Column

OFFER = f"{MASK}offers "
"""With an action's number, it names a column that says whether that is on offer."""


class Covariate(msgspec.Struct, frozen=True):
    """A `column` whose name and categories are masked."""

    column: Column
    profile: ColumnProfile

    @property
    def width(self) -> int:
        return 1 + len(self._knots if self.column.categories is None else self.column.categories)

    def places(self, values: Floats) -> Floats:
        """Among its deciles or its categories. The last place is for gaps, or for other categories."""
        if self.column.categories is not None:
            return values % self.width
        return np.where(np.isnan(values), self.width - 1, np.interp(values, self._knots, np.arange(self.width - 1)))

    @property
    def _knots(self) -> Floats:
        return np.unique([self.profile.low, *self.profile.levels, self.profile.high])


class Term(msgspec.Struct, frozen=True):
    """K features of the covariates with the numbers `parts`, whose means in that log were the `shares` (K,).

    One covariate has a hat function at each of its places. Several have an indicator for each of their common `cells`,
    and one for the rest. The coefficients are `value` (K,), `gains` (K, rivals) and `logits` (K, A).
    """

    parts: list[int]
    cells: list[int] = []
    shares: list[float] = []
    value: list[float] = []
    gains: list[list[float]] = []
    logits: list[list[float]] = []

    def features(self, covariates: Sequence[Covariate], columns: Sequence[Any]) -> Any:
        """Sparse (N, K), with rows that sum to 1, from the values (N,) of each of its `parts`."""
        from scipy.sparse import csr_array  # slow to import, and plain `predict` does without

        if len(self.parts) == 1:
            covariate = covariates[self.parts[0]]
            places, width = covariate.places(columns[0]), covariate.width
        else:
            cells = cells_of([covariates[i].profile.bins(own) for i, own in zip(self.parts, columns, strict=True)])
            places = np.where(np.isin(cells, self.cells), np.searchsorted(self.cells, cells), len(self.cells)) * 1.0
            width = len(self.cells) + 1
        below, above = np.floor(places), np.ceil(places)
        heights = np.column_stack([1 - places + below, places - below]).ravel()
        positions = np.column_stack([below, above]).astype(int).ravel()
        return csr_array((heights, positions, 2 * np.arange(len(places) + 1)), (len(places), width))

    def effects(self, features: Any, coefficients: Floats) -> Floats:
        """(N, …) of these `coefficients` (K, …), beside those of mean features."""
        return features @ coefficients - np.array(self.shares) @ coefficients


class Rival(msgspec.Struct, frozen=True):
    """The promised `gain`, with its standard `error`, over always one `action` or else over the incumbent."""

    action: int | None
    gain: float
    error: float


class Baseline(msgspec.Struct, frozen=True, kw_only=True):
    """The first of the `rivals` is the incumbent, whose `logits` (A,) are those of mean features.

    Today's practice clearly earned more than the incumbent by the `handicap`, which is taken off every gain over that.
    If rewards `are_proportional`, as sales are, a season may scale them. The covariates were profiled on `n_rows`.
    """

    covariates: list[Covariate]
    terms: list[Term]
    logits: list[float]
    rivals: list[Rival]
    today_error: float
    handicap: float
    are_proportional: bool
    n_rows: int


class Promise(msgspec.Struct, frozen=True):
    """A policy's held-out `value` in rewards, the ends of its 90% interval, and the value of `today`'s practice.

    A file before format 4 has no `baseline`.
    """

    value: float
    low: float
    high: float
    today: float
    baseline: Baseline | None = None


def cells_of(bins: Sequence[Ints]) -> Ints:
    """One number for each combination of the bins of some profiles."""
    return np.ravel_multi_index(tuple(bins), [ColumnProfile.MOST_BINS] * len(bins))


def offers_of(allowed: Bools | None) -> dict[str, Floats]:
    return {} if allowed is None else {f"{OFFER}{action}": 1.0 * own for action, own in enumerate(allowed.T)}
