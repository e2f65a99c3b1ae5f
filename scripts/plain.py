"""The obvious ten-line methods, against which the default learner is measured."""

from dataclasses import dataclass

import lightgbm
import numpy as np

from rled.plugin import Algorithm, Fit, GreedyPolicy, Need, Problem

_QUIET = {"n_jobs": 1, "verbose": -1, "force_col_wise": True}


@dataclass(frozen=True)
class PlainBoostedQ(Algorithm):
    """Fitted Q-iteration on LightGBM's defaults: 100 trees of 31 leaves on the state and the action."""

    n_backups: int = 10

    needs = Need.TRANSITIONS

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        log, schema = problem.tables()[1], problem.schema
        inputs, targets = np.column_stack([schema.inputs(log.states), log.actions]), log.rewards

        def q(states: np.ndarray) -> np.ndarray:
            rows = schema.inputs(states)
            cells = [np.column_stack([rows, np.full(len(rows), action)]) for action in range(schema.n_actions)]
            return np.column_stack([model.booster_.predict(each, num_threads=1) for each in cells])

        for left in range(
            min(self.n_backups, np.bincount(log.groups()).max()) if log.terminated.any() else self.n_backups
        )[::-1]:
            model = lightgbm.LGBMRegressor(**_QUIET).fit(inputs, targets)
            if left:
                targets = log.rewards + problem.gamma * ~log.terminated * q(log.next_states).max(axis=1)
        return Fit(GreedyPolicy(q))


@dataclass(frozen=True)
class TunedTLearner(Algorithm):
    """A regression for each action: the best of ridge, boosted stumps and boosted trees by 3-fold cross-validation."""

    needs = Need.TRANSITIONS

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        from sklearn.dummy import DummyRegressor
        from sklearn.linear_model import RidgeCV
        from sklearn.model_selection import GridSearchCV
        from sklearn.pipeline import Pipeline, make_pipeline
        from sklearn.preprocessing import StandardScaler

        log, schema = problem.tables()[1], problem.schema
        choices = [DummyRegressor(), make_pipeline(StandardScaler(), RidgeCV(np.logspace(-1, 5, 13)))] + [
            lightgbm.LGBMRegressor(num_leaves=leaves, n_estimators=trees, **_QUIET)
            for leaves in (2, 8)
            for trees in (20, 100)
        ]
        models = []
        for action in range(schema.n_actions):
            rows = log.actions == action
            search = GridSearchCV(
                Pipeline([("model", choices[0])]), {"model": choices}, cv=3, scoring="neg_mean_squared_error"
            )
            usable = rows.sum() >= 9
            models.append(
                search.fit(schema.inputs(log.states[rows]), log.rewards[rows])
                if usable
                else DummyRegressor(strategy="constant", constant=log.rewards.min()).fit([[0]], [0])
            )
        return Fit(
            GreedyPolicy(lambda states: np.column_stack([model.predict(schema.inputs(states)) for model in models]))
        )
