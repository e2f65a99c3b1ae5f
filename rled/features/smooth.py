"""A basis ψ(s) for smooth functions of a table's columns: splines, products and random Fourier features."""

from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
from scipy.special import ndtri

from rled.arrays import Floats, Ints
from rled.data.sampling import sample_rows
from rled.data.schema import MAX_INDICATORS, Schema

_QUANTILES = np.r_[0.001, 0.01, np.linspace(0.05, 0.95, 10), 0.99, 0.999]
_KNOTS = np.linspace(-2, 2, 6)
_MOST_PRODUCTS = 60
_MOST_OTHERS = 60
_N_WAVES = 150
_SKEW = 0.5  # Bowley's, of the outer quantiles
_NORMAL_RANGE = 6.0
_MOST_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class SmoothBasis:
    """Features in falling order of importance, each scaled by how large its coefficient may be expected to be.

    The `main` columns get all kinds of feature, and the `others` a linear one. A number enters by its normal score,
    interpolated between `quantiles` (Q, D), so no feature is skewed or grows beyond the data.
    """

    schema: Schema
    main: Ints
    others: Ints
    quantiles: Floats
    frequencies: Floats
    phases: Floats

    @classmethod
    def of(cls, schema: Schema, states: Floats, main: Ints, rng: np.random.Generator) -> "SmoothBasis":
        others = np.setdiff1d(np.arange(len(schema.columns)), main)[:_MOST_OTHERS]
        owners = np.repeat(np.arange(len(main)), [_width(schema, position) for position in main])
        # Each wave reads a few of the columns, so that one which does not matter spoils few of them.
        reads = rng.random((len(main), _N_WAVES)).argsort(axis=0) <= rng.integers(max(len(main), 1), size=_N_WAVES)
        frequencies = (
            rng.normal(size=(len(owners), _N_WAVES)) * (reads * 1.3 / np.sqrt(reads.sum(axis=0).clip(1)))[owners]
        )
        quantiles = np.quantile(states[sample_rows(len(states), _MOST_ROWS)], _QUANTILES, axis=0)
        return cls(schema, main, others, quantiles, frequencies, rng.uniform(0, 2 * np.pi, _N_WAVES))

    def linear(self, states: Floats) -> Floats:
        """The `main` columns' own scores, which are also the features that follow the constant."""
        return np.hstack([np.empty((len(states), 0)), *(self._scores(states, position) for position in self.main)])

    def places(self, states: Floats, n_columns: int) -> Floats:
        """Coordinates in which like states lie close, from the `main` columns among the first `n_columns`.

        Different steps of a horizon lie far apart.
        """
        horizon = self.schema.horizon
        blocks: list[Floats] = [np.zeros((len(states), 1))]
        for position in self.main[self.main < n_columns]:
            scale = horizon.length if horizon and position == self.schema.step_column else 1
            blocks.append(scale * self._scores(states, position))
        return np.hstack(blocks)

    def amounts(self, states: Floats) -> Floats:
        """The skewed `main` columns as they are, since an outcome is often in proportion to such an amount.

        They are cut off ten ranges beyond the outer quantiles, so that a mistyped cell does little harm.
        """
        low, middle, high = self.quantiles[[0, len(_QUANTILES) // 2, -1]][:, self.main]
        is_number = np.array([self.schema.columns[position].categories is None for position in self.main], dtype=bool)
        is_skewed = np.abs(high + low - 2 * middle) > _SKEW * (high - low)
        values = states[:, self.main].clip(low - 10 * (high - low), high + 10 * (high - low))
        return (_NORMAL_RANGE * (values - middle) / np.where(high > low, high - low, 1))[:, is_skewed & is_number]

    def __call__(self, states: Floats) -> Floats:
        blocks = [self._scores(states, position) for position in self.main]
        features = [np.full((len(states), 1), 10.0), *blocks]
        for position, block in zip(self.main, blocks, strict=True):
            if self.schema.columns[position].categories is None and len(np.unique(self.quantiles[:, position])) > 2:
                features.append(0.7 * (1 - np.abs(block - _KNOTS) / (_KNOTS[1] - _KNOTS[0])).clip(0))
        pairs = sorted(combinations(range(len(blocks)), 2), key=sum)
        products = ((left, right) for i, j in pairs for left in blocks[i].T for right in blocks[j].T)
        features += [0.3 * (left * right)[:, None] for left, right in islice(products, _MOST_PRODUCTS)]
        if blocks:
            angles = (np.hstack(blocks) @ self.frequencies + self.phases).astype(np.float32)
            features.append(np.sqrt(2 / _N_WAVES) * np.cos(angles))
        features += [0.15 * self._scores(states, position)[:, :4] for position in self.others]
        if (position := self.schema.step_column) is not None:
            features.append(states[:, [position]] == np.unique(self.quantiles[:, position].round()))
        return np.hstack(features, dtype=float)

    def _scores(self, states: Floats, position: int) -> Floats:
        """A column's normal scores (N, 1), or its indicators."""
        if self.schema.columns[position].categories is not None:
            return (states[:, [position]] == np.arange(_width(self.schema, position))).astype(float)
        values, ties = np.unique(self.quantiles[:, position], return_inverse=True)
        if position == self.schema.step_column:  # what is still to come falls evenly with the step
            return 3 * (states[:, [position]] - values.mean()) / (np.ptp(values) or 1)
        return np.interp(states[:, [position]], values, ndtri(np.bincount(ties, _QUANTILES) / np.bincount(ties)))


def _width(schema: Schema, position: int) -> int:
    categories = schema.columns[position].categories
    return 1 if categories is None else min(len(categories), MAX_INDICATORS)
