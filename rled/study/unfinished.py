"""Completing outcomes that take time, where a record stops before its window does.

With Z_k a row's pseudo-value for being without an ending event at the start of period k, the period adds

    D_k = Z_k·m_k + w_k·(x_k − φ_k·m_k),    Z_(k+1) = Z_k − D_k if an event ends the row,    Z_0 = 1.

x_k is what was seen to happen, φ_k the row's exposure, m_k the model's rate, and w_k is one over G_k, the chance of
still being watched. The mean of any sum of the D_k is right if either m or G is (Robins and Rotnitzky, 1992; Cui,
Kosorok, Sverdrup, Wager and Zhu, 2023), so every learner and estimator can take it for the reward. Within each class
of actions the w_k are scaled so that the watched rows stand for all. With no columns that gives the estimate of
Kaplan and Meier (1958), and with no censoring each row's own outcome.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Floats, Ints, total_by
from rled.data.folds import unit_folds
from rled.data.follow_up import Accruals, FollowUp, Lifetimes
from rled.data.records import Transitions
from rled.data.sampling import sample_units
from rled.data.schema import Schema
from rled.features.covariates import covariates_of, on_columns
from rled.nuisance.rates import RateFitter, Rates
from rled.streams import stream
from rled.study.calendar import Calendar
from rled.study.readings import known_for_certain

_MOST_ROWS = 50_000
_LARGEST_HAZARD = 0.95
_HEAVIEST = 10.0  # times the weight that its class alone would give a row


def with_completed_rewards(
    schema: Schema, log: Transitions, seed: int, open_columns: Collection[str] = ()
) -> Transitions:
    """The log with pseudo-rewards made from its follow-up, under both readings of any `open_columns`."""
    follow_up = log.follow_up
    if follow_up is None:
        return log
    sign, outcomes, shifts = -1 if follow_up.is_cost else 1, log.outcomes, None
    values, survival = _Completion(*covariates_of(schema, log), follow_up, seed).run()
    if open_columns and follow_up.is_censored.any():
        certain = covariates_of(*known_for_certain(schema, log, open_columns))
        shifts = sign * (_Completion(*certain, follow_up, seed).run()[0] - values)[:, 0]
    if isinstance(follow_up, Accruals) and outcomes is not None:
        outcomes = outcomes.copy()
        outcomes[:, list(follow_up.outcomes)] = values[:, 1:]
    return replace(
        log,
        rewards=sign * values[:, 0],
        outcomes=outcomes,
        follow_up=follow_up.without_outcomes(),
        survival=survival,
        reward_shifts=shifts,
    )


@dataclass(frozen=True, eq=False)
class _Completion:
    """The `log`'s states hold all that is adjusted for."""

    schema: Schema
    log: Transitions
    follow_up: FollowUp
    seed: int

    def run(self) -> tuple[Floats, Floats | None]:
        """The pseudo-outcomes (N, M) and, for lifetimes, Z after each period (N, K)."""
        follow_up = self.follow_up
        if isinstance(follow_up, Lifetimes):
            return self._lifetimes(follow_up)
        values, everyone = follow_up.seen.copy(), np.ones(len(self.log))
        if not follow_up.is_censored.any():
            return values, None
        models = [self._signed_rates(column) for column in range(values.shape[1])]
        for period, chances in enumerate(self._chances_of_watching()):
            exposures = follow_up.exposures_in(period)
            weights = self._weights(chances, exposures, everyone)[:, None]
            rates = np.column_stack([model(period) for model in models])
            values += (weights - 1) * follow_up.events_in(period) + (1 - weights * exposures[:, None]) * rates
        return values, None

    def _lifetimes(self, lifetimes: Lifetimes) -> tuple[Floats, Floats]:
        periods, happened = lifetimes.periods, lifetimes.happened
        rates = self._rates(lambda own, period: own.events_in(period)[:, 0])
        counts = total_by(lifetimes.last_periods, happened, len(periods))
        usual_times = total_by(lifetimes.last_periods, happened * lifetimes.watched, len(periods)) / counts.clip(1)
        alive, times = np.ones(len(self.log)), np.zeros(len(self.log))
        survival = np.empty((len(self.log), len(periods)), dtype=np.float32)
        for period, chances in enumerate(self._chances_of_watching()):
            hazards = rates.of_period(period).clip(max=_LARGEST_HAZARD)
            exposures, events = lifetimes.exposures_in(period), lifetimes.events_in(period)[:, 0]
            # A row that has lasted through part of a period has less of the hazard left.
            exposures *= (1 - hazards) / (1 - exposures * hazards)
            weights = self._weights(chances, exposures, alive)
            ending = alive * hazards + weights * (events - exposures * hazards)
            times += ending * usual_times[period] + weights * events * (lifetimes.watched - usual_times[period])
            survival[:, period] = alive = alive - ending
        values = 1 - alive if lifetimes.is_chance else times + alive * periods.window
        return (values[:, None] if lifetimes.is_censored.any() else lifetimes.seen), survival

    def _weights(self, chances: Floats, exposures: Floats, alive: Floats) -> Floats:
        """w (N,), such that in each class Σ w·φ = Σ Z."""
        classes, masses = self._fitter.classes, self.log.weights_or_ones()
        due, present = total_by(classes, masses * alive), total_by(classes, masses * exposures / chances)
        return (due.clip(0) / np.where(present > 0, present, np.inf))[classes] / chances

    def _chances_of_watching(self) -> Iterator[Floats]:
        """G (N,) at the start of each period, up to a factor for each class."""
        sample, periods = self._sample, range(len(self.follow_up.periods))
        rates = self._fitter.fit(
            np.column_stack([sample.stops_in(period) for period in periods]),
            np.column_stack([sample.exposures_to_stops_in(period) for period in periods]),
        )
        chances, classes = np.ones(len(self.log)), rates.classes
        for period in periods:
            usual = total_by(classes, chances) / np.bincount(classes).clip(1)
            yield (chances / usual[classes]).clip(1 / _HEAVIEST)
            chances = chances * (1 - rates.of_period(period).clip(max=_LARGEST_HAZARD))

    def _signed_rates(self, column: int) -> Callable[[int], Floats]:
        """Of amounts that may be negative, as refunds are."""
        gains = self._rates(lambda own, period: own.events_in(period)[:, column].clip(0))
        losses = self._rates(lambda own, period: (-own.events_in(period)[:, column]).clip(0))
        return lambda period: gains.of_period(period) - losses.of_period(period)

    def _rates(self, counts_in: Callable[[FollowUp, int], Floats]) -> Rates:
        sample, periods = self._sample, range(len(self.follow_up.periods))
        counts = np.column_stack([counts_in(sample, period) for period in periods])
        exposures = np.column_stack([sample.exposures_in(period) for period in periods])
        return self._fitter.fit(counts, exposures, self._calendar.date)

    @cached_property
    def _fitter(self) -> RateFitter:
        """With no censoring the rates cancel, so they need no columns."""
        columns = self._calendar.other_columns if self.follow_up.is_censored.any() else []
        folds = unit_folds(self.log, stream(self.seed, "follow-up folds"), 2)
        return RateFitter(*on_columns(self.schema, self.log, columns), folds, self._rows)

    @cached_property
    def _calendar(self) -> Calendar:
        return Calendar.among(self.log.states, self.follow_up, self._rows)

    @cached_property
    def _rows(self) -> Ints:
        return sample_units(self.log, _MOST_ROWS, stream(self.seed, "follow-up"))

    @cached_property
    def _sample(self) -> FollowUp:
        return self.follow_up[self._rows]
