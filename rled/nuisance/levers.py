"""Models of who takes which action, where that is an amount or has several columns: a model for each lever."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.folds import unit_folds
from rled.data.records import Decisions, Demonstrations, Transitions
from rled.data.schema import Lever, Schema
from rled.features.actions import space_of
from rled.nuisance.amounts import MeanAmount
from rled.nuisance.expert import model_expert, suits_a_network
from rled.nuisance.imitators import imitate
from rled.nuisance.propensity import Propensity, fit_propensity
from rled.policies.scorers import Scorer, SummedScores, mapped

_SPIKE_WEIGHT = 6.0  # so that a likely spike outweighs any distance between amounts
_FLOOR = 0.002  # the share of the actions' overall distribution in each row's
_RAKINGS = 3
_LEAST_SCATTER = 0.03  # of an amount's variance


def fit_behaviour(schema: Schema, decisions: Decisions, folds: Ints, rng: np.random.Generator) -> Propensity:
    """b(a|s) for any kind of action. That of levers is the product of theirs, raked to the combinations' counts.

    Its scorer only ranks the actions.
    """
    if not schema.levers:
        return fit_propensity(schema, decisions, folds, rng)
    probabilities, scorers, fixed = np.ones((len(decisions), schema.n_actions)), [], []
    for lever, taken, spread in _levers(schema, decisions):
        mean, of_labels = None, None
        if lever.is_amount:
            mean = MeanAmount.fit(schema, lever, decisions.states, taken, folds)
            fixed += [lever.name] if mean.unexplained(taken) < _LEAST_SCATTER else []
        if labelled := _labelled(schema, lever, taken):
            of_labels = fit_propensity(labelled[0], replace(decisions, actions=labelled[1]), folds, rng)
        probabilities *= _probabilities(lever, taken, mean, of_labels) @ spread
        scorers.append(mapped(_scorer(lever, mean, of_labels.scorer if of_labels else None), spread))
    counts = np.bincount(decisions.actions, minlength=schema.n_actions)
    probabilities = (1 - _FLOOR) * probabilities + _FLOOR * (counts + 0.1) / len(decisions)
    for _ in range(_RAKINGS):
        probabilities *= (counts + 1) / (probabilities.sum(axis=0) + 1)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return Propensity(probabilities, SummedScores(tuple(scorers), np.ones(len(scorers))), tuple(fixed))


def fit_clone(schema: Schema, demonstrations: Demonstrations, log: Transitions, rng: np.random.Generator) -> Scorer:
    """Scores that are highest for what a teacher would do, and fall with the distance from its amounts."""
    if suits_a_network(schema, demonstrations):
        return imitate(schema, log, demonstrations, rng).teacher
    if not schema.levers:
        return model_expert(schema, demonstrations, log, rng).clone
    folds, scorers = unit_folds(replace(demonstrations, episodes=None, units=None), rng), []
    for lever, taken, spread in _levers(schema, demonstrations):
        mean = MeanAmount.fit(schema, lever, demonstrations.states, taken, folds) if lever.is_amount else None
        labelled = _labelled(schema, lever, taken)
        of_labels = labelled and model_expert(labelled[0], replace(demonstrations, actions=labelled[1]), log, rng).clone
        scorers.append(mapped(_scorer(lever, mean, of_labels or None), spread))
    return SummedScores(tuple(scorers), np.ones(len(scorers)))


def _levers(schema: Schema, decisions: Decisions) -> Iterator[tuple[Lever, Ints, Floats]]:
    """Each lever, its level (N,) in the decisions, and a mask (L, A) of the actions that have each level."""
    for lever, levels in zip(schema.levers, space_of(schema).levels, strict=True):
        yield lever, levels[decisions.actions], np.eye(len(lever.levels))[:, levels]


def _labelled(schema: Schema, lever: Lever, taken: Ints) -> tuple[Schema, Ints] | None:
    """The part of a lever that is a choice among labels: all of it, or whether it is at its spike."""
    if not lever.is_amount:
        return replace(schema, actions=lever.levels, levers=()), taken
    if lever.spike is None:
        return None
    return replace(schema, actions=(False, True), levers=()), (taken == lever.spike).astype(int)


def _probabilities(lever: Lever, taken: Ints, mean: MeanAmount | None, of_labels: Propensity | None) -> Floats:
    if mean is None:
        assert of_labels is not None
        return of_labels.held_out
    probabilities = mean.distribution(taken)
    if of_labels:
        probabilities *= of_labels.held_out[:, :1]
        probabilities[:, lever.spike] += of_labels.held_out[:, 1]
    return probabilities


def _scorer(lever: Lever, mean: MeanAmount | None, of_labels: Scorer | None) -> Scorer:
    if mean is None:
        assert of_labels is not None
        return of_labels
    if of_labels is None:
        return mean.nearness()
    weights = _SPIKE_WEIGHT * np.outer([-1, 1], np.arange(len(lever.levels)) == lever.spike)
    return SummedScores((mean.nearness(), mapped(of_labels, weights)), np.ones(2))
