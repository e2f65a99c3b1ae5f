"""The one-decision estimator and learner beside EconML's. Prints two tables.

EconML pins an older scikit-learn than rled's lock file, so this runs in an environment of its own:

    python -m venv ../econml && ../econml/bin/pip install econml .
    ../econml/bin/python -m scripts.econml_check > outputs/guided/econml.txt
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from econml.dr import DRLearner, LinearDRLearner
from lightgbm import LGBMRegressor
from sklearn.linear_model import LassoCV, LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from rled.algos.base import fit_declared
from rled.algos.guided import Guided
from rled.envs.simulated.tables import REPORTING_SEEDS, TableTask
from rled.experiment.tasks import make_task
from rled.features.coding import fit_coding
from rled.ope.evaluator import Evaluator
from rled.ope.targets import Target
from rled.plugin import GreedyPolicy
from rled.streams import stream

SEED, N_TASKS = REPORTING_SEEDS[0], 12
TREES = LGBMRegressor(num_leaves=6, n_estimators=40, n_jobs=1, verbose=-1)


def compare(index: int) -> dict[str, float]:
    """Both get the same filled and scaled columns, and no demonstrations. The effect is of action 1 over action 0."""
    task = make_task(
        TableTask(decisions=1, actions=2 + index % 3, log_noise=(1.0, 0.5)[index % 2], episodes=1000), SEED, index
    )
    log = replace(task.follow(None, 2500, 1, stream(SEED, "log", index)), action_probabilities=None)
    problem = replace(task.describe(log.as_demonstrations(), log), demonstrations=None)
    coding, n_actions = fit_coding(problem.schema, *problem.tables()), problem.schema.n_actions
    scaler = StandardScaler().fit(coding.schema(problem.schema).inputs(coding(log.states)))

    def inputs(states: np.ndarray) -> np.ndarray:
        return scaler.transform(coding.schema(problem.schema).inputs(coding(states)))

    nuisances = {
        "model_propensity": LogisticRegression(C=0.05),
        "model_regression": TREES,
        "cv": 4,
        "min_propensity": 0.02,
        "random_state": 0,
    }
    theirs = LinearDRLearner(**nuisances).fit(log.rewards, log.actions, W=inputs(log.states)).ate_inference(T0=0, T1=1)
    first, second = Evaluator(problem.schema, log, 1.0, 0).assess(
        [Target.constant(action, log, n_actions) for action in (0, 1)]
    )
    ours = second.extrapolated_gain(first)

    finals = [
        RidgeCV(np.logspace(0, 6, 13)),
        LassoCV(cv=3),
        TREES,
        LGBMRegressor(num_leaves=2, n_estimators=30, n_jobs=1, verbose=-1),
    ]
    final = GridSearchCV(Pipeline([("model", finals[0])]), {"model": finals}, cv=3, scoring="neg_mean_squared_error")
    learner = DRLearner(model_final=final, **nuisances).fit(log.rewards, log.actions, X=inputs(log.states))
    policy = GreedyPolicy(
        lambda states: np.column_stack([np.zeros(len(states)), learner.const_marginal_effect(inputs(states))])
    )
    return {
        "effect_gap_in_standard_errors": (ours.value - float(np.squeeze(theirs.mean_point))) / ours.standard_error,
        "ratio_of_standard_errors": ours.standard_error / float(np.squeeze(theirs.stderr_mean)),
        "guided_loss": task.loss(fit_declared(Guided(), problem, stream(SEED, "fit", index)).policy),
        "econml_loss": task.loss(policy),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        rows = pd.DataFrame(map(compare, range(N_TASKS)))
    print(rows.round(3).to_string(), rows.abs().agg(["mean", "median"]).round(3).to_string(), sep="\n\n")
