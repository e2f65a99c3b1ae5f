"""How often something happens in each period after a decision, given the state and the action.

    E[count in period k | s, a] = exposure·b(k, a)·exp(x(s, a)ᵀβ_j + trees(s, a, j)),

where j says whether k is early or late. Each class of actions has a baseline b of its own, so an action may delay
or hasten events in any way. A row's periods enter the fit only by their sums, as in Poisson regression with Breslow's
baseline (Holford, 1980), so no table of rows × periods is ever learned from.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.features.actions import space_of
from rled.features.maps import Standardised
from rled.nuisance.cross_fit import CrossFit
from rled.nuisance.propensity import covers_folds
from rled.parallel import ignoring
from rled.trees.boosting import boost_by_folds, dataset, forest_of

_PRIOR_EVENTS = 2.0  # with which a class's baseline leans on that of all
_FEWEST_EVENTS = 30
_MOST_INPUTS, _MOST_TERMS = 16, 3
_FAR = 4.0  # standard deviations
_MAIN_SPREAD, _PRODUCT_SPREAD = 0.3, 0.15  # of the coefficients' prior
_CLEAR_LIKELIHOOD = 2.0
_CLEAR_TREND = 4.0  # of the likelihood too: no weights correct a trend, nor do intervals count its error
_LARGEST_LOG = 4.0
_TREES: dict[str, Any] = {"num_leaves": 6, "learning_rate": 0.4, "min_data_in_leaf": 50, "lambda_l2": 10.0}
_MOST_ROUNDS = 30


@dataclass(frozen=True, eq=False)
class Rates:
    """The `baselines` (C, K) of the rows' `classes` (N,), and each row's held-out `factors` (N, 2).

    `is_late` (K,) says which of the two holds in each period.
    """

    baselines: Floats
    classes: Ints
    factors: Floats
    is_late: Bools

    def of_period(self, period: int) -> Floats:
        """Each row's expected count (N,) at full exposure."""
        return self.baselines[self.classes, period] * self.factors[:, int(self.is_late[period])]


@dataclass(frozen=True, eq=False)
class _Tally:
    """The weighted `counts` and `exposures` (n, K) of the sampled `rows`, and the classes' `members` (C, n).

    Counts are in a `unit` such that they vary about as Poisson counts do, which the priors and the tests suppose.
    """

    counts: Floats
    exposures: Floats
    members: Floats
    rows: Ints
    unit: float

    @classmethod
    def of(cls, counts: Floats, exposures: Floats, weights: Floats, classes: Ints, rows: Ints) -> "_Tally":
        masses = weights[:, None] / weights.mean()
        unit = float((masses * counts**2).sum() / ((masses * counts).sum() or 1)) or 1.0
        members = 1.0 * (classes[rows] == np.arange(classes.max() + 1)[:, None])
        return cls(masses * counts / unit, masses * exposures, members, rows, unit)

    @cached_property
    def is_late(self) -> Bools:
        totals = self.counts.sum(axis=0)
        return np.asarray(totals.cumsum() - totals / 2 > totals.sum() / 2)

    @cached_property
    def observed(self) -> Floats:
        """Each row's early and late count (n, 2)."""
        return self._in_halves(self.counts)

    def expected(self, factors: Floats) -> Floats:
        """The same under the `factors` (N, 2), and the baselines that go with them."""
        return self._in_halves(self.exposures * (self.members.T @ self.baselines(factors))) * factors[self.rows]

    def baselines(self, factors: Floats) -> Floats:
        exposures = self.members @ (self.exposures * factors[self.rows][:, 1 * self.is_late])
        counts = self.members @ self.counts
        pooled = counts.sum(axis=0) / exposures.sum(axis=0).clip(1e-12)
        return pooled * (counts + _PRIOR_EVENTS) / (exposures * pooled + _PRIOR_EVENTS)

    def likelihood(self, factors: Floats) -> float:
        of_baselines = (self.members @ self.counts * np.log(self.baselines(factors).clip(1e-300))).sum()
        return float(of_baselines + (self.observed * np.log(factors[self.rows]) - self.expected(factors)).sum())

    def with_trend(self, factors: Floats, date: Floats) -> Floats:
        """Times exp(c·`date`), if the profile likelihood clearly calls for some c."""
        from scipy.optimize import minimize_scalar  # slow to import

        def trended(slope: float) -> Floats:
            return factors * np.exp(slope * date)[:, None]

        def loss(slope: float) -> float:
            return -self.likelihood(trended(slope))

        best = minimize_scalar(loss, bounds=(-_LARGEST_LOG, _LARGEST_LOG), options={"xatol": 0.01})
        return trended(best.x) if best.fun < loss(0) - _CLEAR_TREND else factors

    def _in_halves(self, values: Floats) -> Floats:
        return np.column_stack([values @ ~self.is_late, values @ self.is_late])


@dataclass(frozen=True, eq=False)
class RateFitter:
    """Rates are learned from the sampled `rows` of a `log` with no gaps, and cross-fitted over its `folds` (N,)."""

    schema: Schema
    log: Decisions
    folds: Ints
    rows: Ints

    @cached_property
    def classes(self) -> Ints:
        return space_of(self.schema).outline.classes[self.log.actions]

    def fit(self, counts: Floats, exposures: Floats, date: Floats | None = None) -> Rates:
        """From the sample's `counts` (n, K), which may be any amounts from 0 up, and its `exposures` (n, K).

        A `date` (N,) adds a trend, if that is clear.
        """
        tally = _Tally.of(counts, exposures, self.log.weights_or_ones()[self.rows], self.classes, self.rows)
        factors: Floats = np.ones((len(self.log), 2))
        observed = tally.observed
        can_learn = observed.sum() >= _FEWEST_EVENTS and self.schema.columns and covers_folds(self.folds, self.rows)
        for model in (self._by_line, self._by_trees) if can_learn else ():
            candidate = factors * np.exp(model(observed, tally.expected(factors)).clip(-_LARGEST_LOG, _LARGEST_LOG))
            if tally.likelihood(candidate) > tally.likelihood(factors) + _CLEAR_LIKELIHOOD:
                factors = candidate
        if date is not None:
            factors = tally.with_trend(factors, date - date.mean())
        return Rates(tally.unit * tally.baselines(factors), self.classes, factors, tally.is_late)

    def _by_line(self, observed: Floats, expected: Floats) -> Floats:
        """The held-out log (N, 2) of what is `observed` (n, 2) over what is `expected`, by a Poisson ridge."""
        from sklearn.linear_model import PoissonRegressor  # slow to import

        log, sample = self.log, self.log.states[self.rows]
        scores = Standardised.of(self.schema, sample)
        terms = space_of(self.schema).leading_terms(log.actions[self.rows], _MOST_TERMS)
        terms = terms - terms[log.actions[self.rows]].mean(axis=0)
        inputs = scores(sample).clip(-_FAR, _FAR)
        links = np.abs((observed - expected).sum(axis=1) @ inputs) / np.linalg.norm(inputs, axis=0).clip(1e-12)
        kept = np.sort(np.argsort(-links, kind="stable")[:_MOST_INPUTS])

        def features(rows: Ints, halves: Ints) -> Floats:
            own = scores(log.states[rows])[:, kept].clip(-_FAR, _FAR)
            taken = terms[log.actions[rows]]
            products = (own[:, :, None] * np.column_stack([halves - 0.5, taken])[:, None]).reshape(len(rows), -1)
            return np.column_stack([_MAIN_SPREAD * own, _MAIN_SPREAD * taken, _PRODUCT_SPREAD * products])

        positions, halves = np.nonzero(expected > 0)
        design, masses = features(self.rows[positions], halves), expected[positions, halves]
        ratios = observed[positions, halves] / masses

        def fit(is_kept: Bools) -> Floats:
            if not ratios[is_kept].any():
                return np.zeros(design.shape[1])
            model = PoissonRegressor(alpha=1 / masses[is_kept].sum(), solver="newton-cholesky", tol=1e-5, max_iter=20)
            with ignoring(Warning):  # a fit that is not quite converged is still judged fairly
                return np.asarray(model.fit(design[is_kept], ratios[is_kept], masses[is_kept]).coef_)

        slopes = [fit(self.folds[self.rows[positions]] != fold) for fold in range(self.folds.max() + 1)]
        return self._held_out(slopes, lambda own, rows, halves: features(rows, halves) @ own)

    def _by_trees(self, observed: Floats, expected: Floats) -> Floats:
        """The same by boosted trees."""
        log, codes = self.log, space_of(self.schema).codes

        def inputs(rows: Ints, halves: Ints) -> Floats:
            return np.column_stack([self.schema.inputs(log.states[rows]), codes[log.actions[rows]], halves])

        positions, halves = np.nonzero(expected > 0)
        rows, masses = self.rows[positions], expected[positions, halves]
        if not covers_folds(self.folds, rows[observed[positions, halves] > 0]):
            return np.zeros((len(log), 2))
        data = dataset(inputs(rows, halves), observed[positions, halves] / masses, masses)
        boosters, n_rounds = boost_by_folds(data, self.folds[rows], _MOST_ROUNDS, objective="poisson", **_TREES)
        forests = [forest_of(booster, n_rounds) for booster in boosters]
        return self._held_out(forests, lambda own, rows, halves: own.predict(inputs(rows, halves))[:, 0])

    def _held_out(self, models: list[Any], predict: Callable[[Any, Ints, Ints], Floats]) -> Floats:
        return CrossFit(models, self.folds).held_out(
            lambda model, rows: np.column_stack([predict(model, rows, np.full(len(rows), half)) for half in range(2)])
        )
