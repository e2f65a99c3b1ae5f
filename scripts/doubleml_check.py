"""The effect, its standard error and its robustness value beside DoubleML's, on observational logs. Prints two tables.

DoubleML is no dependency of rled, so this runs in an environment of its own:

    python -m venv ../doubleml && ../doubleml/bin/pip install doubleml .
    ../doubleml/bin/python -m scripts.doubleml_check > outputs/calibration/doubleml.txt
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from doubleml import DoubleMLData, DoubleMLIRM
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from threadpoolctl import threadpool_limits

import rled

SEED = 1000
N_ROWS = 4000
N_CLUSTERS = 200
COLUMNS = ["x0", "x1", "x2", "x3", "x4"]
UNIT = "site"
TREES = {"num_leaves": 6, "n_estimators": 100, "learning_rate": 0.06, "n_jobs": 1, "verbose": -1}


@dataclass(frozen=True)
class Design:
    is_linear: bool
    is_clustered: bool
    treats_clusters: bool = False

    def __str__(self) -> str:
        clusters = "clusters treated whole" if self.treats_clusters else "rows treated in clusters"
        return f"{'linear' if self.is_linear else 'curved'}, {clusters if self.is_clustered else 'independent rows'}"


DESIGNS = [
    *(Design(is_linear, is_clustered=False) for is_linear in (True, False, True, False)),
    *(Design(is_linear, is_clustered=True) for is_linear in (True, False)),
    *(Design(is_linear, is_clustered=True, treats_clusters=True) for is_linear in (True, False)),
]


@dataclass(frozen=True)
class Answer:
    effect: float
    standard_error: float
    robustness: float


def table(design: Design, rng: np.random.Generator) -> pd.DataFrame:
    """The columns hold every confounder. Clusters differ in level and in response, and may share x0 and the action."""
    cluster = np.sort(rng.integers(N_CLUSTERS, size=N_ROWS))
    x = rng.uniform(-1.7, 1.7, (len(COLUMNS), N_ROWS))
    if design.treats_clusters:
        x[0] = rng.uniform(-1.7, 1.7, N_CLUSTERS)[cluster]
        action = rng.random(N_CLUSTERS)[cluster] < expit(0.6 * x[0])
    else:
        second_cause = 0.4 * x[1] if design.is_linear else 0.4 * (x[1] ** 2 - 1)
        action = rng.random(N_ROWS) < expit(0.6 * x[0] + second_cause - 0.2)
    level = x[0] + 0.6 * x[1] - 0.4 * x[2] if design.is_linear else np.sin(1.5 * x[0]) + 0.5 * x[1] ** 2 + 0.4 * x[2]
    effect = rng.uniform(0.5, 1.0) + 0.3 * x[2]
    reward = level + effect * action + rng.normal(size=N_ROWS)
    log = pd.DataFrame(x.T, columns=COLUMNS).assign(action=action.astype(int), reward=reward)
    if design.is_clustered:
        own_level, own_response = rng.normal(0, 0.6, (2, N_CLUSTERS))[:, cluster]
        log["reward"] += own_level + own_response * (action - 0.5)
        log[UNIT] = cluster
    return log


def best_of(candidates: list[BaseEstimator], scoring: str) -> GridSearchCV:
    return GridSearchCV(Pipeline([("model", candidates[0])]), {"model": candidates}, cv=3, scoring=scoring)


def by_doubleml(log: pd.DataFrame, seed: int) -> Answer:
    """Each nuisance is the best by cross-validation of linear, quadratic, spline and boosted models."""
    ridge = RidgeCV(np.logspace(-2, 4, 13))
    outcomes = [
        ridge,
        make_pipeline(PolynomialFeatures(2), ridge),
        make_pipeline(SplineTransformer(n_knots=4), ridge),
        LGBMRegressor(**TREES),
    ]
    propensities = [
        LogisticRegression(C=0.1),
        make_pipeline(SplineTransformer(n_knots=3, degree=2), LogisticRegression(C=1)),
        LGBMClassifier(**TREES | {"num_leaves": 3, "min_child_samples": 100}),
    ]
    data = DoubleMLData(log, "reward", "action", COLUMNS, cluster_cols=UNIT if UNIT in log else None)
    np.random.seed(seed)  # noqa: NPY002 (DoubleML deals its folds from the global generator)
    model = DoubleMLIRM(data, best_of(outcomes, "neg_mean_squared_error"), best_of(propensities, "neg_log_loss"))
    model.fit().sensitivity_analysis()
    return Answer(model.coef.item(), model.se.item(), model.sensitivity_params["rv"].item())


def by_rled(log: pd.DataFrame, seed: int) -> Answer:
    unit = {"unit": UNIT} if UNIT in log else {}
    result = rled.evaluate(
        rled.always(1), log, against=rled.always(0), seed=seed, other_columns="before", quiet=True, **unit
    )
    quantile = norm.ppf((1 + result.level) / 2)
    standard_error = (result.gain.ci_high - result.gain.ci_low) / (2 * quantile)
    return Answer(result.gain.estimate, standard_error, result.robustness)


def compare(index: int) -> dict[str, str | float]:
    log = table(DESIGNS[index], np.random.default_rng([SEED, index]))
    theirs = by_doubleml(log, index)
    ours = by_rled(log, index)
    return {
        "table": str(DESIGNS[index]),
        "effect_gap_in_standard_errors": (ours.effect - theirs.effect) / theirs.standard_error,
        "ratio_of_standard_errors": ours.standard_error / theirs.standard_error,
        "ratio_of_robustness_values": ours.robustness / theirs.robustness,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        rows = pd.DataFrame(map(compare, range(len(DESIGNS)))).set_index("table")
    print(rows.round(3).to_string(), rows.agg(["min", "median", "max"]).round(3).to_string(), sep="\n\n")
