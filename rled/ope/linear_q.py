"""V^π = ψᵀθ on a smooth basis, in closed form: least-squares temporal differences (Bradtke and Barto, 1996).

    M = Σ ρ·ψ·(ψ − γ·ψ′)ᵀ + λI,    θ = θ_b + M⁻¹·Σ ρ·ψ·δ_b,    w_i = ρ_i·ψ_iᵀ·M⁻ᵀ·mean ψ(s₀),

where ψ′ = ψ(s′), and 0 at an end. The ratios ρ account for the actions, so the basis has only to explain where π
leads. The ridge pulls towards the behaviour's own solution θ_b, whose residuals are δ_b; it spares the constant.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints
from rled.features.ridge import ridge_by_evidence
from rled.features.smooth import SmoothBasis
from rled.ope.fitted_q import FittedQ, Values
from rled.ope.logged import Logged

_MOST_ROWS = 50_000
_UNDERSMOOTHING = 0.03
_ROWS_A_FEATURE = 5


@dataclass(frozen=True, eq=False)
class _Solution:
    """θ (k, 1 + folds) from all rows and then without each fold, and M⁻ᵀ·mean ψ(s₀)."""

    thetas: Floats
    riesz: Floats
    unseen_variance: float


class LinearQ:
    """θ and M come from a sample of the rows, and are then applied to all of them."""

    def __init__(self, logged: Logged, basis: SmoothBasis, rng: np.random.Generator) -> None:
        self._logged, self._basis = logged, basis
        self._rows = np.sort(rng.permutation(len(logged.log))[:_MOST_ROWS])
        self._psi, self._differences = self._features(self._rows)
        starts = logged.starts[:: 1 + len(logged.starts) // _MOST_ROWS]
        self._start = np.average(basis(logged.log.states[starts]), axis=0, weights=logged.weights[starts])
        self._n_folds = int(logged.folds.max()) + 1
        self._behaviour = self._solve(np.ones(len(logged.log)), np.zeros((self._psi.shape[1], 1 + self._n_folds)))

    def fit(self, ratios: Sequence[Floats | None]) -> list[FittedQ]:
        """For each policy's ρ (N,), where None stands for the logged behaviour."""
        logged, n_rows = self._logged, len(self._logged.log)
        solutions = [self._behaviour if each is None else self._solve(each, self._behaviour.thetas) for each in ratios]
        parts = np.zeros((len(ratios), 5, n_rows))
        for rows in np.array_split(np.arange(n_rows), -(-n_rows // _MOST_ROWS)):
            psi, differences = self._features(rows) if n_rows > _MOST_ROWS else (self._psi, self._differences)
            held_out = np.arange(len(rows)), 1 + logged.folds[rows]
            for part, solution in zip(parts, solutions, strict=True):
                values, residuals = (
                    psi @ solution.thetas,
                    logged.log.rewards[rows, None] - differences @ solution.thetas,
                )
                part[:, rows] = (
                    values[:, 0],
                    residuals[:, 0],
                    values[held_out],
                    residuals[held_out],
                    psi @ solution.riesz,
                )
        fits = []
        for part, each, solution in zip(parts, ratios, solutions, strict=True):
            weights = part[4] * logged.weights * (1 if each is None else each)
            # Residuals on the rows that made the fit are too small, and those on held-out rows too large.
            squares = [(logged.per_episode(weights * part[i]) ** 2).sum() for i in (1, 3)]
            unseen = solution.unseen_variance + max(np.sqrt(squares[0] * squares[1]) - squares[0], 0)
            fits.append(
                FittedQ(Values(*part[:2]), Values(*part[2:4]), weights, unseen, state_weights=part[4] * logged.weights)
            )
        return fits

    def _features(self, rows: Ints) -> tuple[Floats, Floats]:
        """ψ and ψ − γ·ψ′."""
        log, discounts, psi = self._logged.log, self._logged.discounts, self._basis(self._logged.log.states[rows])
        return psi, psi - discounts[rows, None] * self._basis(log.next_states[rows]) if discounts.any() else psi

    def _solve(self, ratios: Floats, prior: Floats) -> _Solution:
        logged, masses = self._logged, (ratios * self._logged.weights)[self._rows]
        if not masses.any():
            return _Solution(prior, np.zeros(len(prior)), 0.0)
        # In units of effective rows, so that λ means the same however uneven the ratios are.
        unit, follows = masses @ masses / masses.sum(), np.flatnonzero(masses)
        masses, folds = masses[follows] / unit, logged.folds[self._rows[follows]]
        k = int(np.clip(masses.sum() // _ROWS_A_FEATURE, 1, len(prior)))
        psi, differences = self._psi[follows, :k], self._differences[follows]
        residuals = logged.log.rewards[self._rows[follows], None] - differences @ prior
        left = psi * masses[:, None]
        moments = np.array([left[folds == fold].T @ differences[folds == fold, :k] for fold in range(self._n_folds)])
        total, is_penalised = moments.sum(axis=0), np.arange(k) > 0
        has_future = self._differences is not self._psi
        gram = left.T @ psi if has_future else total
        ridge, noise = _weighted_ridge(gram, left, masses, residuals[:, 0])
        if has_future:  # the targets of the next backup, whose structure is that of the values
            pilot = np.linalg.solve(total + np.diag(ridge * is_penalised + 1e-9), left.T @ residuals[:, 0])
            ridge, noise = _weighted_ridge(gram, left, masses, residuals[:, 0] + (psi - differences[:, :k]) @ pilot)
        penalty = ridge * (_UNDERSMOOTHING if has_future else 1)

        def inverse(matrix: Floats, penalty: float) -> Floats:
            return np.linalg.inv(matrix + np.diag(penalty * is_penalised + 1e-9))

        thetas, riesz, full = prior.copy(), np.zeros(len(prior)), inverse(total, penalty)
        thetas[:k, 0] += full @ (residuals[:, 0] @ left)
        for fold in range(self._n_folds):
            thetas[:k, 1 + fold] += inverse(total - moments[fold], ridge) @ (
                (residuals[:, 1 + fold] * (folds != fold)) @ left
            )
        riesz[:k] = self._start[:k] @ full
        # Were θ drawn from the prior that the evidence chose, this would be the variance of the bias.
        imbalance = self._start - (left @ riesz[:k]) @ differences
        # How far the value moves between the two ridges tells how much a ridge still holds it back.
        drift = self._start[:k] @ (full - inverse(total, ridge)) @ (residuals[:, 0] @ left)
        scale = logged.weights[self._rows].sum() / logged.weights.sum() / unit
        return _Solution(thetas, riesz * scale, float(noise / ridge * (imbalance[1:] @ imbalance[1:]) + drift**2))


def _weighted_ridge(gram: Floats, left: Floats, masses: Floats, targets: Floats) -> tuple[float, float]:
    targets = targets - masses @ targets / masses.sum()
    return ridge_by_evidence(gram, targets @ left, masses @ targets**2, masses.sum())
