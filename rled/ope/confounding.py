"""Weights under which a log's actions depend on the state alone, for learners that can see nothing else.

    ω = b(a|s) / b(a|s, context, history),

where a logged probability takes the place of the denominator. These are the stabilised weights of a marginal
structural model (Robins, Hernán and Brumback, 2000).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from rled.arrays import Floats, total_by
from rled.data.records import Transitions
from rled.nuisance.levers import fit_behaviour
from rled.nuisance.propensity import Propensity
from rled.ope.evaluator import Evaluator
from rled.streams import stream

_CLEAR_LEAD = 2.0  # standard errors


class Confounding:
    """Of the log of an `evaluator`, whose states have no gaps."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._knows_only_states = evaluator.nuisances.schema.names == evaluator.schema.names

    @cached_property
    def propensity(self) -> Propensity:
        """b(a|s), from the state alone."""
        evaluator = self._evaluator
        if self._knows_only_states:
            return evaluator.nuisances.propensity
        rng = stream(evaluator.nuisances.seed, "propensity")
        return fit_behaviour(evaluator.schema, evaluator.log.as_demonstrations(), evaluator.folds, rng)

    @cached_property
    def weighted_log(self) -> Transitions:
        """With ω in its weights. Unless the denominator foretells actions clearly better, ω is only noise."""
        log = self._evaluator.log
        if self._knows_only_states and not log.has_probability.any():
            return log
        ratios = self.propensity.of(log.actions) / self._evaluator.nuisances.action_probabilities
        leads = total_by(log.unit_numbers(), -np.log(ratios))
        return reweighted(log, ratios) if leads.sum() > _CLEAR_LEAD * np.linalg.norm(leads - leads.mean()) else log


def may_be_confounded(log: Transitions) -> bool:
    """Whether anything beside the state is known of how the actions were chosen."""
    return log.context is not None or log.units is not None or bool(log.has_probability.any() or log.continues().any())


def reweighted(log: Transitions, factors: Floats) -> Transitions:
    return replace(log, weights=factors if log.weights is None else factors * log.weights)
