"""Ridge regression with weights for each action that are shrunk towards shared ones, from sums over the rows."""

import itertools
from dataclasses import dataclass

import numpy as np

from rled.algos.planners.smooth.halves import N_BLOCKS, N_MEMBERS, READS
from rled.arrays import Floats, Ints
from rled.data.records import Decisions
from rled.features.hinges import Hinges

# Strongest first, so that a tie goes to the simpler model.
_PENALTIES = (1e7, 1e4, 300.0, 10.0, 0.3, 1e-3)
_ACTION_FACTORS = (1e3, 30.0, 1.0)
_LINEAR_DISCOUNT = 1e-3  # linear terms extrapolate well, so they pay this share of a hinge's penalty
_CHUNK_ROWS = 10_000
_FEW_ACTIONS = 8  # up to here, predicting for every action is quicker than sorting the rows


@dataclass(frozen=True, eq=False)
class Moments:
    """For each of A actions, ΦᵀΦ (A, K, K) and ΦᵀY (A, K, O) over its rows: K features, O outputs."""

    grams: Floats
    products: Floats

    def solve(self, shared: Floats, own: Floats) -> Floats:
        """The weights w_a (A, K, O) that minimise Σ_a ‖Φ_a·w_a − Y_a‖² + Σ shared·w² + Σ_a Σ own·(w_a − w)².

        `shared` and `own` (K,) are penalties. Eliminating each w_a leaves one K × K system for w.
        """
        size = len(shared)
        both = np.concatenate([self.grams, self.products], axis=2)
        solved = np.linalg.solve(self.grams + np.diag(own), both)
        pooled = own[:, None] * solved.sum(axis=0)
        common = np.linalg.solve(pooled[:, :size] + np.diag(shared), pooled[:, size:])
        return common + solved[:, :, size:] - solved[:, :, :size] @ common

    def errors(self, weights: Floats) -> Floats:
        """Each output's squared error (O,) on these rows, less its sum of squares."""
        return (weights * (self.grams @ weights - 2 * self.products)).sum(axis=(0, 1))


@dataclass(frozen=True, eq=False)
class EnsembleRidge:
    """Each member's `weights` (N_MEMBERS, A, K, O) on `design`, around the outputs' `means` (O,)."""

    weights: Floats
    means: Floats

    @classmethod
    def fit(cls, hinges: Hinges, rows: Decisions, targets: Floats, blocks: Ints) -> "EnsembleRidge":
        """Each output of `targets` (N, O) gets the penalties with which two halves best predict each other."""
        means = targets.mean(axis=0) if len(rows) else np.zeros(targets.shape[1])
        halves = _moments(hinges, rows, targets - means, blocks)
        n_inputs, n_hinges = hinges.directions.shape
        shape = np.repeat([_LINEAR_DISCOUNT, 1.0], [1 + n_inputs, n_hinges])

        def solve(member: int, pair: tuple[float, float]) -> Floats:
            return halves[member].solve(pair[0] * shape, pair[1] * shape)

        grid = [(penalty, penalty * factor) for penalty, factor in itertools.product(_PENALTIES, _ACTION_FACTORS)]
        if not halves[0].products.any():  # constant targets leave nothing to choose
            grid = grid[:1]
        errors = [halves[0].errors(solve(1, pair)) + halves[1].errors(solve(0, pair)) for pair in grid]
        choices = np.argmin(errors, axis=0)
        weights = np.empty((N_MEMBERS, *halves[0].products.shape))
        for member, choice in itertools.product(range(N_MEMBERS), np.unique(choices)):
            weights[member][..., choices == choice] = solve(member, grid[choice])[..., choices == choice]
        return cls(weights, means)

    def predict(self, member: int, features: Floats, actions: Ints) -> Floats:
        """Outputs (N, O) from the rows' `design` (N, K)."""
        weights = self.weights[member]
        if len(weights) <= _FEW_ACTIONS:
            return self.means + (features @ weights)[actions, np.arange(len(actions))]
        outputs = np.empty((len(actions), len(self.means)))
        for action in np.unique(actions):
            outputs[actions == action] = features[actions == action] @ weights[action]
        return self.means + outputs


def design(hinges: Hinges, states: Floats) -> Floats:
    """Φ (N, K): a constant, then the hinges' features."""
    return np.column_stack([np.ones(len(states)), hinges(states)])


def _moments(hinges: Hinges, rows: Decisions, targets: Floats, blocks: Ints) -> list[Moments]:
    """Each member's sums, from one pass over the rows, of which only a chunk's features are ever held."""
    size = 1 + sum(hinges.directions.shape)
    sums = np.zeros((N_MEMBERS, hinges.standardised.schema.n_actions, size, size + targets.shape[1]))
    cells = rows.actions * N_BLOCKS + blocks
    for cell in np.unique(cells):
        (action, block), inside = divmod(cell, N_BLOCKS), np.flatnonzero(cells == cell)
        for chunk in np.array_split(inside, 1 + len(inside) // _CHUNK_ROWS):
            features = design(hinges, rows.states[chunk])
            sums[READS[:, block], action] += np.hstack([features.T @ features, features.T @ targets[chunk]])
    return [Moments(member[:, :, :size], member[:, :, size:]) for member in sums]
