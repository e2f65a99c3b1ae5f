import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge

from rled.features.ridge import ridge_by_evidence
from rled.trees.boosting import boost, dataset, forest_of

INPUTS = np.random.default_rng(0).normal(size=(400, 3)).round(1)


@pytest.mark.parametrize(
    "parameters",
    [{"objective": "l2"}, {"objective": "multiclass", "num_class": 3}, {"objective": "l2", "min_data_in_leaf": 300}],
)
def test_the_arrays_predict_what_lightgbm_does(parameters):
    booster = boost(dataset(INPUTS, INPUTS.argmax(axis=1)), 7, num_leaves=5, **parameters)
    forest = forest_of(booster)
    forest.check(3)
    np.testing.assert_allclose(forest.predict(INPUTS), booster.predict(INPUTS, raw_score=True).reshape(400, -1))


def test_the_ridge_is_scikit_learns_to_within_its_grid():
    rng = np.random.default_rng(1)
    inputs = rng.normal(size=(400, 30))
    targets = inputs @ rng.normal(0, 0.2, 30) + rng.normal(size=400)
    ridge, noise = ridge_by_evidence(inputs.T @ inputs, targets @ inputs, targets @ targets, 400)
    model = BayesianRidge(fit_intercept=False).fit(inputs, targets)
    assert abs(np.log10(ridge * model.alpha_ / model.lambda_)) < 0.3
    assert noise == pytest.approx(1 / model.alpha_, rel=0.05)
