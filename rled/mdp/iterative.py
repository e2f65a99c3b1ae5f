"""The compiled loops of planning: BiCGSTAB (van der Vorst, 1992) on I − γ·P_π, and the greedy step."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rled.arrays import Floats, Ints
from rled.compiled import compiled, inlined

# A residual this small, as a share of the largest value, is rounding error.
_ROUNDING = 1e-14
_SAFETY = 0.25  # the updated residual drifts from the true one


class Rows(NamedTuple):
    """A sparse matrix by rows, always of the same types so that each loop is compiled once."""

    starts: Ints
    columns: Ints
    entries: Floats

    @classmethod
    def of(cls, matrix: sparse.sparray) -> "Rows":
        rows = matrix.tocsr()
        return cls(
            rows.indptr.astype(np.uint64), rows.indices.astype(np.uint32), np.require(rows.data, float, ["C", "W"])
        )


@compiled
def take_rows(starts: Ints, columns: Ints, entries: Floats, rows: Ints) -> tuple[Ints, Ints, Floats]:
    new_starts = np.zeros(len(rows) + 1, dtype=np.uint64)
    for i, row in enumerate(rows):
        new_starts[i + 1] = new_starts[i] + starts[row + 1] - starts[row]
    new_columns, new_entries = np.empty(new_starts[-1], dtype=np.uint32), np.empty(new_starts[-1])
    for i, row in enumerate(rows):
        for k in range(starts[row + 1] - starts[row]):
            new_columns[new_starts[i] + k] = columns[starts[row] + k]
            new_entries[new_starts[i] + k] = entries[starts[row] + k]
    return new_starts, new_columns, new_entries


@compiled
def improve(
    starts: Ints,
    columns: Ints,
    entries: Floats,
    rewards: Floats,
    gamma: float,
    values: Floats,
    least_gain: float,
    q: Floats,
    actions: Ints,
) -> int:
    """Set `q` (S, A) to r + γ·P·values, and change the `actions` that gain more than `least_gain`. Return how many."""
    n_states, n_actions = rewards.shape
    n_changed = 0
    for state in range(n_states):
        best_action, best = 0, -np.inf
        for action in range(n_actions):
            expected = _row_times(starts, columns, entries, state * n_actions + action, values)
            value = q[state, action] = rewards[state, action] + gamma * expected
            best_action, best = (action if value > best else best_action), max(best, value)
        if best > q[state, actions[state]] + least_gain:
            actions[state] = best_action
            n_changed += 1
    return n_changed


@compiled
def approach(
    starts: Ints,
    columns: Ints,
    entries: Floats,
    payoffs: Floats,
    gamma: float,
    values: Floats,
    reduction: float,
    max_steps: int,
) -> bool:
    """Move `values` towards (I − γ·chain)⁻¹·payoffs, and say whether the goal was met within `max_steps`.

    The residual is the change that a Gauss-Seidel sweep would make, which preconditions the system at no cost. The
    goal is a residual of `reduction` times the first, or of rounding error. It is checked on a fresh residual, from
    which the method starts again after a breakdown.
    """
    size = len(values)
    residual, shadow, direction = np.empty(size), np.empty(size), np.empty(size)
    moved, smoothed = np.empty(size), np.empty(size)
    goal, n_steps = -1.0, 0
    while True:
        for i in range(size):
            moved[i] = values[i]
        for i in range(size):
            moved[i] = payoffs[i] + gamma * _row_times(starts, columns, entries, i, moved)
            residual[i] = shadow[i] = direction[i] = moved[i] - values[i]
        rho = _dot(residual, residual)
        if not np.isfinite(rho):
            return False
        goal = reduction * _largest(residual) if goal < 0 else goal
        if _largest(residual) <= max(goal, _ROUNDING * _largest(values)):
            return True
        if n_steps >= max_steps:
            return False
        while n_steps < max_steps:
            n_steps += 1
            _apply(starts, columns, entries, gamma, direction, moved)
            alpha = rho / _dot(shadow, moved)
            if not np.isfinite(alpha):
                return False
            for i in range(size):
                residual[i] -= alpha * moved[i]
            _apply(starts, columns, entries, gamma, residual, smoothed)
            omega = _dot(smoothed, residual) / max(_dot(smoothed, smoothed), 1e-300)
            for i in range(size):
                values[i] += alpha * direction[i] + omega * residual[i]
                residual[i] -= omega * smoothed[i]
            rho, last_rho = _dot(shadow, residual), rho
            beta = (rho / last_rho) * (alpha / omega)
            if _largest(residual) <= max(goal, _SAFETY * _ROUNDING * _largest(values)) or not 0 < abs(beta) < np.inf:
                break
            for i in range(size):
                direction[i] = residual[i] + beta * (direction[i] - omega * moved[i])


@inlined
def _apply(starts: Ints, columns: Ints, entries: Floats, gamma: float, vector: Floats, product: Floats) -> None:
    """Set `product` to the `vector` less a sweep of it without payoffs."""
    for i in range(len(vector)):
        product[i] = vector[i]
    for i in range(len(vector)):
        product[i] = gamma * _row_times(starts, columns, entries, i, product)
    for i in range(len(vector)):
        product[i] = vector[i] - product[i]


@inlined
def _row_times(starts: Ints, columns: Ints, entries: Floats, row: int, vector: Floats) -> float:
    total = 0.0
    for k in range(starts[np.uint64(row)], starts[np.uint64(row + 1)]):
        total += entries[k] * vector[columns[k]]
    return total


@inlined
def _dot(first: Floats, second: Floats) -> float:
    """BLAS's last digits would depend on its threads."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inlined
def _largest(vector: Floats) -> float:
    """max |x|. Without their signs, floats are ordered like their bits, whose maximum the compiler can vectorise."""
    bits, largest = vector.view(np.int64), 0
    for i in range(len(bits)):
        largest = max(largest, bits[i] & 0x7FFFFFFFFFFFFFFF)
    return float(np.int64(largest).view(np.float64))
