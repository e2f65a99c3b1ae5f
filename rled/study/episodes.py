"""A log as the estimators see it: episodes, units, and the range that returns can have."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by
from rled.data.folds import renumbered
from rled.data.records import Transitions
from rled.data.schema import Column, Horizon, Schema
from rled.features.covariates import covariates_of

_EPISODES_TO_SHOW_A_HORIZON = 10
_MOST_UNSEEN_FUTURE = 0.1
_BOOTSTRAPS_AN_EPISODE = 5
_USUAL_GAPS = (0.05, 0.95)  # quantiles: no policy keeps up a pace beyond these


@dataclass(frozen=True, eq=False)
class Episodes:
    """The `log`'s states hold the context too, with no gaps and few categories.

    `context` names the columns that the schema's word on recurring states does not cover. `clusters` hold each row's
    group (N,) in the groupings by which variances are clustered, if those are other than the log's units.
    """

    schema: Schema
    log: Transitions
    gamma: float
    context: tuple[str, ...] = ()
    clusters: tuple[Ints, ...] = ()

    @classmethod
    def of(cls, schema: Schema, log: Transitions, gamma: float, without: Collection[str] = ()) -> "Episodes":
        """`without` names columns to leave out."""
        context = tuple(log.context.names) if log.context else ()
        return cls(*covariates_of(schema, log, without), gamma, context)._with_evident_horizon()

    def take(self, rows: Ints) -> "Episodes":
        return replace(self, log=self.log.take(rows), clusters=tuple(renumbered(each[rows]) for each in self.clusters))

    @cached_property
    def units(self) -> Ints:
        """The number (N,) under which each row's influence is summed. Crossed groupings need each episode's own."""
        if not self.clusters:
            return self.log.unit_numbers()
        return self.clusters[0] if len(self.clusters) == 1 else self.numbers

    @cached_property
    def crossed(self) -> tuple[Ints, ...]:
        """Each unit's group (U,) in each of several groupings that cross."""
        return tuple(each[self.starts] for each in self.clusters) if len(self.clusters) > 1 else ()

    @property
    def n_units(self) -> int:
        return int(min(each.max() for each in (self.units, *self.clusters))) + 1

    @cached_property
    def starts(self) -> Ints:
        return self.log.starts()

    @cached_property
    def numbers(self) -> Ints:
        """The number (N,) of each row's episode."""
        return np.arange(len(self.starts)).repeat(np.diff(self.starts, append=len(self.log)))

    @cached_property
    def times(self) -> Ints:
        """How many rows of its episode come before each row."""
        return np.arange(len(self.log)) - self.starts[self.numbers]

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight (N,), such that those of the episodes sum to 1."""
        weights = self.log.weights_or_ones()
        return weights / weights[self.starts].sum()

    @cached_property
    def lasts(self) -> Ints:
        """Each episode's last row (E,) before any gap."""
        stops = np.flatnonzero(~self.log.continues() | self.log.terminated)
        return stops[np.searchsorted(stops, self.starts)]

    @cached_property
    def is_unbroken(self) -> Bools:
        return np.arange(len(self.log)) <= self.lasts[self.numbers]

    @cached_property
    def discounts(self) -> Floats:
        """What multiplies each row's V(s′)."""
        return self.log.discounts(self.gamma)

    @cached_property
    def discounts_from_start(self) -> Floats:
        """What each row's reward counts for in its episode's return."""
        return self.gamma ** self.log.times_from_start()

    @cached_property
    def unseen_future(self) -> float:
        """The mean discount at which the episodes' records stop short of their ends. 0 if all are complete."""
        return float((self.weights * self.discounts_from_start * self.discounts)[self.lasts].sum())

    @property
    def is_nearly_complete(self) -> bool:
        """Whether whole episodes can speak for themselves, with a model for no more than their far ends."""
        return self.unseen_future <= _MOST_UNSEEN_FUTURE

    @property
    def pays_only_at_the_end(self) -> bool:
        return self.unseen_future == 0 and not self.is_one_decision and not self.log.rewards[~self.log.terminated].any()

    @property
    def is_informative(self) -> bool:
        """If every row pays the same and none ends an episode, all that matters lies outside the log."""
        return bool(np.ptp(self.log.rewards) or self.log.terminated.any())

    @property
    def is_one_decision(self) -> bool:
        return len(self.starts) == len(self.log) and not self.discounts.any()

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that an episode can earn, if rewards stay within those of the log."""
        rewards, ends = self.log.rewards, self.log.terminated
        if ends.all():
            return float(rewards.min()), float(rewards.max())
        if self.schema.horizon:
            length = self.schema.horizon.length - 1.0
        elif self.gamma < 1:
            length = np.inf
        else:  # nothing bounds the length, so this is a guess
            length = 2 * max(self.times.max() + 1, len(ends) / max(ends.sum(), 1))
        # The best episode ends at once, or gathers the best ongoing reward for as long as it can.
        last = rewards[ends] if ends.any() else np.zeros(1)
        may_stop = not self.schema.horizon or (ends & (self.times < length)).any()
        stopping = [last.min(), last.max()] if may_stop else []
        lasting = []
        for discount in np.quantile(self.discounts[~ends], _USUAL_GAPS):
            span = min(length, 2.0 * len(ends)) if discount == 1 else (1 - discount**length) / (1 - discount)
            lasting += [span * pick(rewards[~ends]) + discount**length * pick(last) for pick in (np.min, np.max)]
        return float(min(stopping + lasting)), float(max(stopping + lasting))

    @property
    def next_value_bounds(self) -> tuple[float, float]:
        """The same for what is left of an episode, which may be its last decision alone."""
        last = self.log.rewards[self.log.terminated]
        return float(last.min(initial=self.bounds[0])), float(last.max(initial=self.bounds[1]))

    @cached_property
    def returns_to_go(self) -> Floats:
        return self.sums_to_go(self.log.rewards)

    @cached_property
    def n_decisions(self) -> float:
        """How many an episode has on average, each counted at its discount. At most, as many as the log has rows."""
        return 1 / max(1 - float(self.discounts.mean()), 1 / len(self.log))

    @property
    def trace_decay(self) -> float:
        """The λ of a λ-return that leans on a model of the values only a few times along an episode.

        The model's errors add up with each such use, whereas the logged rewards only add noise.
        """
        return max(1 - _BOOTSTRAPS_AN_EPISODE / self.n_decisions, 0.0)

    def sums_to_go(self, values: Floats, decay: float = 1.0) -> Floats:
        """Σ_k decayᵏ·values_(t+k) (N,) at their discounts, from each row to the end of its episode's record."""
        returns = values.copy()
        reach, discounts = 1, decay * self.gamma**self.log.gaps * self.log.continues()
        while discounts.any():  # each pass doubles the steps that a row has summed
            returns[:-reach] += discounts[:-reach] * returns[reach:]
            discounts[:-reach] *= discounts[reach:]
            reach *= 2
        return returns

    def per_unit(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """The sums (U,) of `values` that belong to the given `rows`."""
        return total_by(self.units[rows], values, self.units.max() + 1)

    def _with_evident_horizon(self) -> "Episodes":
        """Where many episodes reach the same last step and all end there, the step belongs to the state."""
        length, log = int(self.times.max()) + 1, self.log
        ends = log.terminated[self.times == length - 1]
        if self.schema.horizon or length == 1 or len(ends) < _EPISODES_TO_SHOW_A_HORIZON or not ends.all():
            return self
        name = max(self.schema.names, key=len) + " step"
        schema = replace(self.schema, columns=(*self.schema.columns, Column(name)), horizon=Horizon(length, name))
        states, next_states = (
            np.column_stack([each, self.times + i]) for i, each in enumerate([log.states, log.next_states], 1)
        )
        return replace(self, schema=schema, log=replace(log, states=states, next_states=next_states))
