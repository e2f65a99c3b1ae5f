"""The compiled walk through the node arrays of a `Forest`."""

import numpy as np
from numpy import uint64 as unsigned

from rled.arrays import Floats, Ints
from rled.compiled import compiled

_BLOCK = 256


@compiled
def sum_leaves(
    features: Ints, thresholds: Floats, children: Ints, values: Floats, roots: Ints, rows: Floats, n_actions: int
) -> Floats:
    """The summed leaves (N·A, K) of the cells i·A + a, whose inputs are row i of `rows` (N, F) and then a.

    One walk waits for memory at each node, and ends where the processor cannot foresee it. So a block of cells goes
    down a level at a time, and those that have reached a leaf drop out.
    """
    n_rows, n_inputs = rows.shape
    sums = np.zeros((n_rows * n_actions, values.shape[1]))
    block_rows = max(1, _BLOCK // n_actions)
    inputs = np.empty((block_rows * n_actions, n_inputs + 1))
    nodes, walking = np.empty(len(inputs), dtype=np.uint32), np.empty(len(inputs), dtype=np.uint32)
    for first_row in range(0, n_rows, block_rows):
        n_cells = 0
        for row in range(first_row, min(first_row + block_rows, n_rows)):
            for action in range(n_actions):
                for i in range(n_inputs):
                    inputs[unsigned(n_cells), i] = rows[unsigned(row), i]
                inputs[unsigned(n_cells), n_inputs] = action
                n_cells += 1
        for root in roots:
            for cell in range(n_cells):
                nodes[cell], walking[cell] = root, cell
            n_walking = n_cells if features[root] >= 0 else 0
            while n_walking:
                for i in range(n_walking):
                    cell = walking[i]
                    node = nodes[cell]
                    nodes[cell] = children[node] + (inputs[cell, unsigned(features[node])] > thresholds[node])
                n_left = 0
                for i in range(n_walking):
                    cell = walking[unsigned(n_left)] = walking[i]
                    n_left += features[nodes[cell]] >= 0
                n_walking = n_left
            for output in range(values.shape[1]):
                for cell in range(n_cells):
                    sums[unsigned(first_row * n_actions + cell), output] += values[
                        unsigned(children[nodes[cell]]), output
                    ]
    return sums
