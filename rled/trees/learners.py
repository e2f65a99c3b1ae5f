"""Weak learners: weighted classification trees from (state, action) cells to -1 or +1."""

from typing import Protocol

import numpy as np

from rled.arrays import Floats, Ints
from rled.errors import RledError
from rled.trees.binning import Bins
from rled.trees.forest import Forest
from rled.trees.grower import grow

_LABELS = np.array([[-1.0], [1.0]])
_ONE_ROOT = np.zeros(1, dtype=np.int64)
_UNLIMITED = 2**62


class WeakLearner(Protocol):
    """Fits trees on a fixed grid of U rows (U, F) × A actions, whose cell u·A + a has the inputs (row u, a)."""

    def __init__(self, rows: Floats, n_actions: int, max_depth: int | None) -> None: ...

    def fit(self, weights: Floats, seed: int) -> tuple[Forest, Ints]:
        """A tree and its outputs (U·A,), for the `weights` (U·A, 2) of the labels -1 and +1 on each cell."""
        ...


class CompiledTrees:
    """Bins the grid once for all its trees."""

    def __init__(self, rows: Floats, n_actions: int, max_depth: int | None) -> None:
        bins = Bins.of_cells(rows, n_actions)
        self._grid = (np.ascontiguousarray(bins.codes.T), bins.codes, bins.starts, bins.lowest, bins.highest)
        self._max_depth = min(max_depth or _UNLIMITED, _UNLIMITED)

    def fit(self, weights: Floats, seed: int) -> tuple[Forest, Ints]:
        try:
            features, thresholds, children, outputs = grow(*self._grid, weights, self._max_depth, seed)
        except OverflowError:
            raise RledError("the trees' weights overflow; use smaller rewards, step_size or expert_weight") from None
        return Forest(features, thresholds, children, _LABELS, _ONE_ROOT), outputs


class SklearnTrees:
    """The reference: scikit-learn's tree, on a sample for each cell and label with weight."""

    def __init__(self, rows: Floats, n_actions: int, max_depth: int | None) -> None:
        self._rows, self._n_actions, self._max_depth = rows, n_actions, max_depth

    def fit(self, weights: Floats, seed: int) -> tuple[Forest, Ints]:
        from sklearn.tree import DecisionTreeClassifier  # takes over a second to import

        weights = weights if weights.any() else np.broadcast_to([1.0, 0.0], weights.shape)  # it needs some weight
        cells, classes = weights.nonzero()
        inputs = np.column_stack([self._rows[cells // self._n_actions], cells % self._n_actions])
        model = DecisionTreeClassifier(max_depth=self._max_depth, random_state=seed)
        tree = Forest.from_sklearn(model.fit(inputs, classes, sample_weight=weights[cells, classes]))
        labels = _LABELS[model.classes_[tree.values.argmax(axis=1)]]
        tree = Forest(tree.features, tree.thresholds, tree.children, labels, tree.roots)
        return tree, tree.predict_actions(self._rows, self._n_actions).ravel().astype(np.int8)


WEAK_LEARNERS: dict[str, type[WeakLearner]] = {"compiled": CompiledTrees, "sklearn": SklearnTrees}
