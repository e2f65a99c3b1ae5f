"""The criterion J = J_RL + λ·J_E of Piot, Geist and Pietquin (2014), and its subgradient.

Q is a table (U, A) over the distinct situations of the data. Its cell u·A + a is Q(u, a).
"""

import numpy as np

from rled.algos.embeddings import Embedding
from rled.arrays import Floats, Ints
from rled.data.index import Situations
from rled.data.records import Demonstrations, Transitions


class Objective:
    """J_RL = (1/N)·Σᵢ δᵢ², with δᵢ = Q(sᵢ,aᵢ) − rᵢ − γ·Σ_p β_p(sᵢ,aᵢ)·max_a Q(s′_p,a),
    J_E = (1/N_E)·Σⱼ max_a [Q(sⱼ,a) + l(aⱼ,a)] − Q(sⱼ,aⱼ), with the `margins` l of the shape (A, A).

    Each max is over the allowed actions, and is zero after a termination. An empty table adds nothing.
    """

    def __init__(
        self,
        situations: Situations,
        demonstrations: Demonstrations,
        transitions: Transitions,
        *,
        gamma: float,
        expert_weight: float,
        margins: Floats,
        embedding: Embedding,
        next_state_gradient: bool = True,
    ) -> None:
        self._n_actions = n_actions = len(margins)
        self._barred = np.where(situations.allowed, 0.0, -np.inf)
        self._cells = situations.origins * n_actions + transitions.actions
        self._successors = situations.successors
        self._rewards = transitions.rewards
        self._discounts = gamma * ~transitions.terminated
        self._embedding = embedding
        self._next_state_gradient = next_state_gradient

        # Repeated demonstrations share their a*, so it is found once for each distinct one.
        self._expert_cells = situations.demonstrated * n_actions + demonstrations.actions
        distinct_cells, self._repeats = np.unique(self._expert_cells, return_inverse=True)
        self._demonstrated, expert_actions = np.divmod(distinct_cells, n_actions)
        self._margins = margins[expert_actions] + self._barred[self._demonstrated]
        self._expert_weights = np.full(len(demonstrations), expert_weight / max(1, len(demonstrations)))

    def bellman_term(self, q: Floats) -> float:
        """J_RL."""
        residuals = self._residuals(q, (q + self._barred).max(axis=1)[self._successors])
        return float(residuals @ residuals / max(1, len(residuals)))

    def expert_term(self, q: Floats) -> float:
        """λ·J_E."""
        rivals = (q[self._demonstrated] + self._margins).max(axis=1)[self._repeats]
        return float(self._expert_weights @ (rivals - q.take(self._expert_cells)))

    def subgradient(self, q: Floats, tie_breaks: Floats) -> tuple[Ints, Floats]:
        """Theorem 3's training set: cells with signed weights, whose sum by cell is a subgradient of J at `q`.

        `tie_breaks` (U, A) holds tiny numbers that settle each argmax once for a state. Settling it for each
        sample would spread a state's weight over its actions, and erase what the log adds to the demonstrations.
        """
        ranked = q + tie_breaks
        rivals = self._demonstrated * self._n_actions + (ranked[self._demonstrated] + self._margins).argmax(axis=1)
        greedy = np.arange(0, q.size, self._n_actions) + (ranked + self._barred).argmax(axis=1)
        next_cells = greedy[self._successors]
        slopes = self._residuals(q, q.take(next_cells)) * (2 / max(1, len(next_cells)))

        cells = [self._expert_cells, rivals[self._repeats], self._cells]
        weights = [-self._expert_weights, self._expert_weights, slopes]
        if self._next_state_gradient:
            cells.append(next_cells)
            weights.append(-self._discounts * self._embedding.adjoint(slopes))
        return np.concatenate(cells), np.concatenate(weights)

    def _residuals(self, q: Floats, next_values: Floats) -> Floats:
        return q.take(self._cells) - self._rewards - self._embedding.apply(self._discounts * next_values)
