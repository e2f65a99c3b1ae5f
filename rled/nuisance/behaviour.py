"""How a log's actions were chosen. Nothing here depends on the outcome, so all of a log's outcomes share it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.folds import renumbered
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.nuisance.levers import fit_behaviour
from rled.nuisance.propensity import Propensity
from rled.nuisance.support import Support
from rled.nuisance.tried import may_lack_by_chance, was_possible
from rled.nuisance.user_models import UserModel
from rled.nuisance.within import Within
from rled.streams import stream

_MOST_WEIGHT = 20.0


@dataclass(frozen=True, eq=False)
class Behaviour:
    """The `log`'s states hold all that is adjusted for, with no gaps. The propensity is cross-fitted over `folds` (N,).

    With one decision, rows may have to be compared `within` groups. Where summaries of the history or of groups were
    added to the states, `narrower` is the behaviour without them, and `group_sizes` (N,) count the decisions behind
    any that are shares of the actions. A behaviour that is `part_of` another is that on some rows, and fits nothing.
    """

    schema: Schema
    log: Transitions
    folds: Ints
    seed: int
    within: Within | None = None
    narrower: "Behaviour | None" = None
    group_sizes: Ints | None = None
    classifier: UserModel | None = None
    without_classifier: "Behaviour | None" = None
    part_of: "tuple[Behaviour, Ints] | None" = None

    def take(self, rows: Ints) -> "Behaviour":
        return replace(
            self,
            log=self.log.take(rows),
            folds=renumbered(self.folds[rows]),
            within=self.within and self.within.take(rows),
            narrower=self.narrower and self.narrower.take(rows),
            group_sizes=None if self.group_sizes is None else self.group_sizes[rows],
            part_of=(self, rows),
        )

    @cached_property
    def default_propensity(self) -> Propensity:
        """By rled's own model."""
        if self.part_of:
            whole, rows = self.part_of
            return replace(whole.default_propensity, held_out=whole.default_propensity.held_out[rows])
        if self.without_classifier:
            return self.without_classifier.propensity
        return fit_behaviour(self.schema, self.log.as_demonstrations(), self.folds, stream(self.seed, "propensity"))

    @cached_property
    def propensity(self) -> Propensity:
        """A user's `classifier` gives only the held-out probabilities. The scorer may enter a policy, so it is ours."""
        if self.classifier is None:
            return self.default_propensity
        if self.part_of:
            whole, rows = self.part_of
            return replace(whole.propensity, held_out=whole.propensity.held_out[rows])
        return replace(
            self.default_propensity, held_out=self.classifier.propensities(self.schema, self.log, self.folds, self.seed)
        )

    def with_classifier(self, classifier: UserModel | None) -> "Behaviour":
        if classifier is None:
            return self
        return replace(self, classifier=classifier, without_classifier=self)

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

    @cached_property
    def weights(self) -> Floats:
        """Weights (N,) with the mean 1, under which actions follow `propensity` and nothing else.

        Logged probabilities p may hold what no column shows. The factor b(a|s)/p takes that out of the log.
        """
        weights = self.log.weights_or_ones()
        if self.log.action_probabilities is not None:
            weights = weights * self.propensity.of(self.log.actions) / self.action_probabilities
        return weights / weights.mean()

    @cached_property
    def support(self) -> Support:
        """By the log's own columns."""
        return self.narrower.support if self.narrower else self._nearby

    @cached_property
    def is_tried(self) -> Bools:
        """Whether (N, A) each action has `support`, was possible at all, and was also tried after like histories."""
        is_tried = self._nearby.is_tried
        if self.group_sizes is not None:
            is_tried = is_tried | may_lack_by_chance(self.group_sizes, self.log.actions, self.schema.n_actions)
        is_tried = is_tried & self.support.is_tried
        if self.schema.has_amounts:  # a density of 1 is no certainty
            return is_tried
        return is_tried & was_possible(self.log, self.schema.n_actions)

    @cached_property
    def _nearby(self) -> Support:
        if self.part_of:
            whole, rows = self.part_of
            return whole._nearby.take(rows)
        return Support.of(self.schema, self.log, self.propensity.held_out, self.folds, self.within)

    def _on_the_grid(self, densities: Floats) -> Floats:
        """Logged densities have any unit, so they are scaled until b/p has the mean 1 at each action."""
        actions, estimated = self.log.actions, self.propensity.of(self.log.actions)
        ratios, is_given = np.nan_to_num(estimated / densities), self.log.has_probability
        means = np.bincount(actions, ratios).clip(1e-300) / np.bincount(actions, is_given).clip(1)
        return estimated / np.where(is_given, (ratios / means[actions]).clip(1e-6, _MOST_WEIGHT), 1)
