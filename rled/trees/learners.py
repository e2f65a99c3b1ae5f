"""Weak learners: weighted classification trees from (state, action) cells to -1 or +1."""

from typing import Protocol

import numpy as np

from rled.arrays import Floats, Ints
from rled.trees.binning import Bins
from rled.trees.forest import Forest
from rled.trees.grower import grow, merge_samples

_LABELS = np.array([[-1.0], [1.0]])
_ONE_ROOT = np.zeros(1, dtype=np.int64)
_UNLIMITED = 2**62


class WeakLearner(Protocol):
    """Fits trees on a fixed grid of U rows (U, F) × A actions, whose cell u·A + a has the inputs (row u, a)."""

    def __init__(self, rows: Floats, n_actions: int, max_depth: int | None) -> None: ...

    def fit(self, cells: Ints, signed_weights: Floats, seed: int) -> Forest:
        """A tree for samples whose label is the sign, and whose weight the size, of `signed_weights`."""
        ...


class CompiledTrees:
    """Bins the grid once, and merges the samples that fall on one cell."""

    def __init__(self, rows: Floats, n_actions: int, max_depth: int | None) -> None:
        bins = Bins.of(rows).crossed_with(Bins.of(np.arange(n_actions, dtype=float)[:, None]))
        self._grid = (bins.codes, np.ascontiguousarray(bins.codes.T), bins.lowest, bins.highest)
        self._max_depth = max_depth or _UNLIMITED

    def fit(self, cells: Ints, signed_weights: Floats, seed: int) -> Forest:
        weights = merge_samples(cells, signed_weights, len(self._grid[0]))
        return Forest(*grow(*self._grid, weights, self._max_depth, seed), _LABELS, _ONE_ROOT)


class SklearnTrees:
    """The reference: scikit-learn's tree on the samples as they are."""

    def __init__(self, rows: Floats, n_actions: int, max_depth: int | None) -> None:
        self._rows, self._n_actions, self._max_depth = rows, n_actions, max_depth

    def fit(self, cells: Ints, signed_weights: Floats, seed: int) -> Forest:
        from sklearn.tree import DecisionTreeClassifier  # takes over a second to import

        inputs = np.column_stack([self._rows[cells // self._n_actions], cells % self._n_actions])
        weights = np.abs(signed_weights) if signed_weights.any() else None  # it refuses weights that are all zero
        model = DecisionTreeClassifier(max_depth=self._max_depth, random_state=seed)
        tree = Forest.from_sklearn(model.fit(inputs, signed_weights > 0, sample_weight=weights))
        labels = _LABELS[model.classes_[tree.values.argmax(axis=1)].astype(int)]
        return Forest(tree.features, tree.thresholds, tree.children, labels, tree.roots)


WEAK_LEARNERS: dict[str, type[WeakLearner]] = {"compiled": CompiledTrees, "sklearn": SklearnTrees}
