"""Newton's equations for APID on tabular features, solved state by state.

The smooth part of the criterion is f(w) = Σ_c d_c·(w_c − o_c − y_c)² + λ_w·‖w‖² over the cells c = (state, action).
The backups y = G·v read only the values v of the cells that the policy takes. Every other cell touches only its own
state's values and backups, so it is eliminated within that state, and a dense system over v is left.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from rled.arrays import Floats, Ints
from rled.compiled import compiled


class TabularQuadratic:
    """f, from the `shares` d (K, A), the `offset` o (K·A,), and `backups` (K·A, M) of the values in M `cells`."""

    def __init__(self, shares: Floats, offset: Floats, backups: sparse.csr_array, cells: Ints, ridge: float) -> None:
        self._shares, self._offset, self._ridge = shares, offset, ridge
        self._taken, positions = np.unique(cells, return_inverse=True)
        self._backups = (backups.indptr.astype(np.int64), positions[backups.indices], backups.data)
        n_states, n_actions = shares.shape
        self._positions = np.full(shares.shape, -1)
        self._positions.flat[self._taken] = np.arange(len(self._taken))
        self._swept = np.zeros((n_states, 2 * n_actions, 2 * n_actions))
        self._reduced = np.zeros((len(self._taken),) * 2)
        self._is_swept = False

    def gradient(self, weights: Floats) -> Floats:
        """∇f (K, A) at `weights` (K, A)."""
        return _gradient(weights, self._shares, self._offset, self._ridge, self._taken, *self._backups)

    def factor(self, penalties: Floats, changed: Ints) -> bool:
        """Prepare to solve with ∇²f plus a block (A, A) of `penalties` for each state.

        `changed` lists the states whose blocks differ from the last call's: all of them at first. Returns False if
        rounding errors outweigh the ridge, so that there is no factor.
        """
        layout = (self._positions, *self._backups)
        if self._is_swept:
            _spread(self._reduced, -1.0, changed, self._swept, *layout)
        _sweep(self._swept, changed, self._shares, self._ridge, penalties, self._positions)
        _spread(self._reduced, 1.0, changed, self._swept, *layout)
        self._is_swept = True
        self._factor, failed = lapack.dpotrf(self._reduced.T, lower=True, clean=False)
        return not failed

    def solve(self, target: Floats) -> Floats:
        """x (K, A) with (∇²f + penalties)·x = `target` (K, A)."""
        layout = (self._swept, self._positions, *self._backups)
        values = _reduce(target, len(self._taken), *layout)
        if len(values):
            values, _ = lapack.dpotrs(self._factor, values, lower=True)
        return _expand(target, values, *layout)


@compiled
def _gradient(
    weights: Floats, shares: Floats, offset: Floats, ridge: float, taken: Ints, starts: Ints, reads: Ints, rates: Floats
) -> Floats:
    flat, flat_shares, gradient = weights.ravel(), shares.ravel(), np.zeros(weights.size)
    for cell in range(weights.size):
        residual = flat[cell] - offset[cell]
        for i in range(starts[cell], starts[cell + 1]):
            residual -= rates[i] * flat[taken[reads[i]]]
        slope = 2 * flat_shares[cell] * residual
        gradient[cell] += slope + 2 * ridge * flat[cell]
        for i in range(starts[cell], starts[cell + 1]):
            gradient[taken[reads[i]]] -= rates[i] * slope
    return gradient.reshape(weights.shape)


@compiled
def _sweep(swept: Floats, states: Ints, shares: Floats, ridge: float, penalties: Floats, positions: Ints) -> None:
    """Each state's Hessian over its A values and then its A backups, swept on the cells that are not taken.

    Sweeping on N turns the blocks NN, NR and RR into −NN⁻¹, NN⁻¹·NR and the Schur complement RR − RN·NN⁻¹·NR.
    """
    n_actions = shares.shape[1]
    size = 2 * n_actions
    for state in states:
        block = swept[state]
        block[:] = 0
        for action in range(n_actions):
            curvature, backup = 2 * shares[state, action], n_actions + action
            for other in range(n_actions):
                block[action, other] = penalties[state, action, other]
            block[action, action] += curvature + 2 * ridge
            block[action, backup] = block[backup, action] = -curvature
            block[backup, backup] = curvature
        for pivot in range(n_actions):
            if positions[state, pivot] >= 0:
                continue
            inverse = 1 / block[pivot, pivot]
            for row in range(size):
                if row != pivot and block[row, pivot] != 0:
                    ratio = block[row, pivot] * inverse
                    for column in range(size):
                        block[row, column] -= ratio * block[pivot, column]
                    block[row, pivot] = ratio
            for column in range(size):
                block[pivot, column] *= inverse
            block[pivot, pivot] = -inverse


@compiled
def _spread(
    reduced: Floats, sign: float, states: Ints, swept: Floats, positions: Ints, starts: Ints, reads: Ints, rates: Floats
) -> None:
    """Add the states' Schur complements, times `sign`, to the system over v."""
    n_actions = positions.shape[1]
    for state in states:
        for action in range(n_actions):
            cell, own, backup = state * n_actions + action, positions[state, action], n_actions + action
            for other in range(n_actions):
                other_cell, other_own = state * n_actions + other, positions[state, other]
                if own >= 0 and other_own >= 0:
                    reduced[own, other_own] += sign * swept[state, action, other]
                mixed, both = sign * swept[state, backup, other], sign * swept[state, backup, n_actions + other]
                for i in range(starts[cell], starts[cell + 1]):
                    if other_own >= 0:
                        reduced[reads[i], other_own] += mixed * rates[i]
                        reduced[other_own, reads[i]] += mixed * rates[i]
                    if both != 0:
                        for j in range(starts[other_cell], starts[other_cell + 1]):
                            reduced[reads[i], reads[j]] += both * rates[i] * rates[j]


@compiled
def _reduce(
    target: Floats, size: int, swept: Floats, positions: Ints, starts: Ints, reads: Ints, rates: Floats
) -> Floats:
    """The right-hand side of the system over v."""
    n_states, n_actions = target.shape
    reduced = np.zeros(size)
    for state in range(n_states):
        for action in range(n_actions):
            on_value, on_backup, cell = target[state, action], 0.0, state * n_actions + action
            for other in range(n_actions):
                eliminated = target[state, other] if positions[state, other] < 0 else 0.0
                on_value -= swept[state, action, other] * eliminated
                on_backup -= swept[state, n_actions + action, other] * eliminated
            if positions[state, action] >= 0:
                reduced[positions[state, action]] += on_value
            for i in range(starts[cell], starts[cell + 1]):
                reduced[reads[i]] += rates[i] * on_backup
    return reduced


@compiled
def _expand(
    target: Floats, values: Floats, swept: Floats, positions: Ints, starts: Ints, reads: Ints, rates: Floats
) -> Floats:
    """The whole solution from its `values` v."""
    n_states, n_actions = target.shape
    solution, known = np.zeros(target.shape), np.zeros(2 * n_actions)
    for state in range(n_states):
        for action in range(n_actions):
            own, cell, backup = positions[state, action], state * n_actions + action, 0.0
            for i in range(starts[cell], starts[cell + 1]):
                backup += rates[i] * values[reads[i]]
            known[action], known[n_actions + action] = values[own] if own >= 0 else target[state, action], backup
        for action in range(n_actions):
            value = 0.0
            for other in range(2 * n_actions):
                value -= swept[state, action, other] * known[other]
            solution[state, action] = value if positions[state, action] < 0 else known[action]
    return solution
