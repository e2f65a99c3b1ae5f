"""The models of one log that learners and estimators share. Each is fitted when it is first needed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Transitions
from rled.data.sampling import sample_units
from rled.data.schema import Schema
from rled.features.actions import space_of
from rled.features.screening import relevant_columns
from rled.features.smooth import SmoothBasis
from rled.nuisance.levers import fit_behaviour
from rled.nuisance.outcomes import fit_outcomes
from rled.nuisance.propensity import Propensity, fit_propensity
from rled.nuisance.ratios import ProjectedRatios
from rled.nuisance.support import may_lack_by_chance, tried_in_each_partition, tried_nearby
from rled.streams import stream

_MOST_ROWS = 50_000
_ALWAYS_KEPT_COLUMNS = 6
_MOST_COLUMNS = 10
_MOST_WEIGHT = 20.0
_MOST_FINE = 4.0  # times the ratio of a uniform log


@dataclass(frozen=True, eq=False)
class Nuisances:
    """The `log`'s states hold all that is adjusted for, with no gaps. Every model is cross-fitted over `folds` (N,).

    Columns beyond those of `earlier` were added because they are known to matter. Unless they
    `move_actions`, its propensity still holds. `group_sizes` (N,) say how many decisions lie behind any
    of them that are shares of the actions.
    """

    schema: Schema
    log: Transitions
    folds: Ints
    seed: int
    earlier: "Nuisances | None" = None
    move_actions: bool = False
    group_sizes: Ints | None = None

    @cached_property
    def sample(self) -> Ints:
        """The rows that regressions learn from."""
        return sample_units(self.log, _MOST_ROWS, stream(self.seed, "rows"))

    @cached_property
    def propensity(self) -> Propensity:
        if self.earlier and not self.move_actions:
            return self.earlier.propensity
        return fit_behaviour(self.schema, self.log.as_demonstrations(), self.folds, stream(self.seed, "propensity"))

    @cached_property
    def action_probabilities(self) -> Floats:
        """The probability (N,) that each logged action had: as logged, or else as estimated."""
        logged, has_probability = self.log.action_probabilities, self.log.has_probability
        if logged is not None and self.schema.has_amounts:
            return self._on_the_grid(logged)
        if logged is not None and has_probability.all():
            return logged
        estimated = self.propensity.of(self.log.actions)
        return estimated if logged is None else np.where(has_probability, logged, estimated)

    def _on_the_grid(self, densities: Floats) -> Floats:
        """Logged densities have any unit, so they are scaled until b/p has the mean 1 at each action."""
        actions, estimated = self.log.actions, self.propensity.of(self.log.actions)
        ratios, is_given = np.nan_to_num(estimated / densities), self.log.has_probability
        means = np.bincount(actions, ratios).clip(1e-300) / np.bincount(actions, is_given).clip(1)
        return estimated / np.where(is_given, (ratios / means[actions]).clip(1e-6, _MOST_WEIGHT), 1)

    def ratios(self, probabilities: Floats) -> Floats:
        """ρ (N,) of a policy with these `probabilities` (N, A). What they lack of 1 is left to the behaviour."""
        deferred, log = (1.0 - probabilities.sum(axis=1)).round(9), self.log
        if not self.schema.levers:
            return probabilities[np.arange(len(log)), log.actions] / self.action_probabilities + deferred
        if (probabilities[np.arange(len(log)), log.actions] + deferred == 1).all():  # the behaviour itself
            return np.ones(len(log))
        projected = self._projected(probabilities * 1.0, self._features, self.folds) - deferred
        return projected * self.propensity.of(log.actions) / self.action_probabilities + deferred

    def finer_ratios(self, probabilities: Floats) -> Floats | None:
        """π/b of the very action that was logged, where `ratios` are projected. They are noisy, but assume no basis."""
        if not self.schema.levers or self._projected.follows_the_log(probabilities * 1.0):
            return None
        own = probabilities[np.arange(len(self.log)), self.log.actions]
        return (
            (own / self.action_probabilities).clip(max=_MOST_FINE * self.schema.n_actions)
            + 1
            - probabilities.sum(axis=1)
        )

    @cached_property
    def _projected(self) -> ProjectedRatios:
        return ProjectedRatios.of(space_of(self.schema).basis, self.propensity.held_out, self.log.actions)

    @cached_property
    def _features(self) -> Floats:
        return np.column_stack([self._projected.means, self.basis.linear(self.log.states)])

    @cached_property
    def weights(self) -> Floats:
        """Weights (N,) with the mean 1, under which actions follow `propensity` and nothing else.

        Logged probabilities p may hold what no column shows. The factor b(a|s)/p takes that out of the log.
        """
        weights = np.ones(len(self.log)) if self.log.weights is None else self.log.weights
        if self.log.action_probabilities is not None:
            weights = weights * self.propensity.of(self.log.actions) / self.action_probabilities
        return weights / weights.mean()

    @cached_property
    def observed_actions(self) -> Ints:
        """The logged actions, with the number A in place of each whose reward is missing."""
        recorded = self.log.recorded
        return self.log.actions if recorded is None else np.where(recorded, self.log.actions, self.schema.n_actions)

    @cached_property
    def is_tried(self) -> Bools:
        """Whether (N, A) the log shows the outcome of each action in states like each row's."""
        is_tried = self._is_tried_nearby() & self.was_possible
        if self.earlier and self.group_sizes is not None:
            is_tried |= self.earlier.is_tried & may_lack_by_chance(
                self.group_sizes, self.log.actions, is_tried.shape[1]
            )
        return is_tried

    @cached_property
    def was_possible(self) -> Bools:
        """False (N, A) for the other actions of a row whose own was certain, such as a manual override."""
        is_own = self.log.actions[:, None] == np.arange(self.schema.n_actions)
        probabilities = self.log.action_probabilities
        return is_own | (True if probabilities is None or self.schema.has_amounts else (probabilities != 1)[:, None])

    def _is_tried_nearby(self) -> Bools:
        if self.schema.levers or self.log.recorded is None:
            return tried_in_each_partition(space_of(self.schema).partitions, self.propensity.held_out, self.log.actions)
        schema = replace(self.schema, actions=(*self.schema.actions, "missing"))
        decisions = replace(self.log.as_demonstrations(), actions=self.observed_actions, allowed=None)
        joint = fit_propensity(schema, decisions, self.folds, stream(self.seed, "propensity"))
        return tried_nearby(joint.held_out[:, :-1], self.observed_actions)

    @cached_property
    def relevant_columns(self) -> Ints:
        if self.earlier:
            return self.earlier.relevant_columns
        return relevant_columns(self.log, _MOST_COLUMNS, stream(self.seed, "columns"))

    @cached_property
    def basis(self) -> SmoothBasis:
        width = len((self.earlier or self).schema.columns)
        columns = [] if self.schema.step_column is None else [self.schema.step_column]
        columns += self.relevant_columns.tolist()
        columns += range(width, len(self.schema.columns))
        if width <= _ALWAYS_KEPT_COLUMNS:
            columns += range(width)
        main = np.array(list(dict.fromkeys(columns)), dtype=int)
        return SmoothBasis.of(self.schema, self.log.states, main, stream(self.seed, "basis"))

    def regress(self, targets: Floats) -> Floats:
        """The held-out mean (N, A) that `targets` (N,) would have in each row under each action."""
        return fit_outcomes(self.basis, self.log, targets, self.weights, self.folds, self.sample)

    @cached_property
    def mean_rewards(self) -> Floats:
        return self.regress(self.log.rewards)
