"""Behaviour cloning, the baseline that every other learner has to beat."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from rled.algos.base import Algorithm, Fit, Need, Problem, given
from rled.data.folds import episode_folds
from rled.models.cloners import Classifier, fit_forest, fit_logistic, held_out_probabilities
from rled.policies.kinds import GreedyPolicy
from rled.settings import Count
from rled.streams import draw_seed


@dataclass(frozen=True)
class Clone(Algorithm):
    """The better of a random forest and logistic regression, by cross-validation over whole episodes.

    The better one has the lower Brier score, which is less noisy than accuracy on a few demonstrations.
    """

    n_trees: Count = 100
    n_folds: Annotated[int, Meta(ge=2)] = 5

    needs = Need.DEMONSTRATIONS
    groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        schema, demonstrations, seed = problem.schema, given(problem.demonstrations), draw_seed(rng)
        classifiers: dict[str, Classifier] = {
            "forest": lambda schema, decisions, seed: fit_forest(schema, decisions, seed, self.n_trees),
            "linear": fit_logistic,
        }
        chosen, diagnostics = "forest", {}
        if len(demonstrations) > 1:
            folds, truth = episode_folds(demonstrations, self.n_folds, rng), np.eye(schema.n_actions)
            for name in problem.progress(list(classifiers), "cross-validation"):
                guesses = held_out_probabilities(classifiers[name], schema, demonstrations, folds, seed)
                diagnostics[f"{name}_brier"] = float(((guesses - truth[demonstrations.actions]) ** 2).sum(1).mean())
            chosen = min(classifiers, key=lambda name: diagnostics[f"{name}_brier"])
        scorer = classifiers[chosen](schema, demonstrations, seed)
        return Fit(GreedyPolicy(scorer, seed), {"classifier": chosen, **diagnostics})
