"""A small decision tree that imitates a policy, with its questions in the user's words."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from rled.arrays import Floats, Ints
from rled.data.schema import MAX_INDICATORS, Schema

_ROWS_TO_HOLD_OUT = 200


@dataclass(frozen=True)
class Branch:
    """The rows that meet `condition`, as a `share` of all. In a leaf, `purity` of them get `action` from the policy."""

    condition: str
    share: float
    action: str
    purity: float
    children: list["Branch"]


@dataclass(frozen=True, eq=False)
class _Input:
    """A numeric column, which the tree sees as ranks among its `levels`, or whether a column has one `category`.

    A missing number ranks above all others, and has the category NaN.
    """

    position: int
    levels: Floats | None = None
    category: float = 0

    def of(self, states: Floats) -> Floats:
        values = states[:, self.position]
        if np.isnan(self.category):
            return np.isnan(values).astype(float)
        return (values == self.category if self.levels is None else np.searchsorted(self.levels, values)).astype(float)


class Surrogate:
    """`fidelity` is the share of rows on which the tree does as the policy, held out if there are enough."""

    def __init__(self, schema: Schema, inputs: list[_Input], model: DecisionTreeClassifier, fidelity: float) -> None:
        self._schema, self._inputs, self._model, self.fidelity = schema, inputs, model, fidelity

    @classmethod
    def of(cls, schema: Schema, states: Floats, actions: Ints, depth: int = 3) -> "Surrogate":
        """The rows must be in random order."""
        inputs = []
        for position, column in enumerate(schema.columns):
            levels, counts = np.unique(states[:, position], return_counts=True)
            if column.categories is None:
                inputs += [_Input(position, None, np.nan)] * bool(np.isnan(levels[-1])) + [_Input(position, levels)]
            else:
                inputs += [
                    _Input(position, None, int(code))
                    for code in levels[np.argsort(-counts)[:MAX_INDICATORS]]
                    if code >= 0
                ]
        matrix = _matrix(inputs, states)
        n_tested = len(states) // 4 if len(states) >= _ROWS_TO_HOLD_OUT else 0
        model = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=0.005, random_state=0)
        model.fit(matrix[n_tested:], actions[n_tested:])
        tested = slice(n_tested or None)
        return cls(schema, inputs, model, float((model.predict(matrix[tested]) == actions[tested]).mean()))

    def leaves(self, states: Floats) -> Ints:
        return self._model.apply(_matrix(self._inputs, states))

    def rule(self, leaf: int) -> str:
        """The conditions on the way to a leaf. Of those that bound one column on one side, the last is enough."""
        tree, node = self._model.tree_, leaf
        conditions: dict[tuple[int, bool], str] = {}
        while node:
            parent = int(np.flatnonzero((tree.children_left == node) | (tree.children_right == node))[0])
            is_right = bool(tree.children_right[parent] == node)
            conditions.setdefault((tree.feature[parent], is_right), self._condition(parent, is_right))
            node = parent
        return ", ".join(reversed(conditions.values())) or "everywhere"

    def outline(self, node: int = 0, condition: str = "always") -> Branch:
        """The tree from `node` down, without the questions that change no action."""
        tree = self._model.tree_
        children = []
        if tree.children_left[node] > 0:
            sides = enumerate([tree.children_left[node], tree.children_right[node]])
            children = [self.outline(child, self._condition(node, bool(side))) for side, child in sides]
            if not any(child.children for child in children) and children[0].action == children[1].action:
                children = []
        shares = tree.value[node, 0]
        action = str(self._schema.actions[self._model.classes_[shares.argmax()]])
        return Branch(condition, tree.n_node_samples[node] / tree.n_node_samples[0], action, shares.max(), children)

    def _condition(self, node: int, is_right: bool) -> str:
        asked = self._inputs[self._model.tree_.feature[node]]
        column = self._schema.columns[asked.position]
        threshold = int(self._model.tree_.threshold[node])
        if np.isnan(asked.category) or (asked.levels is not None and np.isnan(asked.levels[threshold + 1])):
            return f"{column.name} is {'missing' if is_right else 'known'}"
        if asked.levels is None:
            assert column.categories is not None
            return f"{column.name} is {'' if is_right else 'not '}{column.categories[int(asked.category)] or 'missing'}"
        gaps = " or missing" * bool(is_right and np.isnan(asked.levels[-1]))
        return f"{column.name} {'>' if is_right else '≤'} {_short(asked.levels[threshold])}{gaps}"


def _matrix(inputs: list[_Input], states: Floats) -> Floats:
    return np.column_stack(
        [each.of(states).astype(np.float32) for each in inputs] or [np.zeros(len(states), np.float32)]
    )


def describe_state(schema: Schema, state: Floats) -> str:
    values = [
        _short(value) if column.categories is None else [*column.categories, ""][int(value)] or "missing"
        for column, value in zip(schema.columns, state, strict=True)
    ]
    return ", ".join(f"{name} = {value}" for name, value in zip(schema.names, values, strict=True)) or "everywhere"


def _short(value: float) -> str:
    if np.isnan(value):
        return "missing"
    return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
