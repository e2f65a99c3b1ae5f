"""V^π = ψᵀθ on a smooth basis, in closed form: least-squares temporal differences (Bradtke and Barto, 1996).

    M = Σ ρ·ψ·(ψ − γ·ψ′)ᵀ + λI,    θ = θ_b + M⁻¹·Σ ρ·ψ·δ_b,    w_i = ρ_i·ψ_iᵀ·M⁻ᵀ·mean ψ(s₀),

where ψ′ = ψ(s′), and 0 at an end. The ratios ρ account for the actions, so the basis has only to explain where π
leads. The ridge pulls towards the behaviour's own solution θ_b, whose residuals are δ_b; it spares the constant.

A small change in each reward adds up to a large one in V, which one step's evidence cannot show. So the linear
features are barely penalised, and the weights balance their means under π. The others keep a least penalty, without
which a few rows in a tail can make M singular.

Even so, where few rows follow π, M is mostly noise and w is wild. The occupancy of a `Walk` never is, and once it is
roughly balanced too, the mixture of the two with the least squared error serves as w.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rled.arrays import Bools, Floats, Ints, centred_by, in_pieces
from rled.features.ridge import ridge_by_evidence
from rled.nuisance.nuisances import Nuisances
from rled.parallel import in_parallel
from rled.study.episodes import Episodes
from rled.study.target import Target
from rled.study.values import FittedValues, Values
from rled.study.walk import Terrain, Walk
from rled.study.walk_checks import checked_against, dissent, unsupported_along

_BLOCK_ROWS = 2500
_MOST_STARTS = 50_000
_UNDERSMOOTHING = 0.03
_LINEAR_RIDGE = 1.0
_LEAST_RIDGE = 10.0
_PILOT_RIDGE = 100.0
_ROWS_A_FEATURE = 5
_STRICTNESS = 1e4  # how much more the constant's imbalance counts than its weights' noise
_JITTER = 1e-12  # features may repeat one another
_PRIOR_PULL = 2.0  # standard errors
_BALANCING = 0.03  # of θ's prior variance; with more, the weights chase the noise in the next states


@dataclass(frozen=True, eq=False)
class _Solution:
    """`thetas` (K, 1 + folds) from all rows and then without each fold. w/ρ is ψᵀ·`riesz` and a share of the walk's.

    The ridge biases the value by (mean ψ(s₀) − Σ w·(ψ − γ·ψ′))ᵀθ. `imbalance` (K,) is that vector times θ's prior
    standard deviation σ/√λ. `drift` is how far the value moves when the ridge is loosened.
    """

    thetas: Floats
    riesz: Floats
    imbalance: Floats
    drift: float = 0.0
    share_of_walk: float = 0.0
    pull_of_walk: float = 0.0


class LinearQ:
    """θ and M come from a sample of the rows, and are then applied to all of them."""

    def __init__(self, episodes: Episodes, nuisances: Nuisances) -> None:
        self._episodes, self._nuisances, self._rows = episodes, nuisances, nuisances.sample
        sampled = in_pieces(self._rows, _BLOCK_ROWS)
        self._blocks = sampled + in_pieces(np.setdiff1d(np.arange(len(episodes.log)), self._rows), _BLOCK_ROWS)
        self._psi, self._differences = map(np.vstack, zip(*in_parallel(self._features, sampled), strict=True))
        self._kept = list(
            zip(in_pieces(self._psi, _BLOCK_ROWS), in_pieces(self._differences, _BLOCK_ROWS), strict=True)
        )
        self._n_folds = int(nuisances.folds.max()) + 1
        self._n_linear = nuisances.basis.linear(episodes.log.states[:1]).shape[1]
        is_start = episodes.times[self._rows] == 0
        starts = self._rows[is_start] if is_start.any() else episodes.starts[:_MOST_STARTS]
        self._start = np.average(nuisances.basis(episodes.log.states[starts]), axis=0, weights=episodes.weights[starts])
        self._behaviour = self._solve(episodes.weights, np.zeros((self._psi.shape[1], 1 + self._n_folds)), None)

    @property
    def is_tried(self) -> Bools:
        return self._nuisances.is_tried

    @cached_property
    def of_behaviour(self) -> FittedValues:
        ((on_all, held_out, densities),) = self._apply([self._behaviour])
        ones, terms = np.ones(len(densities)), self._bias_terms(None)
        state_weights = densities * self._episodes.weights
        return FittedValues(on_all, held_out, state_weights, ones, _noise(on_all, held_out), terms, 0 * ones)

    @property
    def strata(self) -> Ints:
        return np.zeros(len(self._episodes.log), dtype=int)

    def on(self, episodes: Episodes, nuisances: Nuisances) -> "LinearQ":
        return LinearQ(episodes, nuisances)

    def fit(self, parts: Sequence[tuple[Target, Bools]]) -> list[FittedValues]:
        episodes, terrain = self._episodes, self._terrain
        masses = [episodes.weights * rows / (episodes.weights * rows)[episodes.starts].sum() for _, rows in parts]
        ratios = [self._nuisances.ratios(target.probabilities) for target, _ in parts]
        positive = list(map(_positive_part, ratios))
        walks = in_parallel(lambda i: terrain.walk(masses[i], positive[i]), range(len(parts)))
        solutions = [self._solve(masses[i] * positive[i], self._behaviour.thetas, walks[i]) for i in range(len(parts))]
        fits = []
        for i, (on_all, held_out, densities) in enumerate(self._apply(solutions)):
            solution, walk = solutions[i], walks[i]
            state_weights = (densities + solution.share_of_walk * walk.densities) * masses[i]
            terms = self._bias_terms(solution)
            untried, strays = unsupported_along(episodes, walk, masses[i], parts[i][0].untried(self.is_tried))
            fitted = FittedValues(
                on_all, held_out, state_weights, ratios[i], _noise(on_all, held_out), terms, untried, strays
            )
            fits.append(checked_against(episodes, walk, fitted, self._dissent_on_behaviour))
        return fits

    def advantages(self, residuals: Floats) -> Floats:
        return self._nuisances.regress(residuals)

    def innovations(self, residuals: Floats) -> Floats:
        return centred_by(self._episodes.log.actions, residuals)

    @cached_property
    def _terrain(self) -> Terrain:
        return Terrain(self._episodes, self._nuisances)

    @cached_property
    def _dissent_on_behaviour(self) -> float:
        weights = self._episodes.weights
        return dissent(self._episodes, self._terrain.walk(weights, np.ones(len(weights))), self.of_behaviour)

    def _bias_terms(self, solution: _Solution | None) -> dict[str, Floats]:
        of_behaviour = np.append(self._behaviour.imbalance, self._behaviour.drift)
        of_policy = np.append(solution.imbalance, solution.drift) if solution else 0 * of_behaviour
        pull = np.array([solution.pull_of_walk if solution else 0.0])
        return {"ridge bias of the behaviour": of_behaviour, "ridge bias": of_policy, "pull of the walk": pull}

    def _apply(self, solutions: Sequence[_Solution]) -> list[tuple[Values, Values, Floats]]:
        """For each solution its values on all rows and held out, and ψᵀ·riesz, in one pass over the features."""
        log, folds = self._episodes.log, self._nuisances.folds
        results: list[tuple[Values, Values, Floats]] = [
            (Values(*np.zeros((2, len(log)))), Values(*np.zeros((2, len(log)))), np.zeros(len(log))) for _ in solutions
        ]

        def fill(block: int) -> None:
            rows = self._blocks[block]
            psi, differences = self._kept[block] if block < len(self._kept) else self._features(rows)
            own_fold = np.arange(len(rows)), 1 + folds[rows]
            for (on_all, held_out, densities), solution in zip(results, solutions, strict=True):
                values = psi @ solution.thetas
                residuals = log.rewards[rows, None] - differences @ solution.thetas
                on_all.values[rows], on_all.residuals[rows] = values[:, 0], residuals[:, 0]
                held_out.values[rows], held_out.residuals[rows] = values[own_fold], residuals[own_fold]
                densities[rows] = psi @ solution.riesz

        in_parallel(fill, range(len(self._blocks)))
        return results

    def _features(self, rows: Ints) -> tuple[Floats, Floats]:
        """ψ and ψ − γ·ψ′. Most next states are the next row's own."""
        log, basis = self._episodes.log, self._nuisances.basis
        psi = basis(log.states[rows])
        following = np.roll(psi, -1, axis=0)
        is_other = (log.next_states[rows] != log.states[np.roll(rows, -1)]).any(axis=1)
        is_other &= self._episodes.discounts[rows] > 0
        following[is_other] = basis(log.next_states[rows[is_other]])
        return psi, psi - self._episodes.discounts[rows, None] * following

    def _solve(self, row_masses: Floats, prior: Floats, walk: Walk | None) -> _Solution:
        """From the rows' weights times ρ (N,), θ_b and the policy's `walk`. The behaviour needs none."""
        episodes, size = self._episodes, len(prior)
        masses, folds = row_masses[self._rows], self._nuisances.folds[self._rows]
        if masses.sum() <= 0:
            return _Solution(prior, np.zeros(size), np.zeros(size))
        # In units of effective rows, so that λ means the same however uneven the ratios are.
        unit = masses @ masses / masses.sum()
        masses = masses / unit
        k = int(np.clip(masses.sum() // _ROWS_A_FEATURE, 1, size))
        psi, differences = self._psi[:, :k], self._differences

        def sums_of(fold: int) -> tuple[Floats, Floats]:
            of_differences, of_psi = np.zeros((2, k, k))
            for rows in in_pieces(np.flatnonzero((folds == fold) & (masses != 0)), _BLOCK_ROWS):
                scaled = psi[rows] * np.sqrt(masses[rows, None])
                of_differences += scaled.T @ (differences[rows, :k] * np.sqrt(masses[rows, None]))
                of_psi += scaled.T @ scaled
            return of_differences, of_psi

        moments, grams = map(np.array, zip(*in_parallel(sums_of, range(self._n_folds)), strict=True))
        residuals = episodes.log.rewards[self._rows, None] - differences @ prior
        total, gram, moment = moments.sum(axis=0), grams.sum(axis=0), (masses * residuals[:, 0]) @ psi

        def penalised(matrix: Floats, ridge: float) -> Floats:
            penalties = np.where(np.arange(k) <= self._n_linear, min(ridge, _LINEAR_RIDGE), max(ridge, _LEAST_RIDGE))
            penalties[0] = 1e-9
            return matrix + np.diag(penalties)

        # The ridge is chosen on the targets of the next backup, whose structure is that of the values.
        pilot = np.linalg.solve(penalised(total, _PILOT_RIDGE), moment)
        targets = residuals[:, 0] + psi @ pilot - differences[:, :k] @ pilot
        targets -= masses @ targets / masses.sum()
        ridge, noise = ridge_by_evidence(gram, (masses * targets) @ psi, masses @ targets**2, masses.sum())
        loose = penalised(total, ridge * _UNDERSMOOTHING)
        # A policy's weights correct its θ, which may therefore be held firmly.
        firm_ridge = max(ridge, _PILOT_RIDGE) if walk else ridge
        thetas, riesz = prior.copy(), np.zeros(size)
        step = np.linalg.solve(loose, moment)
        thetas[:k, 0] += np.linalg.solve(penalised(total, firm_ridge), moment) if walk else step
        for fold in range(self._n_folds):
            others = (masses * residuals[:, 1 + fold] * (folds != fold)) @ psi
            thetas[:k, 1 + fold] += np.linalg.solve(penalised(total - moments[fold], firm_ridge), others)
        drift = self._start[:k] @ (step - np.linalg.solve(penalised(total, ridge), moment))

        def errors_of(weights: Floats) -> Floats:
            """Their loadings on each row's noise and on each θ but the constant, in units of σ."""
            return np.append(weights, (self._start - weights @ differences)[1:] / np.sqrt(ridge))

        riesz[:k] = np.linalg.solve(loose.T, self._start[:k])
        weights = masses * (psi @ riesz[:k])
        errors, share, pull = errors_of(weights), 0.0, 0.0
        if walk and walk.starts.any():
            walked = (walk.densities * row_masses)[self._rows]
            variances = _BALANCING / np.where(np.arange(k) <= self._n_linear, min(ridge, _LINEAR_RIDGE), ridge)
            balancing = _balancing(total, gram, variances, (self._start - walked @ differences)[:k])
            walked += masses * (psi @ balancing)
            changes = errors_of(walked) - errors
            share = float(np.clip(-errors @ changes / (changes @ changes or 1), 0, 1))
            riesz[:k] += share * (balancing - riesz[:k])
            errors += share * changes
            own_residuals = episodes.log.rewards[self._rows] - differences @ thetas[:, 0]
            pull = _pull(share * (walked - weights) * own_residuals, noise * float(errors @ errors))
        imbalance = np.sqrt(noise) * np.append(0, errors[len(masses) :])
        sampled_share = episodes.weights[self._rows].sum() / episodes.weights.sum()
        return _Solution(thetas, riesz * sampled_share / unit, imbalance, float(drift), share, pull)


def _balancing(moments: Floats, gram: Floats, variances: Floats, imbalance: Floats) -> Floats:
    """The u (K,) that minimises uᵀ·G·u + Σ_k variances_k·(imbalance − Mᵀ·u)_k², with the constant all but balanced."""
    of_constant = _STRICTNESS * gram[0, 0] / (moments[:, 0] @ moments[:, 0] or 1)
    scaled = moments * np.append(of_constant, variances[1:])
    matrix = scaled @ moments.T + gram
    return np.linalg.solve(matrix + _JITTER * matrix.diagonal().max() * np.eye(len(gram)), scaled @ imbalance)


def _pull(moves: Floats, variance: float) -> float:
    """The bias that the walk's weights bring to an estimate of this `variance`, from how each row `moves` (N,) it.

    LSTD's weights are noisy but have little bias, so the sum of the moves measures it. This is its posterior mean.
    """
    prior = _PRIOR_PULL**2 * variance
    return float(moves.sum() * prior / (prior + moves @ moves or 1))


def _noise(on_all: Values, held_out: Values) -> Floats:
    """Residuals on the rows that made the fit are too small, and those on held-out rows too large."""
    return (on_all.residuals + held_out.residuals) / 2


def _positive_part(ratios: Floats) -> Floats:
    """With the same sum. Projected ratios may be negative, which can make M singular.

    The model then describes a blurred policy, and the estimate's own Σ w·δ, on the true ratios, corrects for that.
    """
    positive = ratios.clip(0)
    return positive * (max(ratios.sum(), 0) / (positive.sum() or 1))
