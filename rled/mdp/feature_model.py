"""The MDP\\R of apprenticeship learning: dynamics with k reward features φ in place of a reward."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rled.arrays import Bools, Floats, Ints
from rled.data.index import StateIndex
from rled.errors import RledError
from rled.mdp.model import Dynamics, RewardFeatures
from rled.mdp.planning import occupancy


@dataclass(frozen=True, eq=False)
class FeatureModel:
    """`transitions` P, `start` (S,) and `features` φ (S, k) in [−1, 1].

    Nothing terminates here. An episode that ends stays for ever in one of the `endings` (S,), and keeps its
    features; otherwise ending would count as good or bad by the features' offset alone. `states` holds the rows of
    the first states. Any others are absorbing states that the model has added; `outside` (S,) marks the one, s₀,
    that stands for all that is unknown.
    """

    states: Floats
    transitions: sparse.csr_array
    start: Floats
    features: sparse.csr_array
    gamma: float
    endings: Bools
    outside: Bools

    def __post_init__(self) -> None:
        if not self.gamma < 1:
            raise RledError(f"gamma={self.gamma:g}: feature expectations need a discount below 1")
        if not (np.abs(self.features.data) <= 1 + 1e-9).all():
            raise RledError("reward features must lie between -1 and 1")

    @classmethod
    def of(cls, dynamics: Dynamics, features: RewardFeatures, gamma: float) -> "FeatureModel":
        ends = dynamics.terminal.repeat(dynamics.n_actions)
        transitions = redirect(dynamics.transitions, ends, np.flatnonzero(ends) // dynamics.n_actions)
        values = sparse.csr_array(features.values)[feature_rows(features, dynamics.states)]
        return cls(
            dynamics.states,
            transitions,
            dynamics.start,
            values,
            gamma,
            dynamics.terminal,
            np.zeros_like(dynamics.terminal),
        )

    @property
    def n_states(self) -> int:
        return len(self.start)

    @property
    def n_actions(self) -> int:
        return int(self.transitions.shape[0]) // self.n_states

    def visits(self, policy: Floats | Ints) -> Floats:
        """The discounted visits (S,) of action probabilities (S, A) or actions (S,)."""
        return occupancy(self.transitions, self.start, self.gamma, policy)

    def expectations(self, policy: Floats | Ints) -> Floats:
        """μ(π) = E[Σ_t γᵗ·φ(s_t)], of the shape (k,)."""
        return self.visits(policy) @ self.features

    def induced(self, known: Bools) -> "FeatureModel":
        """M_Z of Definition 1 in Syed and Schapire (2007), for the pairs Z marked in `known` (S, A).

        Its last state is s₀, with φ = −1. Every other pair leads there, as does every step into a state that has
        no pair in Z.
        """
        n_states, n_actions = known.shape
        known = known | self.endings[:, None]
        targets = np.where(known.any(axis=1), np.arange(n_states), n_states)
        steps, shape = self.transitions.tocoo(), ((n_states + 1) * n_actions, n_states + 1)
        transitions = sparse.csr_array((steps.data, (steps.row, targets[steps.col])), shape)
        is_unknown = np.append(~known, np.ones(n_actions, dtype=bool))
        return FeatureModel(
            self.states,
            redirect(transitions, is_unknown, np.full(is_unknown.sum(), n_states)),
            np.append(self.start, 0),
            sparse.vstack([self.features, sparse.csr_array(-np.ones((1, self.features.shape[1])))], format="csr"),
            self.gamma,
            endings=np.append(self.endings, False),
            outside=np.append(self.outside, True),
        )


def redirect(transitions: sparse.csr_array, pairs: Bools, targets: Ints) -> sparse.csr_array:
    """P, with each of the marked `pairs` (S·A,) leading to its target for certain."""
    jumps = sparse.csr_array((np.ones(len(targets)), (np.flatnonzero(pairs), targets)), transitions.shape)
    return sparse.csr_array(sparse.diags_array(1.0 - pairs) @ transitions + jumps)


def feature_rows(features: RewardFeatures, states: Floats) -> Ints:
    """For each state, its row in `features.values`."""
    rows = StateIndex.of(features.states).find(states)
    if (rows < 0).any():
        raise RledError(f"the state {states[rows.argmin()].tolist()} has no reward features")
    return rows
