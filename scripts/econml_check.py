"""The one-decision estimator and learner beside EconML's. Prints two tables.

EconML pins an older scikit-learn than rled's lock file, so this runs in an environment of its own:

    python -m venv ../econml && ../econml/bin/pip install econml .
    ../econml/bin/python -m scripts.econml_check > outputs/guided/econml.txt
"""

import argparse
import itertools
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from econml.dml import CausalForestDML
from econml.dr import LinearDRLearner
from lightgbm import LGBMRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from rled.algos.base import fit_declared
from rled.algos.guided import Guided
from rled.envs.simulated.tables import REPORTING_SEEDS, TableTask
from rled.experiment.tasks import Task, make_task
from rled.features.coding import fit_coding
from rled.ope.estimators import assess
from rled.plugin import Algorithm, Fit, GreedyPolicy, Need, Problem
from rled.streams import stream
from rled.study.study import Study
from rled.study.target import Target
from scripts.plain import RidgeForEachArm, XLearner

TREES = LGBMRegressor(num_leaves=6, n_estimators=40, n_jobs=1, verbose=-1)
PROPENSITY = make_pipeline(StandardScaler(), LogisticRegression(C=0.05))


@dataclass(frozen=True)
class CausalForest(Algorithm):
    needs = Need.TRANSITIONS

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        log, inputs = problem.tables()[1], problem.schema.inputs
        forest = CausalForestDML(model_y=TREES, model_t=PROPENSITY, discrete_treatment=True, n_jobs=1, random_state=0)
        forest.fit(log.rewards, log.actions, X=inputs(log.states))
        return Fit(
            GreedyPolicy(lambda states: np.c_[np.zeros(len(states)), forest.const_marginal_effect(inputs(states))])
        )


LEARNERS = {"guided": Guided(), "ridges": RidgeForEachArm(), "X-learner": XLearner(), "causal forest": CausalForest()}


def _case(seed: int, index: int, rows: int, noise: float) -> tuple[Task, Problem]:
    """With no demonstrations and no logged probabilities."""
    settings = {"actions": 2 + index % 3, "log_noise": (1.0, 0.5)[index % 2], "columns": (8, 12, 24, 40)[index % 4]}
    task = make_task(
        TableTask(decisions=1, reward="normal", effect=0.6, hidden=0, noise=noise, **settings), seed, index
    )
    log = replace(task.follow(None, rows, 1, stream(seed, "log", index)), action_probabilities=None)
    return task, replace(task.describe(log.as_demonstrations(), log), demonstrations=None)


def losses(seed: int, index: int, rows: int, noise: float) -> dict[str, float]:
    task, problem = _case(seed, index, rows, noise)
    fits = {name: fit_declared(learner, problem, stream(seed, "fit", index)) for name, learner in LEARNERS.items()}
    return {"rows": rows, "noise": noise} | {name: task.loss(fit.policy) for name, fit in fits.items()}


def effects(seed: int, index: int) -> dict[str, float]:
    """Of action 1 over action 0."""
    problem = _case(seed, index, 2500, 1.0)[1]
    log, coding = problem.tables()[1], fit_coding(problem.schema, *problem.tables())
    learner = LinearDRLearner(
        model_propensity=PROPENSITY, model_regression=TREES, cv=4, min_propensity=0.02, random_state=0
    )
    learner.fit(log.rewards, log.actions, W=coding.schema(problem.schema).inputs(coding(log.states)))
    theirs = learner.ate_inference(T0=0, T1=1)
    targets = [Target.constant(action, log, problem.schema.n_actions) for action in (0, 1)]
    first, second = assess(Study.of(problem.schema, log, 1.0, 0), targets)
    ours = second.extrapolated_gain(first)
    return {
        "effect_gap_in_standard_errors": abs(ours.value - float(np.squeeze(theirs.mean_point))) / ours.standard_error,
        "ratio_of_standard_errors": ours.standard_error / float(np.squeeze(theirs.stderr_mean)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=12)
    parser.add_argument("--seed", type=int, default=REPORTING_SEEDS[3])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        cases = itertools.product(range(options.tasks), (500, 5000), (0.2, 2.0))
        table = pd.DataFrame([losses(options.seed, *case) for case in cases])
        print(table.groupby(["rows", "noise"]).mean().round(3).to_string(), end="\n\n")
        table = pd.DataFrame([effects(options.seed, index) for index in range(options.tasks)])
        print(table.agg(["median", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
