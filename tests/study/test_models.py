"""The Study's models: rled's own on heavy tails, and those that a user brings."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rled
from rled.ope.sensitivity import robustness_value
from tests.tables import BEFORE


def effect(log, **keywords):
    return rled.evaluate(rled.always(1), log, against=rled.always(0), quiet=True, **keywords, **BEFORE)


def visits(seed=0, n=1500):
    """The large get more visits, which add 1."""
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"size": rng.normal(size=n), "age": rng.normal(size=n)})
    log["action"] = 1 * (rng.random(n) < expit(log["size"]))
    return log.assign(reward=2 * log["size"] + log.action + rng.normal(size=n))


class Counted(LogisticRegression):
    fits = None

    def fit(self, inputs, labels, sample_weight=None):
        Counted.fits.append(sample_weight)
        return super().fit(inputs, labels, sample_weight)


@pytest.fixture
def fits():
    Counted.fits = []
    return Counted.fits


def test_a_few_fortunes_wreck_no_model():
    rng, n = np.random.default_rng(0), 5000
    turnover = rng.lognormal(4, 0.6, n)
    action = 1 * (rng.random(n) < expit(np.log(turnover) - 4.5))
    profit = turnover * rng.normal(0.3, 0.7, n) + 10 * action
    profit[np.argsort(-turnover)[[0, 2, 5]]] += 2000
    results = [effect({"turnover": turnover, "action": action, "reward": profit}, seed=seed) for seed in range(4)]
    gain = results[0].gain
    assert gain.ci_low < 10 + 3 * 2000 / n < gain.ci_high < gain.ci_low + 8  # the fortunes fell to the treated
    assert np.ptp([each.gain.estimate for each in results]) < 0.5 * (gain.ci_high - gain.ci_low) / 3.29
    trees, folds = HistGradientBoostingRegressor(max_iter=30), KFold(4, shuffle=True, random_state=0)
    losses = -cross_val_score(trees, np.c_[turnover, action], profit, cv=folds, scoring="neg_mean_squared_error")
    assert min(each.models["outcome"].score for each in results) > 1 - losses.mean() / profit.var() - 0.05


def test_models_that_read_nothing_give_the_raw_difference_and_a_warning():
    log = visits()
    result = effect(log, models={"outcome": DummyRegressor(), "propensity": DummyClassifier()})
    assert result.gain.estimate == pytest.approx(log.groupby("action").reward.mean().diff()[1], abs=0.01)
    assert [each.score for each in result.models.values()] == pytest.approx([0, 0], abs=0.01)
    assert sum("clearly worse than rled's own" in warning for warning in result.warnings) == 2


@pytest.mark.parametrize("role", ["outcome", "propensity"])
def test_one_right_model_is_enough(role):
    models = {"outcome": DummyRegressor(), "propensity": DummyClassifier()}
    models[role] = LinearRegression() if role == "outcome" else make_pipeline(StandardScaler(), LogisticRegression())
    gain = effect(visits(), models=models, level=0.99).gain
    assert gain.ci_low < 1 < gain.ci_high < 1.6


def test_the_result_gives_each_models_held_out_fit():
    log, regressor = visits(), KNeighborsRegressor(1)
    result = effect(log.assign(w=1 + log.index % 2), weight="w", models={"outcome": regressor})
    assert result.to_dict()["models"]["outcome"]["name"] == "KNeighborsRegressor"
    assert result.models["outcome"].score == pytest.approx(1 - 2 / log.reward.var(), abs=0.06)
    assert not hasattr(regressor, "n_features_in_")


def test_an_unseeded_model_gives_the_same_numbers_twice_and_a_classifier_serves_for_clicks():
    log, forest = visits(n=400), {"outcome": RandomForestRegressor(5)}
    assert effect(log, models=forest).gain == effect(log, models=forest).gain
    clicks = log.assign(reward=1 * (log.reward > 0))
    assert effect(clicks, models={"outcome": LogisticRegression()}).models["outcome"].score > 0.4


def test_weights_reach_a_model_that_takes_them(fits):
    effect(
        visits().assign(w=lambda rows: 1 + rows.index % 3), weight="w", models={"propensity": make_pipeline(Counted())}
    )
    assert [weights.max() / weights.min() for weights in fits] == pytest.approx([3] * 4)


@pytest.mark.parametrize("decisions", [1, 3])
def test_every_command_fits_the_propensity_once_for_each_fold(decisions, fits, tmp_path):
    log = visits(n=600).assign(calls=lambda rows: rows.reward**2, region=lambda rows: rows.index // 3 % 2)
    log = log.assign(episode=log.index // decisions, step=log.index % decisions)
    shared = {"models": {"propensity": Counted()}, "horizon": decisions, "report": tmp_path / "r.html", "quiet": True}
    shared |= BEFORE
    policy = rled.fit(log=log, at_most={"calls": 50}, charges={1: 0.1}, output=tmp_path / "p.rled", **shared)
    assert len(fits) == 4
    assert "fit_of_propensity_model" in policy.diagnostics
    with zipfile.ZipFile(tmp_path / "p.rled") as file:
        assert not any(b"Counted" in file.read(name) for name in file.namelist())
    rled.evaluate(rled.always(1), log, outcome="calls", by="region", state="size", adjust="region", **shared)
    assert len(fits) == 4 + 4
    assert rled.compare(log=log, ignore="calls", algos="lspi,constant", **shared).models["propensity"].name == "Counted"
    assert len(fits) == 4 + 4 + 4


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"models": LinearRegression()}, "must be a mapping"),
        ({"models": {"outcomes": LinearRegression()}}, "outcome"),
        ({"models": {"outcome": "forest"}}, "must be a scikit-learn regressor"),
        ({"models": {"outcome": LinearRegression}}, r"pass LinearRegression\(\)"),
        ({"models": {"outcome": LogisticRegression()}}, "pass a regressor"),
        ({"models": {"propensity": LinearRegression()}}, "predict_proba"),
        ({"models": {"propensity": LogisticRegression(C=-1)}}, "a LogisticRegression, failed"),
        ({"algo": LinearRegression()}, "goes in models"),
        ({"models": {"outcome": KMeans()}}, "a KMeans is not"),
        ({"algo": 3}, "not a int"),
    ],
)
def test_a_wrong_object_gets_a_short_error(keywords, message):
    with pytest.raises(rled.RledError, match=message) as error:
        rled.fit(log=visits(n=300), quiet=True, **keywords, **BEFORE)
    assert len(str(error.value)) < 300


def test_a_rare_cause_undoes_a_gain_with_less_than_its_robustness_in_shares_of_variance():
    """Exact sums. The 1% who have the cause nearly always get the action, and would earn 10 more without it."""
    shares, propensities = np.array([0.99, 0.01]), np.array([[0.5, 0.5], [0.01, 0.99]])
    means, joint = np.array([[0, 0.1], [10, 0]]), shares[:, None] * propensities
    rates = joint.sum(axis=0)
    seen = (joint * means).sum(axis=0) / rates
    gain, true_gain = seen[1] - seen[0], shares @ (means[:, 1] - means[:, 0])
    variance, precision = 1 + (joint * (means - seen) ** 2).sum(), 1 / rates.prod()
    of_outcome, of_variance = 1 - 1 / variance, 1 - shares @ propensities.prod(axis=1) * precision
    of_precision = 1 - precision / (shares @ (1 / propensities.prod(axis=1)))
    assert true_gain < 0 < gain
    assert 4 * max(of_outcome, of_variance) < robustness_value(gain, np.sqrt(variance * precision)) < of_precision
    assert gain - true_gain <= np.sqrt(variance * precision * of_outcome * of_precision / (1 - of_precision))
    assert "precision" in effect(visits()).sensitivity()
