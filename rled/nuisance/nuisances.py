"""The models of one outcome of a log. Each is fitted when it is first needed, and never again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.folds import unit_folds
from rled.data.records import Transitions
from rled.data.sampling import sample_units
from rled.data.schema import Schema
from rled.features.actions import in_outline, space_of
from rled.features.screening import relevant_columns
from rled.features.smooth import SmoothBasis
from rled.nuisance.behaviour import Behaviour
from rled.nuisance.jumps import Jumps
from rled.nuisance.neighbours import residuals_nearby
from rled.nuisance.outcomes import fit_outcomes
from rled.nuisance.propensity import fit_propensity
from rled.nuisance.ratios import ProjectedRatios
from rled.nuisance.tried import tried_nearby
from rled.nuisance.user_models import Models, UserModel
from rled.nuisance.within import FixedEffects
from rled.streams import stream

_MOST_ROWS = 50_000
_ALWAYS_KEPT_COLUMNS = 6
_MOST_COLUMNS = 10
_MOST_CONTROLS = 30
_MOST_FINE = 4.0  # times the ratio of a uniform log


@dataclass(frozen=True, eq=False)
class Nuisances:
    """The `log`'s states hold all that is adjusted for, with no gaps. Models are cross-fitted as its `behaviour` is.

    The last `n_added` columns were added because they are known to matter, and `screened` are the others that do, if
    that is known already. Nuisances that are `part_of` others are those on some of their rows. A user's
    `regressor` replaces the default model of the outcome.
    """

    schema: Schema
    log: Transitions
    behaviour: Behaviour
    n_added: int = 0
    screened: Ints | None = None
    regressor: UserModel | None = None
    part_of: "tuple[Nuisances, Ints] | None" = None

    @classmethod
    def of(cls, schema: Schema, log: Transitions, seed: int) -> "Nuisances":
        return cls(schema, log, Behaviour(schema, log, unit_folds(log, stream(seed, "folds")), seed))

    def take(self, rows: Ints) -> "Nuisances":
        behaviour = self.behaviour.take(rows)
        log = behaviour.log if self.log is self.behaviour.log else self.log.take(rows)
        return replace(self, log=log, behaviour=behaviour, screened=self.relevant_columns, part_of=(self, rows))

    def with_models(self, models: Models) -> "Nuisances":
        behaviour = self.behaviour.with_classifier(models.propensity)
        return replace(self, behaviour=behaviour, screened=self.relevant_columns, regressor=models.outcome)

    @property
    def folds(self) -> Ints:
        return self.behaviour.folds

    @cached_property
    def sample(self) -> Ints:
        """The rows, of whole units, that regressions and tests learn from."""
        return sample_units(self.log, _MOST_ROWS, stream(self.behaviour.seed, "rows"))

    @cached_property
    def relevant_columns(self) -> Ints:
        if self.screened is not None:
            return self.screened
        return relevant_columns(self.log, _MOST_COLUMNS, stream(self.behaviour.seed, "columns"))

    @cached_property
    def basis(self) -> SmoothBasis:
        width = len(self.schema.columns) - self.n_added
        columns = [] if self.schema.step_column is None else [self.schema.step_column]
        columns += self.relevant_columns.tolist()
        columns += range(width, len(self.schema.columns))
        if width <= _ALWAYS_KEPT_COLUMNS:
            columns += range(width)
        main = np.array(list(dict.fromkeys(columns)), dtype=int)
        return SmoothBasis.of(self.schema, self.log.states, main, stream(self.behaviour.seed, "basis"))

    def regress(self, targets: Floats) -> Floats:
        """The held-out mean (N, A) that `targets` (N,) would have in each row under each action."""
        behaviour = self.behaviour
        if self.regressor and self.regressor.can_regress(targets):
            return self.regressor.outcomes(
                self.schema, self.log, targets, behaviour.weights, self.folds, behaviour.seed
            )
        return fit_outcomes(self.basis, self.log, targets, behaviour.weights, self.folds, self.sample)

    @cached_property
    def mean_rewards(self) -> Floats:
        """Q (N, A) of one step."""
        if self.part_of:
            whole, rows = self.part_of
            return whole.mean_rewards[rows]
        return self._with_levels(self.regress(self.rewards_within_groups))

    @cached_property
    def nearby_residuals(self) -> Floats:
        """(N,) of `mean_rewards`. They are 0 beyond the `sample`, and as much larger within it."""
        if self.part_of:
            whole, rows = self.part_of
            return whole.nearby_residuals[rows]
        log, rows, nearby = self.log, self.sample, np.zeros(len(self.log))
        q = self.mean_rewards[rows]
        nearby[rows] = residuals_nearby(
            self.schema.inputs(log.states[rows]),
            (q * self.behaviour.propensity.held_out[rows]).sum(axis=1),
            log.rewards[rows] - q[np.arange(len(rows)), log.actions[rows]],
            log.unit_numbers()[rows],
            stream(self.behaviour.seed, "neighbours"),
        )
        return nearby * len(log) / len(rows)

    def _with_levels(self, q: Floats) -> Floats:
        if within := self.behaviour.within:
            return q + within.levels(self.log.rewards - q[np.arange(len(q)), self.log.actions])[:, None]
        return q

    @cached_property
    def without_regressor(self) -> "Nuisances":
        """With rled's own model of the outcome, to measure a user's against."""
        if self.part_of:
            whole, rows = self.part_of
            return whole.without_regressor.take(rows)
        return replace(self, regressor=None)

    @cached_property
    def rewards_within_groups(self) -> Floats:
        """Less the levels of groups that confound, which a model would otherwise credit to their actions."""
        return self.log.rewards - (self._fixed_effects.levels(self.log.rewards) if self.behaviour.within else 0)

    @cached_property
    def is_tried(self) -> Bools:
        """Whether (N, A) the log shows the outcome of each action in states like each row's."""
        if self.part_of:
            whole, rows = self.part_of
            return whole.is_tried[rows]
        if self.log.recorded is None:
            return self.behaviour.is_tried
        schema, decisions = in_outline(self.schema, self.log.as_demonstrations())
        observed = np.where(self.log.recorded, decisions.actions, schema.n_actions)
        joint = fit_propensity(
            replace(schema, actions=(*schema.actions, "missing")),
            replace(decisions, actions=observed, allowed=None),
            self.folds,
            stream(self.behaviour.seed, "propensity"),
        )
        is_recorded = tried_nearby(joint.held_out[:, :-1], observed)
        return self.behaviour.is_tried & is_recorded[:, space_of(self.schema).outline.classes]

    def ratios(self, probabilities: Floats) -> Floats:
        """ρ (N,) of a policy with these `probabilities` (N, A). What they lack of 1 is left to the behaviour."""
        ratios = self._pooled_ratios(probabilities)
        return self._ratios_within_groups(ratios, probabilities * 1.0) if self.behaviour.within else ratios

    def _ratios_within_groups(self, ratios: Floats, probabilities: Floats) -> Floats:
        fixed, space = self._fixed_effects, space_of(self.schema)
        masses, decided = fixed.within.masses, probabilities.sum(axis=1)
        term_shifts = (masses @ probabilities) @ space.basis - (masses * decided) @ fixed.terms
        leading_shifts = probabilities @ space.leading_terms(self.log.actions, 1) - decided[:, None] * fixed.leading
        return fixed.ratios(ratios, term_shifts, leading_shifts)

    def _pooled_ratios(self, probabilities: Floats) -> Floats:
        behaviour, actions = self.behaviour, self.log.actions
        deferred = (1.0 - probabilities.sum(axis=1)).round(9)
        taken = probabilities[np.arange(len(actions)), actions]
        if not space_of(self.schema).shares_evidence:
            return taken / behaviour.action_probabilities + deferred
        if (taken + deferred == 1).all():  # the behaviour itself
            return np.ones(len(actions))
        projected = self._projected(probabilities * 1.0, self._features, self.folds) - deferred
        return projected * behaviour.propensity.of(actions) / behaviour.action_probabilities + deferred

    def finer_ratios(self, probabilities: Floats) -> Floats | None:
        """π/b of the very action that was logged, where `ratios` are projected. They are noisy, but assume no basis."""
        if not space_of(self.schema).shares_evidence or self._projected.follows_the_log(probabilities * 1.0):
            return None
        taken = probabilities[np.arange(len(self.log)), self.log.actions]
        ratios = (taken / self.behaviour.action_probabilities).clip(max=_MOST_FINE * self.schema.n_actions)
        return ratios + 1 - probabilities.sum(axis=1)

    @cached_property
    def jumps(self) -> Jumps:
        """In what one step earns."""
        if self.part_of:
            return self.part_of[0].jumps
        space, rows = space_of(self.schema), self.sample
        if not space.amounts:
            return Jumps(np.zeros((self.schema.n_actions, 0)), np.zeros(0))
        actions = self.log.actions[rows]
        residuals = self.log.rewards[rows] - self.mean_rewards[rows, actions]
        return Jumps.of(space, self.behaviour.propensity.held_out[rows], actions, residuals)

    @cached_property
    def _fixed_effects(self) -> FixedEffects:
        assert self.behaviour.within is not None
        space, actions = space_of(self.schema), self.log.actions
        leading = space.leading_terms(actions, 1)
        expected = self.behaviour.propensity.held_out @ leading
        controls = np.hstack([expected, self.basis.linear(self.log.states)[:, :_MOST_CONTROLS]])
        return FixedEffects(self.behaviour.within, space.basis[actions], leading[actions], controls)

    @cached_property
    def _projected(self) -> ProjectedRatios:
        basis = np.hstack([space_of(self.schema).basis, self.jumps.steps])
        return ProjectedRatios.of(basis, self.behaviour.propensity.held_out, self.log.actions)

    @cached_property
    def _features(self) -> Floats:
        return np.column_stack([self._projected.means, self.basis.linear(self.log.states)])
