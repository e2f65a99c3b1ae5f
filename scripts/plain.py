"""The obvious ten-line methods, against which the default learner is measured."""

from dataclasses import dataclass

import lightgbm
import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rled.plugin import Algorithm, Fit, GreedyPolicy, Need, Problem

_QUIET = {"n_jobs": 1, "verbose": -1, "force_col_wise": True}


@dataclass(frozen=True)
class PlainBoostedQ(Algorithm):
    """Fitted Q-iteration on LightGBM's defaults: 100 trees of 31 leaves on the state and the action."""

    n_backups: int = 10
    n_jobs: int = 1

    needs = Need.TRANSITIONS

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        log, schema = problem.tables()[1], problem.schema
        inputs, targets = np.column_stack([schema.inputs(log.states), log.actions]), log.rewards

        def q(states: np.ndarray) -> np.ndarray:
            rows = schema.inputs(states)
            cells = [np.column_stack([rows, np.full(len(rows), action)]) for action in range(schema.n_actions)]
            return np.column_stack([model.booster_.predict(each, num_threads=self.n_jobs) for each in cells])

        for left in range(
            min(self.n_backups, np.bincount(log.groups()).max()) if log.terminated.any() else self.n_backups
        )[::-1]:
            model = lightgbm.LGBMRegressor(**_QUIET | {"n_jobs": self.n_jobs}).fit(inputs, targets)
            if left:
                targets = log.rewards + problem.gamma * ~log.terminated * q(log.next_states).max(axis=1)
        return Fit(GreedyPolicy(q))


@dataclass(frozen=True)
class RidgeForEachArm(Algorithm):
    needs = Need.TRANSITIONS

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        log, schema = problem.tables()[1], problem.schema
        models = [
            make_pipeline(StandardScaler(), RidgeCV(np.logspace(-1, 5, 13))).fit(
                schema.inputs(log.states[log.actions == action]), log.rewards[log.actions == action]
            )
            for action in range(schema.n_actions)
        ]
        return Fit(
            GreedyPolicy(lambda states: np.column_stack([each.predict(schema.inputs(states)) for each in models]))
        )


@dataclass(frozen=True)
class XLearner(Algorithm):
    """Künzel et al. (2019) on LightGBM's defaults: each action against the first, with the arms' shares as weights."""

    n_jobs: int = 1

    needs = Need.TRANSITIONS

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        log, schema = problem.tables()[1], problem.schema
        inputs = [schema.inputs(log.states[log.actions == action]) for action in range(schema.n_actions)]
        rewards = [log.rewards[log.actions == action] for action in range(schema.n_actions)]

        def trees(rows: np.ndarray, targets: np.ndarray) -> lightgbm.Booster:
            return lightgbm.LGBMRegressor(**_QUIET | {"n_jobs": self.n_jobs}).fit(rows, targets).booster_

        outcomes, effects = list(map(trees, inputs, rewards)), []
        for action in range(1, schema.n_actions):
            on_treated = trees(inputs[action], rewards[action] - outcomes[0].predict(inputs[action]))
            on_controls = trees(inputs[0], outcomes[action].predict(inputs[0]) - rewards[0])
            effects.append((on_treated, on_controls, len(inputs[action]) / (len(inputs[action]) + len(inputs[0]))))

        def scores(states: np.ndarray) -> np.ndarray:
            rows = schema.inputs(states)
            gains = [(1 - share) * one.predict(rows) + share * other.predict(rows) for one, other, share in effects]
            return np.column_stack([np.zeros(len(rows)), *gains])

        return Fit(GreedyPolicy(scores))
