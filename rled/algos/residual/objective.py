"""The criterion J = J_RL + λ·J_E of Piot, Geist and Pietquin (2014), and its subgradient.

Q is a table (U, A) over the distinct situations of the data. Its cell u·A + a is Q(u, a).
"""

import numpy as np
from numpy import uint64 as unsigned

from rled.algos.residual.embeddings import Embedding
from rled.arrays import Floats, Ints
from rled.compiled import compiled, inlined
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
        n_actions = len(margins)
        self._barred = np.where(situations.allowed, 0.0, -np.inf)
        self._cells = situations.origins * n_actions + transitions.actions
        self._successors = situations.successors
        self._rewards = np.array(transitions.rewards)
        self._discounts = gamma * ~transitions.terminated
        self._next_state_shares = self._discounts * next_state_gradient
        self._embedding = embedding

        # Repeated demonstrations share their a*, so they count as one with the sum of their weights.
        expert_cells = situations.demonstrated * n_actions + demonstrations.actions
        self._expert_cells, repeats = np.unique(expert_cells, return_counts=True)
        self._demonstrated, expert_actions = np.divmod(self._expert_cells, n_actions)
        self._margins = margins[expert_actions] + self._barred[self._demonstrated]
        self._expert_weights = repeats * (expert_weight / max(1, len(demonstrations)))

    def bellman_term(self, q: Floats) -> float:
        """J_RL."""
        _, residuals = self._residuals(q, np.zeros_like(q))
        return float(residuals @ residuals / max(1, len(residuals)))

    def expert_term(self, q: Floats) -> float:
        """λ·J_E."""
        rivals = (q[self._demonstrated] + self._margins).max(axis=1)
        return float(self._expert_weights @ (rivals - q.take(self._expert_cells)))

    def subgradient(self, q: Floats, tie_breaks: Floats) -> Floats:
        """Theorem 3's training set, as the weights (U·A, 2) of the labels -1 and +1 on each cell.

        The second column less the first is a subgradient of J at `q`.

        `tie_breaks` (U, A) holds tiny numbers that settle each argmax once for a state. Settling it for each
        sample would spread a state's weight over its actions, and erase what the log adds to the demonstrations.
        """
        weights = np.zeros((q.size, 2))
        _add_demonstrations(
            weights, q, tie_breaks, self._expert_cells, self._demonstrated, self._margins, self._expert_weights
        )
        if len(self._cells):
            next_cells, residuals = self._residuals(q, tie_breaks)
            _add_transitions(
                weights, self._cells, residuals, next_cells, self._embedding.adjoint(residuals), self._next_state_shares
            )
        return weights

    def _residuals(self, q: Floats, tie_breaks: Floats) -> tuple[Ints, Floats]:
        """For each transition, the cell of its next state's best action, and δ."""
        next_cells, next_values = np.empty_like(self._cells), np.empty_like(self._rewards)
        _look_ahead(next_cells, next_values, q, tie_breaks, self._barred, self._successors, self._discounts)
        residuals = self._embedding.apply(next_values)
        _subtract_from_q(residuals, q, self._cells, self._rewards)
        return next_cells, residuals


@inlined
def _best_cell(q: Floats, tie_breaks: Floats, situation: int, bonuses: Floats, row: int) -> int:
    """The cell of argmax_a [Q(situation, a) + bonuses[row, a]]."""
    best_action, best = 0, -np.inf
    for action in range(q.shape[1]):
        value = q[situation, action] + tie_breaks[situation, action] + bonuses[row, action]
        best_action, best = (action if value > best else best_action), max(best, value)
    return situation * q.shape[1] + best_action


@compiled
def _look_ahead(
    cells: Ints, values: Floats, q: Floats, tie_breaks: Floats, barred: Floats, successors: Ints, discounts: Floats
) -> None:
    """Write the cell of each next state's best action, and its discounted value."""
    best_cells, flat = np.empty(len(q), dtype=np.uint64), q.ravel()
    for situation in range(len(q)):
        best_cells[situation] = _best_cell(q, tie_breaks, situation, barred, situation)
    for i in range(len(successors)):
        cell = cells[i] = best_cells[unsigned(successors[i])]
        values[i] = discounts[i] * flat[cell]


@compiled
def _subtract_from_q(values: Floats, q: Floats, cells: Ints, rewards: Floats) -> None:
    """Turn the expected next `values` into δ."""
    flat = q.ravel()
    for i in range(len(cells)):
        values[i] = flat[unsigned(cells[i])] - rewards[i] - values[i]


@compiled
def _add_demonstrations(
    weights: Floats, q: Floats, tie_breaks: Floats, cells: Ints, situations: Ints, margins: Floats, sizes: Floats
) -> None:
    """−λ/N_E on the expert's action, and +λ/N_E on a*."""
    for j in range(len(cells)):
        _add(weights, cells[j], -sizes[j])
        _add(weights, _best_cell(q, tie_breaks, situations[j], margins, j), sizes[j])


@compiled
def _add_transitions(
    weights: Floats, cells: Ints, residuals: Floats, next_cells: Ints, passed_on: Floats, discounts: Floats
) -> None:
    """+2δ/N on the logged action, and −2γ·Bᵀδ/N on the next state's best; Bᵀδ is `passed_on`."""
    share = 2 / len(cells)
    for i in range(len(cells)):
        _add(weights, cells[i], share * residuals[i])
        _add(weights, next_cells[i], -discounts[i] * (share * passed_on[i]))


@inlined
def _add(weights: Floats, cell: int, signed_weight: float) -> None:
    """A sample whose label is the sign, and whose weight the size."""
    weights[unsigned(cell), unsigned(signed_weight > 0)] += abs(signed_weight)
