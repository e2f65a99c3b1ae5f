"""Trees as node arrays, and their summed predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rled.arrays import Floats, Ints

LEAF = -1


@dataclass(frozen=True, eq=False)
class Forest:
    """A sum of trees with M nodes in all and K outputs.

    A row goes from node m to `children[m]` if `row[features[m]] <= thresholds[m]`, else to `children[m] + 1`.
    A node whose feature is LEAF adds `values[children[m]]` to the sum; `values` is (leaves, K). The trees start
    at `roots`.
    """

    features: Ints
    thresholds: Floats
    children: Ints
    values: Floats
    roots: Ints

    @classmethod
    def mean(cls, forests: Sequence["Forest"]) -> "Forest":
        return cls.weighted_sum(forests, [1 / len(forests)] * len(forests))

    @classmethod
    def weighted_sum(cls, forests: Sequence["Forest"], weights: Sequence[float]) -> "Forest":
        counts = np.array([(len(f.features), len(f.values), len(f.roots)) for f in forests], dtype=np.int32).T
        first_nodes, first_leaves, _ = counts.cumsum(axis=1, dtype=np.int32) - counts
        n_nodes, n_leaves, n_roots = counts
        arrays = zip(*(forest._arrays() for forest in forests), strict=True)
        features, thresholds, children, values, roots = map(np.concatenate, arrays)
        children = children.astype(np.int32, copy=False) + first_nodes.repeat(n_nodes)
        children += (features == LEAF) * (first_leaves - first_nodes).repeat(n_nodes)
        values = values * np.repeat(weights, n_leaves)[:, None]
        return cls(features, thresholds, children, values, roots + first_nodes.repeat(n_roots))

    @classmethod
    def from_sklearn(cls, model: Any) -> "Forest":
        """A fitted scikit-learn tree, or the mean of a fitted forest's trees.

        A regressor's outputs are its predictions; a classifier's are the probabilities of its `classes_`.
        """
        trees = [_from_sklearn_tree(estimator.tree_) for estimator in getattr(model, "estimators_", [model])]
        return cls.weighted_sum(trees, [1 / len(trees)] * len(trees))

    def predict(self, rows: Floats) -> Floats:
        """Rows (N, F) to outputs (N, K)."""
        return self._sum_leaves(rows, 1)

    def predict_actions(self, rows: Floats, n_actions: int) -> Floats:
        """The first output (N, A) on each row (N, F-1) followed by each action's number as the last input."""
        return self._sum_leaves(rows, n_actions)[:, 0].reshape(-1, n_actions)

    def check(self, n_inputs: int) -> None:
        """Raise ValueError unless every walk stays inside the arrays and ends. The compiled walks do not check."""
        n_nodes = len(self.features)
        shaped = self.features.shape == self.thresholds.shape == self.children.shape == (n_nodes,)
        typed = [array.dtype.kind for array in self._arrays()] == list("ififi")
        if not (shaped and typed and self.values.ndim == 2 and self.values.shape[1] and self.roots.ndim == 1):
            raise ValueError("the arrays of its trees do not match")
        names_a_value = (self.features == LEAF) & (self.children >= 0) & (self.children < len(self.values))
        names_an_input = (self.features >= 0) & (self.features < n_inputs)
        leads_on = (self.children > np.arange(n_nodes)) & (self.children < n_nodes - 1)
        if not (
            (names_a_value | (names_an_input & leads_on)).all() and ((self.roots >= 0) & (self.roots < n_nodes)).all()
        ):
            raise ValueError("a node of its trees points nowhere")

    def _sum_leaves(self, rows: Floats, n_actions: int) -> Floats:
        from rled.trees.traversal import sum_leaves  # numba takes a while to import

        return sum_leaves(*self._arrays(), np.ascontiguousarray(rows, dtype=float), n_actions)

    def _arrays(self) -> tuple[Ints, Floats, Ints, Floats, Ints]:
        return self.features, self.thresholds, self.children, self.values, self.roots


def _from_sklearn_tree(tree: Any) -> Forest:
    # Renumber the nodes so that siblings are adjacent: the root, then each split's two children in turn.
    splits = np.flatnonzero(tree.children_left >= 0)
    order = np.append(0, np.column_stack([tree.children_left[splits], tree.children_right[splits]]))
    position = np.argsort(order)
    is_leaf = tree.children_left[order] < 0
    return Forest(
        np.where(is_leaf, LEAF, tree.feature[order]).astype(np.int32),
        tree.threshold[order],
        np.where(is_leaf, np.cumsum(is_leaf) - 1, position[tree.children_left[order]]).astype(np.int32),
        tree.value[order[is_leaf]].reshape(is_leaf.sum(), -1),
        np.zeros(1, dtype=np.int64),
    )
