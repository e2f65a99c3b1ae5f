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
from rled.mdp.iterative import Rows, approach, improve, take_rows

OPTIMALITY_TOLERANCE = 1e-8
_DENSE_LIMIT = 200
_FACTOR_LIMIT = 2000
_STEPS_BEFORE_FACTORING = 100
_STEPS_ON_LARGE_SYSTEMS = 5000
_ROUGH_EVALUATIONS = 50
_ROUGH_REDUCTION = 0.05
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
    starts = np.searchsorted(states, np.arange(n_states + 1))
    choices = sparse.csr_array((policy[states, actions], states * n_actions + actions, starts), (n_states, n_pairs))
    return choices @ continuation


def discounted_sum(chain: sparse.csr_array, payoffs: Floats, gamma: float) -> Floats:
    """Σ_t γᵗ·chainᵗ·payoffs = (I − γ·chain)⁻¹·payoffs, for payoffs (S,), down to rounding error."""
    return _evaluate(Rows.of(chain), np.array(payoffs, dtype=float), gamma, np.zeros(len(payoffs)), 0.0)[0]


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
    """Policy iteration among the `allowed` (S, A) actions; the others get q = -inf.

    While the policy still changes, a rough evaluation serves as well as an exact one. The last is always exact, and so
    are all after the first `_ROUGH_EVALUATIONS`, which guarantees an end.
    """
    offered = np.require(rewards if allowed is None else np.where(allowed, rewards, -np.inf), float, ["C", "W"])
    actions = offered.argmax(axis=1) if initial_actions is None else initial_actions.astype(np.int64)
    rows, first_pairs = Rows.of(continuation), np.arange(0, offered.size, offered.shape[1])
    values: Floats = np.zeros(len(offered))
    q, n_changed = np.empty(offered.shape), len(actions)
    for n_rounds in range(_MAX_IMPROVEMENTS):
        reduction = _ROUGH_REDUCTION if n_changed and n_rounds < _ROUGH_EVALUATIONS else 0.0
        pairs = first_pairs + actions
        chain, payoffs = Rows(*take_rows(*rows, pairs)), np.asarray(rewards.take(pairs), dtype=float)
        values, is_exact = _evaluate(chain, payoffs, gamma, values, reduction)
        scale = np.abs(values).max()
        # Changing an action only for a real gain keeps rounding errors from causing a cycle.
        n_changed = improve(*rows, offered, float(gamma), values, 1e-11 * scale, q, actions)
        if is_exact and not n_changed:
            is_optimal = q >= q.take(first_pairs + actions)[:, None] - OPTIMALITY_TOLERANCE * min(1.0, scale)
            return Solution(values, q, is_optimal.argmax(axis=1))
    raise RledError(f"policy iteration did not settle in {_MAX_IMPROVEMENTS} steps")


def _evaluate(chain: Rows, payoffs: Floats, gamma: float, guess: Floats, reduction: float) -> tuple[Floats, bool]:
    """Values whose residual is at most `reduction` times that of the `guess`, and whether they are exact.

    Iteration is the faster way where the chain mixes well, and the only way where a large one's factors would fill in.
    At γ = 1, only factors show that a policy never ends.
    """
    n_states = len(payoffs)
    is_large = n_states > _FACTOR_LIMIT
    if gamma < 1 or is_large:
        values, max_steps = guess.copy(), _STEPS_ON_LARGE_SYSTEMS if is_large else _STEPS_BEFORE_FACTORING
        if approach(*chain, payoffs, float(gamma), values, reduction, max_steps):
            return values, reduction == 0
    matrix = sparse.csr_array((chain.entries, chain.columns, chain.starts), (n_states, n_states))
    try:
        if n_states <= _DENSE_LIMIT:
            return np.linalg.solve(np.eye(n_states) - gamma * matrix.toarray(), payoffs), True
        system = sparse.eye_array(n_states, format="csr") - gamma * matrix
        return linalg.splu(system.T.tocsc()).solve(payoffs, trans="T"), True
    except (np.linalg.LinAlgError, RuntimeError) as error:
        raise RledError("a policy never ends its episodes, so it has no value at gamma=1") from error
