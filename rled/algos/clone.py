"""Behaviour cloning, the baseline that every other learner has to beat."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from rled.algos.base import Algorithm, Fit, Need, Problem, given
from rled.arrays import Floats
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.policies.features import Standardised
from rled.policies.kinds import GreedyPolicy
from rled.policies.scorers import ForestScores, LinearScores, Scorer, SoftmaxScores
from rled.settings import Count
from rled.streams import draw_seed
from rled.trees.forest import Forest

Classifier = Callable[[Schema, Decisions, int], Scorer]

_MAX_ROWS_A_TREE = 20_000
_MAX_LEAVES = 2000
_IMPOSSIBLE = -1e3  # the logit of an action that was never shown


@dataclass(frozen=True)
class Clone(Algorithm):
    """The better of a random forest and logistic regression, by cross-validation over whole episodes.

    The better one has the lower Brier score, which is less noisy than accuracy on a few demonstrations.
    """

    n_trees: Count = 100
    n_folds: Annotated[int, Meta(ge=2)] = 5

    needs = Need.DEMONSTRATIONS

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        schema, demonstrations, seed = problem.schema, given(problem.demonstrations), draw_seed(rng)
        classifiers: dict[str, Classifier] = {
            "forest": lambda schema, decisions, seed: fit_forest(schema, decisions, seed, self.n_trees),
            "linear": fit_logistic,
        }
        chosen, diagnostics = "forest", {}
        if len(demonstrations) > 1:
            folds, truth = deal_folds(demonstrations, self.n_folds, rng), np.eye(schema.n_actions)
            for name in problem.progress(list(classifiers), "cross-validation"):
                guesses = held_out_probabilities(classifiers[name], schema, demonstrations, folds, seed)
                diagnostics[f"{name}_brier"] = float(((guesses - truth[demonstrations.actions]) ** 2).sum(1).mean())
            chosen = min(classifiers, key=lambda name: diagnostics[f"{name}_brier"])
        scorer = classifiers[chosen](schema, demonstrations, seed)
        return Fit(GreedyPolicy(scorer, seed), {"classifier": chosen, **diagnostics})


def fit_forest(schema: Schema, decisions: Decisions, seed: int, n_trees: int = 100) -> Scorer:
    """A random forest's probability of each action."""
    is_large = len(decisions) > _MAX_LEAVES
    model = RandomForestClassifier(
        n_trees,
        max_samples=min(len(decisions), _MAX_ROWS_A_TREE),
        max_leaf_nodes=_MAX_LEAVES if is_large else None,
        random_state=seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # it doubts tiny tables, which are normal here
        forest = Forest.from_sklearn(model.fit(schema.inputs(decisions.states), decisions.actions))
    return ForestScores(schema, replace(forest, values=forest.values @ np.eye(schema.n_actions)[model.classes_]))


def fit_logistic(schema: Schema, decisions: Decisions, seed: int) -> Scorer:
    """Logistic regression's probability of each action, on standardised inputs."""
    features = Standardised.of(schema, decisions.states)
    weights, offsets = np.zeros((len(features.means), schema.n_actions)), np.full(schema.n_actions, _IMPOSSIBLE)
    shown = np.unique(decisions.actions)
    offsets[shown] = 0
    if len(shown) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # a fit that is not quite converged is still judged fairly
            model = LogisticRegression(max_iter=300).fit(features(decisions.states), decisions.actions)
        fitted = shown[-len(model.coef_) :]  # with two actions, only the second has a logit of its own
        weights[:, fitted], offsets[fitted] = model.coef_.T, model.intercept_
    return SoftmaxScores(LinearScores(features, weights, offsets))


def deal_folds(decisions: Decisions, n_folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Masks of rows that keep episodes whole. A lone episode is cut into stretches instead."""
    groups = decisions.groups()
    if not groups.any():
        groups = np.arange(len(decisions)) * n_folds // len(decisions)
    folds = (rng.permutation(groups.max() + 1) % n_folds)[groups]
    return [folds == fold for fold in np.unique(folds)]


def held_out_probabilities(
    classifier: Classifier, schema: Schema, decisions: Decisions, folds: list[np.ndarray], seed: int
) -> Floats:
    """Each row's action probabilities (N, A) from a classifier that was fitted without its fold."""
    probabilities = np.empty((len(decisions), schema.n_actions))
    for fold in folds:
        probabilities[fold] = classifier(schema, decisions.take(~fold), seed)(decisions.states[fold])
    return probabilities
