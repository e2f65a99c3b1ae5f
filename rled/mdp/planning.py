"""Exact policy evaluation and policy iteration on sparse dynamics.

`continuation` is P with the chances of ending left out, so its rows may sum to less than 1. With γ = 1, every
policy must end its episodes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from rled.arrays import Bools, Floats, Ints
from rled.errors import RledError

OPTIMALITY_TOLERANCE = 1e-8
_DENSE_LIMIT = 200
_FACTOR_LIMIT = 2000
_RESIDUAL_TOLERANCE = 1e-13
_MAX_IMPROVEMENTS = 10_000


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimal `values` (S,) and `q` (S, A), and the first of the optimal `actions` (S,) in each state."""

    values: Floats
    q: Floats
    actions: Ints


def chain_of(continuation: sparse.csr_array, policy: Floats | Ints) -> sparse.csr_array:
    """P_π (S, S), for action probabilities (S, A) or actions (S,)."""
    n_pairs, n_states = continuation.shape
    n_actions = n_pairs // n_states
    if policy.ndim == 1:
        return continuation[np.arange(n_states) * n_actions + policy]
    states, actions = np.nonzero(policy)
    choices = sparse.csr_array((policy[states, actions], (states, states * n_actions + actions)), (n_states, n_pairs))
    return choices @ continuation


def discounted_sum(chain: sparse.csr_array, payoffs: Floats, gamma: float, guess: Floats | None = None) -> Floats:
    """Σ_t γᵗ·chainᵗ·payoffs = (I − γ·chain)⁻¹·payoffs, for payoffs (S,).

    Factors of a large sparse matrix fill in, so large systems are solved by iteration, down to rounding error.
    """
    n_states = len(payoffs)
    try:
        if n_states <= _DENSE_LIMIT:
            return np.linalg.solve(np.eye(n_states) - gamma * chain.toarray(), payoffs)
        system = sparse.eye_array(n_states, format="csr") - gamma * chain
        if n_states > _FACTOR_LIMIT:
            sums, _ = linalg.bicgstab(system, payoffs, guess, rtol=_RESIDUAL_TOLERANCE, maxiter=5000)
            if np.abs(system @ sums - payoffs).max() <= 100 * _RESIDUAL_TOLERANCE * np.abs(sums).max():
                return sums
        return linalg.splu(system.T.tocsc()).solve(np.asarray(payoffs, dtype=float), trans="T")
    except (np.linalg.LinAlgError, RuntimeError) as error:
        raise RledError("a policy never ends its episodes, so it has no value at gamma=1") from error


def evaluate_policy(continuation: sparse.csr_array, rewards: Floats, gamma: float, policy: Floats) -> Floats:
    """V^π = (I − γP_π)⁻¹ r_π, of the shape (S,)."""
    return discounted_sum(chain_of(continuation, policy), (policy * rewards).sum(axis=1), gamma)


def occupancy(continuation: sparse.csr_array, start: Floats, gamma: float, policy: Floats | Ints) -> Floats:
    """The expected discounted number of visits (S,) to each state: (I − γP_πᵀ)⁻¹ start."""
    return discounted_sum(chain_of(continuation, policy).T, start, gamma)


def solve(
    continuation: sparse.csr_array,
    rewards: Floats,
    gamma: float,
    allowed: Bools | None = None,
    initial_actions: Ints | None = None,
) -> Solution:
    """Policy iteration among the `allowed` (S, A) actions; the others get q = -inf."""
    offered = rewards if allowed is None else np.where(allowed, rewards, -np.inf)
    states = np.arange(len(rewards))
    actions = offered.argmax(axis=1) if initial_actions is None else initial_actions
    values = None
    for _ in range(_MAX_IMPROVEMENTS):
        values = discounted_sum(chain_of(continuation, actions), rewards[states, actions], gamma, values)
        q = offered + gamma * (continuation @ values).reshape(rewards.shape)
        greedy = q.argmax(axis=1)
        best, scale = q[states, greedy], np.abs(values).max()
        # Changing an action only for a real gain keeps rounding errors from causing a cycle.
        improves = best > q[states, actions] + 1e-11 * scale
        if not improves.any():
            is_optimal = q >= best[:, None] - OPTIMALITY_TOLERANCE * min(1.0, scale)
            return Solution(values, q, is_optimal.argmax(axis=1))
        actions = np.where(improves, greedy, actions)
    raise RledError(f"policy iteration did not settle in {_MAX_IMPROVEMENTS} steps")
