"""Weights under which a log's actions depend on the state alone, for learners that can see nothing else.

    ω = b(a|s) / b(a|s, context, history),

where a logged probability takes the place of the denominator. These are the stabilised weights of a marginal
structural model (Robins, Hernán and Brumback, 2000).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rled.arrays import Floats, total_by
from rled.data.records import Transitions
from rled.data.schema import Schema
from rled.nuisance.behaviour import Behaviour
from rled.nuisance.levers import fit_behaviour
from rled.nuisance.propensity import Propensity
from rled.nuisance.support import Support
from rled.streams import stream
from rled.study.study import Study

_CLEAR_LEAD = 2.0  # standard errors


@dataclass(frozen=True, eq=False)
class Confounding:
    """Of a `study`, for a learner that sees its rows as this `schema` and `log`, whose states have no gaps."""

    study: Study
    schema: Schema
    log: Transitions
    same_behaviour: Behaviour | None

    @classmethod
    def of(cls, study: Study, schema: Schema, log: Transitions) -> "Confounding":
        """If the study's covariates are just these states, its models serve, and one copy of the states does."""
        behaviour = study.behaviour.narrower or study.behaviour
        known = behaviour.log
        pairs = (known.states, log.states), (known.next_states, log.next_states)
        if behaviour.schema.columns != schema.columns or not all(np.array_equal(*pair) for pair in pairs):
            return cls(study, schema, log, None)
        return cls(study, schema, replace(log, states=known.states, next_states=known.next_states), behaviour)

    @cached_property
    def propensity(self) -> Propensity:
        """b(a|s), from the state alone."""
        if self.same_behaviour:
            return self.same_behaviour.default_propensity
        rng = stream(self.study.seed, "propensity")
        return fit_behaviour(self.schema, self.log.as_demonstrations(), self.study.folds, rng)

    @property
    def support(self) -> Support:
        """As far as the state shows it, since a policy can avoid no other gaps."""
        if self.same_behaviour:
            return self.same_behaviour.support
        return Support.of(self.schema, self.log, self.propensity.held_out, self.study.folds)

    @cached_property
    def weighted_log(self) -> Transitions:
        """With ω in its weights. Unless the denominator foretells actions clearly better, ω is only noise."""
        log, behaviour = self.log, self.study.behaviour
        if behaviour.within:
            log = replace(log, rewards=self.study.nuisances.rewards_within_groups)
        if set(behaviour.schema.names) <= set(self.schema.names) and not log.has_probability.any():
            return log
        ratios = self.propensity.of(log.actions) / behaviour.action_probabilities
        leads = total_by(log.unit_numbers(), -np.log(ratios))
        return reweighted(log, ratios) if leads.sum() > _CLEAR_LEAD * np.linalg.norm(leads - leads.mean()) else log


def may_be_confounded(study: Study) -> bool:
    """Whether anything beside the state is known of how the actions were chosen."""
    log = study.log
    return log.context is not None or bool(study.groups.groupings or log.has_probability.any() or log.continues().any())


def reweighted(log: Transitions, factors: Floats) -> Transitions:
    return replace(log, weights=factors * log.weights_or_ones())
