"""All the estimators that apply to a log, as functions of a Study and a Target, and which of them is the headline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rled.arrays import Floats
from rled.ope.assessment import DIRECT, DOUBLY_ROBUST, FITTED_Q, IMPORTANCE, Assessment
from rled.ope.doubly_robust import direct_estimate, doubly_robust_estimate
from rled.ope.estimate import Estimate
from rled.ope.fitted_q import delayed_effects, fitted_q_estimate
from rled.ope.importance import Importance, importance_estimate
from rled.ope.intervals import Interval
from rled.ope.sums import mean_return_estimate, weighted_sum
from rled.ope.unseen import shared_noise, unseen_tail
from rled.study.study import Study
from rled.study.tabular_q import TabularQ
from rled.study.target import Target
from rled.study.values import FittedValues, ValueModel

_FEWEST_FOLLOWERS = 30
_SEEN_NEARBY = 1 / 3  # of the bias, in trials: neighbours blur what is too rough for the models


@dataclass(frozen=True, eq=False)
class _Estimates:
    """A policy's value by each estimator, the `residuals` (N,) of its model, and each row's `untried` share."""

    by_method: dict[str, Estimate]
    residuals: Floats
    untried: Floats
    strays: float = 0.0


def assess(study: Study, targets: Sequence[Target]) -> list[Assessment]:
    """Under both readings of any open columns, and with the check of both models, as all that a user sees must be."""

    def under(reading: Study) -> list[Assessment]:
        return [_with_shared_misfit(reading, each) for each in assess_as_read(reading, targets)]

    if study.other_reading is None:
        return under(study)
    return list(map(Assessment.beside, under(study), under(study.other_reading)))


def assess_as_read(study: Study, targets: Sequence[Target]) -> list[Assessment]:
    """Each policy's value from the first states of the episodes, adjusted for the context and the history."""
    behaviour, model = behaviour_value(study), study.value_model
    if model is None:
        return [_assessment(study, target, _one_decision(study, target), behaviour) for target in targets]
    correction = _error_on_behaviour(study, model, behaviour)
    return [
        _assessment(study, target, _sequential(study, model, target, fitted, correction), behaviour)
        for target, fitted in zip(targets, study.fitted_values(targets), strict=True)
    ]


def behaviour_value(study: Study) -> Estimate:
    """Episodes' own returns overrule any model, which only adds what lies beyond the record."""
    episodes, model = study.episodes, study.value_model
    if model is None or episodes.unseen_future == 0:
        return mean_return_estimate(episodes)
    if episodes.is_nearly_complete:
        fitted = model.of_behaviour.held_out
        importance = Importance.of(episodes, np.ones(len(episodes.log)))
        return doubly_robust_estimate(importance, fitted.values, fitted.residuals)
    return fitted_q_estimate(episodes, model.of_behaviour)


def importance_of(study: Study, target: Target) -> Importance:
    return Importance.of(study.episodes, study.nuisances.ratios(target.probabilities))


def value_interval(study: Study, estimate: Estimate, level: float) -> Interval:
    return estimate.interval(level, study.episodes.bounds)


def gain_interval(study: Study, estimate: Estimate, level: float) -> Interval:
    low, high = study.episodes.bounds
    return estimate.beyond_rounding((low, high)).interval(level, (low - high, high - low))


def _one_decision(study: Study, target: Target) -> _Estimates:
    log, q, weights = study.log, study.nuisances.mean_rewards, study.episodes.weights
    values = target.mean_of(q, log)
    residuals = log.rewards - q[np.arange(len(log)), log.actions]
    importance = importance_of(study, target)
    headline = doubly_robust_estimate(importance, values, residuals)
    by_method = {
        DOUBLY_ROBUST: _with_basis_error(study, headline, target, weights, residuals),
        DIRECT: direct_estimate(importance, values, residuals),
    }
    if importance.products.any():
        by_method[IMPORTANCE] = importance_estimate(importance)
    return _Estimates(by_method, residuals, weights * target.untried(study.is_tried))


def _sequential(
    study: Study, model: ValueModel, target: Target, fitted: FittedValues, correction: Estimate
) -> _Estimates:
    """Doubly robust comes first, if enough episodes follow the policy to the end."""
    episodes, by_method = study.episodes, {}
    if episodes.is_nearly_complete:
        importance = importance_of(study, target)
        followers, total = importance.overlap()
        if followers >= _FEWEST_FOLLOWERS and 0.5 <= total <= 2:
            by_method[DOUBLY_ROBUST] = _doubly_robust(model, target, importance, fitted)
            if episodes.unseen_future == 0:
                by_method[IMPORTANCE] = importance_estimate(importance)
    by_method[FITTED_Q] = _modelled(study, model, fitted) + correction
    method = next(iter(by_method))
    by_method[method] = _with_basis_error(study, by_method[method], target, fitted.state_weights, fitted.noise)
    return _Estimates(by_method, model.innovations(fitted.noise), fitted.untried, fitted.strays)


def _with_basis_error(study: Study, estimate: Estimate, target: Target, weights: Floats, residuals: Floats) -> Estimate:
    """With the blur at any jump, and the gap Σ w·(ρ_fine − ρ)·δ, which shows what else the actions' basis misses."""
    if (jumps := study.nuisances.jumps).sizes.size:
        as_logged = jumps.blur(np.eye(study.schema.n_actions))[study.log.actions] * (1 - target.deferred[:, None])
        estimate = estimate.with_terms({"jumps": weights @ (jumps.blur(target.probabilities) - as_logged)})
    if (finer := study.nuisances.finer_ratios(target.probabilities)) is None:
        return estimate
    gap = weighted_sum(study.episodes, weights * (finer - study.nuisances.ratios(target.probabilities)), residuals)
    return replace(estimate, gaps={**estimate.gaps, "beyond the basis": gap})


def _with_shared_misfit(study: Study, found: Assessment) -> Assessment:
    """A doubly robust estimate is biased by what both models miss: E[(ρ − 1)·δ̄], for δ's mean δ̄ in the state.

    The residuals of nearby rows stand in for δ̄, as in a second-order influence function (Robins et al., 2008).
    Logged probabilities miss nothing.
    """
    if found.knows_probabilities or study.value_model is not None:
        return found
    estimate, episodes = found.estimators[DOUBLY_ROBUST], study.episodes
    surpluses = (estimate.weights - episodes.weights * estimate.weights.sum()) / _SEEN_NEARBY
    gap = weighted_sum(episodes, surpluses, study.nuisances.nearby_residuals)
    checked = replace(estimate, gaps={**estimate.gaps, "what both models miss": gap})
    return replace(found, estimators=found.estimators | {DOUBLY_ROBUST: checked})


def _doubly_robust(model: ValueModel, target: Target, importance: Importance, fitted: FittedValues) -> Estimate:
    """Q(s, a) = V(s) + A(s, a) − Σ π·A(s, ·), which is V(s) itself where the policy has only one action."""
    residuals, log = fitted.held_out.residuals, importance.episodes.log
    if ((target.probabilities > 0) & (target.probabilities < 1)).any():
        advantages = model.advantages(residuals)
        residuals = residuals - advantages[np.arange(len(log)), log.actions] + target.mean_of(advantages, log)
    return doubly_robust_estimate(importance, fitted.held_out.values, residuals)


def _modelled(study: Study, model: ValueModel, fitted: FittedValues) -> Estimate:
    """Effects that bypass the next state are added where the history shows some, and are otherwise only a check."""
    estimate = fitted_q_estimate(study.episodes, fitted)
    if not study.episodes.pays_only_at_the_end:
        return estimate
    delayed = delayed_effects(study.episodes, fitted, model.of_behaviour)
    if study.adjustment.outcome_predictors:
        return estimate + delayed
    return replace(estimate, gaps={**estimate.gaps, "delayed effects": delayed})


def _error_on_behaviour(study: Study, model: ValueModel, behaviour: Estimate) -> Estimate:
    """The model's error on the behaviour, which is taken to be its error on any policy.

    Counts are exact where states are Markov, so there it has to stand out from the noise that it would add.
    """
    if study.episodes.is_nearly_complete:
        error = behaviour - fitted_q_estimate(study.episodes, model.of_behaviour)
        if not (isinstance(model, TabularQ) and abs(error.value) < 2 * replace(error, gaps={}).standard_error):
            return error
    return Estimate(0.0, 0 * behaviour.influences, 0 * behaviour.weights, behaviour.units, crossed=behaviour.crossed)


def _assessment(study: Study, target: Target, found: _Estimates, behaviour: Estimate) -> Assessment:
    """The first estimator is the headline. All get the errors that their residuals cannot show."""
    episodes, model = study.episodes, study.value_model
    method, headline = next(iter(found.by_method.items()))
    strata = model.strata if model else np.zeros(len(study.log), dtype=int)
    terms = {
        "unseen tail": unseen_tail(headline, found.residuals, strata),
        "shared noise": shared_noise(target, headline - behaviour, headline.weights * found.residuals),
    }
    if not isinstance(model, TabularQ):  # an untried action may differ from the model as a row does
        decisions = episodes.weights.sum()
        terms["untried actions"] = found.residuals.std() * decisions * (found.untried @ target.probabilities)
    return Assessment(
        target=target,
        method=method,
        estimators={name: estimate.with_terms(terms) for name, estimate in found.by_method.items()},
        behaviour=behaviour,
        residuals=found.residuals,
        untried=found.untried,
        strays=found.strays,
        effective_rows=headline.effective_rows if episodes.is_informative else 0.0,
        bounds=episodes.bounds,
        knows_probabilities=bool(study.log.has_probability.all()),
    )
