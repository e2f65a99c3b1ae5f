"""All the estimators that apply to a log, and the rule that picks the headline among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.context import side_by_side
from rled.data.folds import N_FOLDS, unit_folds
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.data.terms import Promise
from rled.nuisance.missingness import with_pseudo_rewards
from rled.nuisance.nuisances import Nuisances
from rled.ope.adjustment import adjust
from rled.ope.assessment import DIRECT, DOUBLY_ROBUST, FITTED_Q, IMPORTANCE, Assessment
from rled.ope.doubly_robust import direct_estimate, doubly_robust_estimate
from rled.ope.estimate import Estimate
from rled.ope.fitted_q import FittedQ, delayed_effects, fitted_q_estimate, merged
from rled.ope.importance import Importance, importance_estimate
from rled.ope.logged import Logged
from rled.ope.monte_carlo import mean_return_estimate
from rled.ope.results import LEVEL, Interval
from rled.ope.tabular_q import TabularQ
from rled.ope.targets import Target
from rled.ope.unseen import shared_noise, unseen_tail
from rled.streams import stream

_FEWEST_FOLLOWERS = 30


@dataclass(frozen=True, eq=False)
class _Estimates:
    """A policy's value by each estimator, the `residuals` (N,) of its model, and each row's `untried` share."""

    by_method: dict[str, Estimate]
    residuals: Floats
    untried: Floats


class Evaluator:
    """Estimates on one log, from the first states of its episodes. They adjust for its context and its history."""

    def __init__(self, schema: Schema, log: Transitions, gamma: float, seed: int, n_folds: int = N_FOLDS) -> None:
        self.schema, self.log, self._seed = schema, log, seed
        self.folds: Ints = unit_folds(log, stream(seed, "folds"), n_folds)
        plain = Logged.of(schema, log, gamma)
        self.adjustment = adjust(plain, Nuisances(plain.schema, plain.log, self.folds, seed))
        self.logged = self.adjustment.logged
        self.nuisances = self.adjustment.nuisances
        self._model = self.adjustment.model

    @cached_property
    def with_columns_in_doubt(self) -> "Evaluator | None":
        """The same, adjusted for those columns too, if the log has any."""
        if self.log.in_doubt is None:
            return None
        log = replace(self.log, context=side_by_side(self.log.context, self.log.in_doubt), in_doubt=None)
        return Evaluator(self.schema, log, self.logged.gamma, self._seed)

    @property
    def is_tried(self) -> Bools:
        """Whether (N, A) the log supports each action in each row."""
        return (self._model or self.nuisances).is_tried

    @cached_property
    def relevant_columns(self) -> Ints:
        """The positions in the caller's schema of those that foretell the outcome, the more important first."""
        names = [self.nuisances.schema.names[i] for i in self.nuisances.relevant_columns]
        return np.array([self.schema.names.index(name) for name in names if name in self.schema.names], dtype=int)

    def assess(self, targets: Sequence[Target]) -> list[Assessment]:
        if self._model is None:
            return [self._assess(target, self._one_decision(target)) for target in targets]
        fits = self._fit(targets)
        return [self._assess(target, self._sequential(target, fit)) for target, fit in zip(targets, fits, strict=True)]

    def assess_where_supported(self, target: Target) -> Assessment:
        """The policy that leaves to the behaviour each decision in which the log has not tried the target's."""
        return self.assess([target.within(self.is_tried)])[0].as_supported()

    def residuals(self, target: Target | None) -> Floats:
        """Each row's held-out δ under a policy, or under the behaviour."""
        if self._model is not None:
            return (self._behaviour_fit if target is None else self._fit([target])[0]).held_out.residuals
        target = target or Target(self.nuisances.propensity.held_out)
        return self.log.rewards - target.mean_of(self.nuisances.mean_rewards, self.log)

    def visits(self, target: Target) -> Floats:
        """How much each row's state counts under a policy, with the mean 1. To be safe, half of it is the log's own."""
        own = self.logged.weights
        weights = own if self._model is None else self._fit([target])[0].state_weights.clip(0)
        return (weights / (weights.mean() or 1) + own / own.mean()) / 2

    def promise(self, target: Target) -> Promise:
        value = self.value_interval(self.assess([target])[0].value, LEVEL)
        return Promise(value.estimate, value.ci_low, value.ci_high, self.behaviour.value)

    def with_rewards(self, rewards: Floats) -> "Evaluator":
        """For another outcome (N,) of the same decisions, in which NaN is missing at random."""
        log = replace(self.log, rewards=np.nan_to_num(rewards), recorded=~np.isnan(rewards))
        return Evaluator(self.schema, with_pseudo_rewards(self.schema, log, self._seed), self.logged.gamma, self._seed)

    def on_rows(self, rows: Bools) -> "Evaluator":
        """For some whole episodes alone."""
        return Evaluator(self.schema, self.log.take(rows), self.logged.gamma, self._seed)

    def value_interval(self, estimate: Estimate, level: float) -> Interval:
        return estimate.interval(level, self.logged.bounds)

    def gain_interval(self, estimate: Estimate, level: float) -> Interval:
        low, high = self.logged.bounds
        if abs(estimate.value) <= 1e-9 * max(abs(low), abs(high)):  # rounding must not make one of two equals better
            estimate = replace(estimate, value=0.0)
        return estimate.interval(level, (low - high, high - low))

    @cached_property
    def behaviour(self) -> Estimate:
        """Episodes' own returns overrule any model, which only adds what lies beyond the record."""
        logged = self.logged
        if logged.unseen_future == 0:
            return mean_return_estimate(logged)
        if logged.is_nearly_complete:
            fitted = self._behaviour_fit.held_out
            importance = Importance.of(logged, np.ones(len(logged.log)))
            return doubly_robust_estimate(importance, fitted.values, fitted.residuals)
        return self._modelled_behaviour

    def _one_decision(self, target: Target) -> _Estimates:
        log, q = self.log, self.nuisances.mean_rewards
        values = target.mean_of(q, log)
        residuals = log.rewards - q[np.arange(len(log)), log.actions]
        importance = self.importance(target)
        headline = doubly_robust_estimate(importance, values, residuals)
        by_method = {
            DOUBLY_ROBUST: self._with_basis_error(headline, target, self.logged.weights, residuals),
            DIRECT: direct_estimate(importance, values, residuals),
        }
        if importance.products.any():
            by_method[IMPORTANCE] = importance_estimate(importance)
        untried = self.logged.weights * (1 - (target.probabilities * self.is_tried).sum(axis=1))
        return _Estimates(by_method, residuals, untried)

    def _sequential(self, target: Target, fitted: FittedQ) -> _Estimates:
        """Doubly robust comes first, if enough episodes follow the policy to the end."""
        assert self._model is not None
        logged, by_method = self.logged, {}
        if logged.is_nearly_complete:
            importance = self.importance(target)
            followers, total = importance.overlap()
            if followers >= _FEWEST_FOLLOWERS and 0.5 <= total <= 2:
                by_method[DOUBLY_ROBUST] = self._doubly_robust(target, importance, fitted)
                if logged.unseen_future == 0:
                    by_method[IMPORTANCE] = importance_estimate(importance)
        by_method[FITTED_Q] = self._modelled(fitted) + self._error_on_behaviour
        method = next(iter(by_method))
        by_method[method] = self._with_basis_error(by_method[method], target, fitted.state_weights, fitted.noise)
        return _Estimates(by_method, self._model.innovations(fitted.noise), fitted.untried)

    def _with_basis_error(self, estimate: Estimate, target: Target, weights: Floats, residuals: Floats) -> Estimate:
        """With the gap Σ w·(ρ_fine − ρ)·δ, which shows what the actions' basis misses, such as a jump at one price."""
        if (finer := self.nuisances.finer_ratios(target.probabilities)) is None:
            return estimate
        gap = self.logged.weighted_sum(weights * (finer - self.nuisances.ratios(target.probabilities)), residuals)
        return replace(estimate, gaps={**estimate.gaps, "beyond the basis": gap})

    def _doubly_robust(self, target: Target, importance: Importance, fitted: FittedQ) -> Estimate:
        """Q(s, a) = V(s) + A(s, a) − Σ π·A(s, ·), which is V(s) itself where the policy has only one action."""
        residuals = fitted.held_out.residuals
        is_random = ((target.probabilities > 0) & (target.probabilities < 1)).any()
        if self._model is not None and is_random:
            advantages = self._model.advantages(residuals)
            taken = advantages[np.arange(len(residuals)), self.log.actions]
            residuals = residuals - taken + target.mean_of(advantages, self.log)
        return doubly_robust_estimate(importance, fitted.held_out.values, residuals)

    def _modelled(self, fitted: FittedQ) -> Estimate:
        """Effects that bypass the next state are added where the history shows some, and are otherwise only a check."""
        estimate = fitted_q_estimate(self.logged, fitted)
        if not self.logged.pays_only_at_the_end:
            return estimate
        delayed = delayed_effects(self.logged, fitted, self._behaviour_fit)
        if self.adjustment.tell_outcome:
            return estimate + delayed
        return replace(estimate, gaps={**estimate.gaps, "delayed effects": delayed})

    @cached_property
    def _modelled_behaviour(self) -> Estimate:
        return fitted_q_estimate(self.logged, self._behaviour_fit)

    @cached_property
    def _error_on_behaviour(self) -> Estimate:
        """The model's error on the behaviour, which is taken to be its error on any policy.

        Counts are exact where states are Markov, so there it has to stand out from the noise that it would add.
        """
        error = self.behaviour - self._modelled_behaviour
        is_noise = isinstance(self._model, TabularQ) and abs(error.value) < 2 * replace(error, gaps={}).standard_error
        if self.logged.is_nearly_complete and not is_noise:
            return error
        return Estimate(0.0, 0 * error.influences, 0 * error.weights, error.units)

    @cached_property
    def _behaviour_fit(self) -> FittedQ:
        assert self._model is not None
        return self._model.fit([(None, np.ones(len(self.log), dtype=bool))])[0]

    def _fit(self, targets: Sequence[Target]) -> list[FittedQ]:
        assert self._model is not None
        parts = [target.parts() for target in targets]
        fits = iter(self._model.fit([part for own in parts for part in own]))
        return [merged(self.logged, [next(fits) for _ in own], [rows for _, rows in own]) for own in parts]

    def importance(self, target: Target) -> Importance:
        return Importance.of(self.logged, self.nuisances.ratios(target.probabilities))

    def _assess(self, target: Target, found: _Estimates) -> Assessment:
        """The first estimator is the headline. All get the errors that their residuals cannot show."""
        method, headline = next(iter(found.by_method.items()))
        strata = self._model.strata if self._model else np.zeros(len(self.log), dtype=int)
        terms = {
            "unseen tail": unseen_tail(headline, found.residuals, strata),
            "shared noise": shared_noise(target, headline - self.behaviour, headline.weights * found.residuals),
        }
        if not isinstance(self._model, TabularQ):  # an untried action may differ from the model as a row does
            decisions = self.logged.weights.sum()
            terms["untried actions"] = found.residuals.std() * decisions * (found.untried @ target.probabilities)
        estimators = {name: estimate.with_terms(terms) for name, estimate in found.by_method.items()}
        size = headline.effective_rows if self.logged.is_informative else 0.0
        return Assessment(
            target=target,
            method=method,
            estimators=estimators,
            behaviour=self.behaviour,
            residuals=found.residuals,
            untried=found.untried,
            effective_rows=size,
            bounds=self.logged.bounds,
            knows_probabilities=bool(self.log.has_probability.all()),
        )
