"""All the estimators that apply to a log, and the rule that picks the headline among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Floats, Ints, total_by
from rled.data.folds import episode_folds
from rled.data.index import distinct
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.features.screening import relevant_columns
from rled.features.smooth import SmoothBasis
from rled.ope.doubly_robust import doubly_robust_estimate
from rled.ope.estimate import Estimate
from rled.ope.fitted_q import FittedQ, delayed_effects, fitted_q_estimate
from rled.ope.importance import Importance, importance_estimate
from rled.ope.linear_q import LinearQ
from rled.ope.logged import Logged
from rled.ope.monte_carlo import mean_return_estimate
from rled.ope.results import Interval
from rled.ope.support import untried_share
from rled.ope.tabular_q import TabularQ
from rled.ope.targets import Target
from rled.streams import stream

N_FOLDS = 4
DOUBLY_ROBUST, IMPORTANCE = "doubly robust", "importance sampling"

_ALWAYS_KEPT_COLUMNS, _MOST_COLUMNS = 6, 10
_FEWEST_FOLLOWERS = 30
_DISAGREEMENT = _CLEAR_GAIN = 3.0  # standard errors
_MODEL_ERROR = 0.15  # of the gain: a smooth basis extrapolates, and states are seldom quite Markov
NOTABLE_UNSUPPORTED = 0.05
FEWEST_EFFECTIVE_ROWS = 10


@dataclass(frozen=True, eq=False)
class Assessment:
    """A policy's `gain` over the behaviour and its `value`, by the headline `method`; and by all the `estimators`."""

    target: Target
    method: str
    value: Estimate
    gain: Estimate
    estimators: dict[str, Estimate]
    dissenters: list[str]
    unsupported: float
    effective_rows: float

    def minus(self, other: "Assessment") -> Estimate:
        """By one and the same estimator, so that its errors cancel."""
        method = self.method if self.method in other.estimators else other.method
        return self.estimators[method] - other.estimators[method]

    def doubt(self) -> str:
        """Why the log cannot answer, if it cannot."""
        size = f"the effective sample size is {self.effective_rows:,.0f}"
        if self.effective_rows < FEWEST_EFFECTIVE_ROWS:
            return f"it hardly shows the policy's actions in the states where the policy would go, and {size}"
        if self.unsupported > NOTABLE_UNSUPPORTED:
            return f"it all but never takes the policy's action in {self.unsupported:.0%} of the decisions, and {size}"
        return ""


class Evaluator:
    """Estimates on one log, from the first states of its episodes."""

    def __init__(self, schema: Schema, log: Transitions, gamma: float, seed: int, folds: Ints | None = None) -> None:
        self._seed = seed
        folds = episode_folds(log, N_FOLDS, stream(seed, "folds")) if folds is None else folds
        self.logged = Logged.of(schema, log, gamma, folds)
        self._is_tabular = schema.finite and not self.logged.is_one_decision
        self._model_name = "the direct method" if self.logged.is_one_decision else "fitted Q-evaluation"

    def assess(self, targets: Sequence[Target]) -> list[Assessment]:
        return [self._assess(*each) for each in zip(targets, self._fit(targets), strict=True)]

    def residuals(self, target: Target | None) -> Floats:
        """Each row's held-out δ under a policy, or under the behaviour."""
        return (self._behaviour_fit if target is None else self._fit([target])[0]).held_out.residuals

    def visits(self, target: Target) -> Floats:
        """How much each row's state counts under a policy, with the mean 1. To be safe, half of it is the log's own."""
        fitted, logged = self._fit([target])[0], self.logged
        if fitted.state_weights is None:
            states = distinct(logged.log.states)[1]
            weights = (total_by(states, fitted.weights) / np.bincount(states))[states]
        else:
            weights = fitted.state_weights.clip(0)
        return (weights / (weights.mean() or 1) + logged.weights / logged.weights.mean()) / 2

    def value_interval(self, estimate: Estimate, level: float) -> Interval:
        return estimate.interval(self.logged, level, self.logged.bounds)

    def gain_interval(self, estimate: Estimate, level: float) -> Interval:
        low, high = self.logged.bounds
        if abs(estimate.value) <= 1e-9 * max(abs(low), abs(high)):  # rounding must not make one of two equals better
            estimate = replace(estimate, value=0.0)
        return estimate.interval(self.logged, level, (low - high, high - low))

    @cached_property
    def behaviour(self) -> Estimate:
        """Episodes' own returns overrule any model, which only adds what lies beyond the record."""
        logged = self.logged
        if logged.unseen_future == 0:
            return mean_return_estimate(logged)
        if logged.is_nearly_complete:
            return doubly_robust_estimate(Importance.of(logged, np.ones(len(logged.log))), self._behaviour_fit.held_out)
        return self._modelled_behaviour

    @cached_property
    def _modelled_behaviour(self) -> Estimate:
        return fitted_q_estimate(self.logged, self._behaviour_fit)

    @cached_property
    def _model_error(self) -> Estimate:
        """The model's error on the behaviour, which is taken to be its error on any policy.

        Counts are exact where states are Markov, so there it has to stand out from the noise that it would add.
        """
        error = self.behaviour - self._modelled_behaviour
        is_shown = self.logged.is_nearly_complete and not (
            self._is_tabular and abs(error.value) < 2 * error.standard_error
        )
        return error if is_shown else Estimate(0.0, 0 * error.influences, 0 * error.weights)

    @cached_property
    def _behaviour_fit(self) -> FittedQ:
        return self._fit([None])[0]

    def _assess(self, target: Target, fitted: FittedQ) -> Assessment:
        logged, modelled = self.logged, fitted_q_estimate(self.logged, fitted)
        size = modelled.effective_rows if logged.is_informative else 0.0
        if logged.pays_only_at_the_end and not self._is_tabular:
            modelled += delayed_effects(logged, fitted, self._behaviour_fit)
        if not (self._is_tabular or logged.is_one_decision):
            modelled = modelled.with_variance((_MODEL_ERROR * (modelled.value - self._modelled_behaviour.value)) ** 2)
        values = {self._model_name: modelled + self._model_error}
        if logged.is_nearly_complete:
            importance = Importance.of(logged, self._ratios(target))
            followers, total = importance.overlap()
            if (logged.is_one_decision and total > 0) or (followers >= _FEWEST_FOLLOWERS and 0.5 <= total <= 2):
                values[DOUBLY_ROBUST] = doubly_robust_estimate(importance, fitted.held_out)
                if logged.unseen_future == 0:
                    values[IMPORTANCE] = importance_estimate(importance)
        method = DOUBLY_ROBUST if DOUBLY_ROBUST in values else self._model_name
        value, gain = values[method], values[method] - self.behaviour
        dissenters = [name for name, other in values.items() if _disagree(other, value)]

        is_modelled = method == self._model_name
        size = size if is_modelled else value.effective_rows
        unsupported = fitted.unsupported if self._is_tabular and is_modelled else untried_share(logged, target.chances)
        unknown = (
            1.0 if is_modelled and size < FEWEST_EFFECTIVE_ROWS else unsupported * (unsupported > NOTABLE_UNSUPPORTED)
        )
        # Each fold's policy was learned from the others, so where policies follow noise the folds err together.
        # A fluke in all folds makes their policies agree, so only a clear gain shows that they do not follow noise.
        is_faint = target.may_share_noise and abs(gain.value) < _CLEAR_GAIN * gain.standard_error
        shared = max(target.instability, is_faint) * float(((value.weights * fitted.held_out.residuals) ** 2).sum())
        values = {name: each.with_variance(shared).unknown_for(unknown, logged.bounds) for name, each in values.items()}
        gain = replace(gain.with_variance(shared), may_fall=values[method].may_fall, may_rise=values[method].may_rise)
        return Assessment(target, method, values[method], gain, values, dissenters, unsupported, size)

    def _ratios(self, target: Target) -> Floats:
        return target.taken(self.logged.log) / self.logged.propensities

    def _fit(self, targets: Sequence[Target | None]) -> list[FittedQ]:
        if isinstance(self._model, TabularQ):
            return [self._model.fit(target) for target in targets]
        return self._model.fit([self._ratios(target) if target else None for target in targets])

    @cached_property
    def _model(self) -> TabularQ | LinearQ:
        return (
            TabularQ(self.logged) if self._is_tabular else LinearQ(self.logged, self._basis, stream(self._seed, "rows"))
        )

    @cached_property
    def relevant_columns(self) -> Ints:
        return relevant_columns(self.logged.log, _MOST_COLUMNS, stream(self._seed, "columns"))

    @cached_property
    def _basis(self) -> SmoothBasis:
        schema, log, rng = self.logged.schema, self.logged.log, stream(self._seed, "basis")
        columns = list(self.relevant_columns)
        if len(schema.columns) <= _ALWAYS_KEPT_COLUMNS:
            columns += range(len(schema.columns))
        first = [] if schema.step_column is None else [schema.step_column]
        main = np.array(list(dict.fromkeys(first + columns)), dtype=int)
        return SmoothBasis.of(schema, log.states[:: 1 + len(log) // 100_000], main, rng)


def _disagree(first: Estimate, second: Estimate) -> bool:
    """By more than chance explains, and by enough to matter beside either one's own error."""
    difference = first - second
    noise = max(_DISAGREEMENT * difference.standard_error, first.standard_error, second.standard_error)
    return abs(difference.value) > noise + 1e-6 * (abs(first.value) + abs(second.value))
