"""Compiled walks through the node arrays of a `Forest`."""

import numpy as np

from rled.arrays import Floats, Ints
from rled.compiled import compiled


@compiled
def sum_leaves(features: Ints, thresholds: Floats, children: Ints, values: Floats, roots: Ints, rows: Floats) -> Floats:
    sums = np.zeros((len(rows), values.shape[1]))
    for root in roots:
        for i in range(len(rows)):
            node = root
            while features[node] >= 0:
                node = children[node] + (rows[i, features[node]] > thresholds[node])
            for output in range(values.shape[1]):
                sums[i, output] += values[children[node], output]
    return sums


@compiled
def sum_leaves_by_action(
    features: Ints, thresholds: Floats, children: Ints, values: Floats, roots: Ints, rows: Floats, n_actions: int
) -> Floats:
    """One walk serves all the actions of a row, and forks only where the tree splits on the action."""
    sums = np.zeros((len(rows), n_actions))
    action_input = rows.shape[1]
    forks = np.empty((n_actions, 2), dtype=np.int64)  # a node, and the end of the actions that go on from it
    for root in roots:
        for i in range(len(rows)):
            forks[0, 0], forks[0, 1] = root, n_actions
            n_forks, first = 1, 0
            while n_forks:
                n_forks -= 1
                node, end = forks[n_forks, 0], forks[n_forks, 1]
                while features[node] >= 0:
                    threshold, left = thresholds[node], children[node]
                    if features[node] != action_input:
                        node = left + (rows[i, features[node]] > threshold)
                    elif first <= threshold < end - 1:
                        forks[n_forks, 0], forks[n_forks, 1] = left + 1, end
                        n_forks += 1
                        node, end = left, int(threshold) + 1
                    else:
                        node = left + (first > threshold)
                for action in range(first, end):
                    sums[i, action] += values[children[node], 0]
                first = end
    return sums
