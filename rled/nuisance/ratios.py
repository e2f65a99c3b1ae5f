"""What stands in for the ratio π(a|s)/b(a|s) where the very same action is too seldom taken (Demirer et al., 2019).

    ρ = 1 + (E_π φ − E_b φ)ᵀ·Cov_b(φ)⁻¹·(φ(A) − E_b φ),    all given s.

Then E_b[ρ·f(A)] = E_π[f] for each f that the actions' basis φ spans. With indicators it is the ratio itself.
"""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints
from rled.features.ridge import ridge_by_folds

_BLOCK_CELLS = 4_000_000
_RIDGE = 0.01  # of φ's overall covariance: it bounds the weights where the log has no evidence
_DEPENDENT = 0.3


@dataclass(frozen=True, eq=False)
class ProjectedRatios:
    """A whitened `basis` (A, K), each row's `means` E_b φ and `contrasts` z (N, K), and its `directions` Cov⁻¹·z."""

    basis: Floats
    means: Floats
    contrasts: Floats
    directions: Floats

    @classmethod
    def of(cls, basis: Floats, propensities: Floats, actions: Ints) -> "ProjectedRatios":
        shares = propensities.mean(axis=0)
        basis = basis - shares @ basis
        variances, vectors = np.linalg.eigh(basis.T @ (basis * shares[:, None]))
        is_used = variances > 1e-9 * variances.max()
        basis = basis @ vectors[:, is_used] / np.sqrt(variances[is_used])
        size, means = basis.shape[1], propensities @ basis
        contrasts, directions = basis[actions] - means, np.zeros_like(means)
        squares = (basis[:, :, None] * basis[:, None]).reshape(len(basis), size**2)
        for rows in np.array_split(np.arange(len(actions)), 1 + len(actions) * size**2 // _BLOCK_CELLS):
            covariances = (propensities[rows] @ squares).reshape(len(rows), size, size)
            covariances += _RIDGE * np.eye(size) - means[rows, :, None] * means[rows, None]
            directions[rows] = (1 + _RIDGE) * np.linalg.solve(covariances, contrasts[rows, :, None])[:, :, 0]
        return cls(basis, means, contrasts, directions)

    def __call__(self, probabilities: Floats, features: Floats, folds: Ints) -> Floats:
        """ρ (N,) of a policy with these `probabilities` (N, A), whose rest is left to the behaviour.

        For one that follows the logged amount, such as 5% more, the mean change in φ is regressed on the `features`.
        """
        decided = probabilities.sum(axis=1, keepdims=True)
        shifts = probabilities @ self.basis - decided * self.means
        if self.follows_the_log(probabilities):
            changes = shifts - decided * self.contrasts
            shifts = np.column_stack([_regressed(own, features, folds) for own in changes.T])
        return 1 + (shifts * self.directions).sum(axis=1)

    def follows_the_log(self, probabilities: Floats) -> bool:
        """Whether a policy's amounts depend on the logged ones, beyond what the state explains."""
        shifts = probabilities @ self.basis - probabilities.sum(axis=1, keepdims=True) * self.means
        follows = np.linalg.norm(shifts.T @ self.contrasts, 2) if shifts.size else 0.0
        chance = 8 * np.sqrt(len(shifts))
        return bool(follows > max(_DEPENDENT * np.linalg.norm(self.contrasts.T @ self.contrasts, 2), chance))


def _regressed(targets: Floats, features: Floats, folds: Ints) -> Floats:
    features = features - features.mean(axis=0)
    slopes = ridge_by_folds(features.__getitem__, targets - targets.mean(), np.ones(len(targets)), folds)
    return targets.mean() + (features * slopes[folds]).sum(axis=1)
