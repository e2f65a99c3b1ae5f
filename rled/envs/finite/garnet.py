"""Garnets with a topology: section 5.1 of Piot, Geist and Pietquin (2014)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy import sparse

from rled.arrays import Floats, Ints
from rled.data.schema import Schema
from rled.envs.base import Environment
from rled.errors import RledError
from rled.mdp.model import Dynamics, FiniteMDP, RewardFeatures
from rled.mdp.sampling import draw
from rled.settings import Count, Discount, Positive

MAX_ENTRIES = 50_000_000
_REJECTION_ROUNDS = 30


@dataclass(frozen=True)
class Garnet(Environment):
    """A random MDP on the grid {1..side}^dimensions, in which a tenth of the states pay 1.

    Each state and action has `branching` distinct next states, drawn without replacement with the weights
    exp(−‖s−s′‖²/2σ). Their probabilities are the pieces of the unit interval between random cuts.
    """

    dimensions: Annotated[int, Meta(ge=1, le=24)] = 3
    side: Annotated[int, Meta(ge=2, le=1000)] = 5
    actions: Annotated[int, Meta(ge=2, le=256)] = 5
    branching: Count = 5
    sigma: Positive = 1.0
    gamma: Discount = 0.99

    n_envs = 100
    n_datasets = 10

    def __post_init__(self) -> None:
        if self.branching > self.n_states:
            raise RledError(f"env.branching={self.branching}: expected at most the {self.n_states} states")
        if self.n_states * self.actions * self.branching > MAX_ENTRIES:
            raise RledError(f"env.side ** env.dimensions × env.actions × env.branching is limited to {MAX_ENTRIES:,}")

    @property
    def n_states(self) -> int:
        return int(self.side**self.dimensions)

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        grid = np.indices((self.side,) * self.dimensions).reshape(self.dimensions, -1).T
        n_pairs = self.n_states * self.actions
        successors = self._successors(grid, rng)
        cuts = np.sort(rng.random((n_pairs, self.branching - 1)), axis=1)
        probabilities = np.diff(cuts, axis=1, prepend=0, append=1)
        transitions = sparse.csr_array(
            (probabilities.ravel(), successors.ravel(), np.arange(n_pairs + 1) * self.branching),
            (n_pairs, self.n_states),
        )
        transitions.sort_indices()
        rewards = np.zeros((self.n_states, self.actions))
        rewards[rng.choice(self.n_states, max(1, self.n_states // 10), replace=False)] = 1

        schema = Schema.numeric([f"x{i + 1}" for i in range(self.dimensions)], range(self.actions))
        dynamics = Dynamics(schema, grid + 1.0, transitions, np.full(self.n_states, 1 / self.n_states))
        return FiniteMDP(dynamics, rewards, self.gamma, reward_features=RewardFeatures.indicators(dynamics.states))

    def _successors(self, grid: Ints, rng: np.random.Generator) -> Ints:
        """The next states (S·A, branching).

        The weights are a product over coordinates, so a draw needs no pass over all states. Drawing again after
        a repeat is the same as drawing without replacement.
        """
        origins = grid.repeat(self.actions, axis=0)
        positions = np.arange(self.side)
        weights: Floats = np.exp(-((positions[:, None] - positions) ** 2) / (2 * self.sigma))
        chosen = np.zeros((len(origins), self.branching), dtype=np.int64)
        for k in range(self.branching):
            pending = np.arange(len(origins))
            for _ in range(_REJECTION_ROUNDS):
                coordinates = [draw(weights[column], rng.random(len(pending))) for column in origins[pending].T]
                chosen[pending, k] = np.ravel_multi_index(coordinates, (self.side,) * self.dimensions)
                pending = pending[(chosen[pending, :k] == chosen[pending, k, None]).any(axis=1)]
                if not len(pending):
                    break
            # With a small σ nearly every draw repeats. The Gumbel trick draws the few that are left directly.
            for pair in pending:
                keys = rng.gumbel(size=len(grid)) - ((grid - origins[pair]) ** 2).sum(axis=1) / (2 * self.sigma)
                keys[chosen[pair, :k]] = -np.inf
                chosen[pair, k] = keys.argmax()
        return chosen
