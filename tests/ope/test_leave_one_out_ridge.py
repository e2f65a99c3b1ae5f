"""The ridge that chooses its penalties by leaving rows out, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from rled.features.ridge import leave_one_out_ridge


@pytest.mark.parametrize("n_rows", [15, 400])
def test_it_gives_scikit_learns_slopes(n_rows):
    rng, penalties = np.random.default_rng(n_rows), np.logspace(-1, 4, 11)
    features = np.column_stack([1 + rng.normal(size=(n_rows, 20)), np.zeros(n_rows)])
    targets = 3 + features[:, :3] * [0, 0.3, 5] + rng.normal(size=(n_rows, 3))
    weights = rng.gamma(4, 0.25, n_rows)
    expected = RidgeCV(penalties, alpha_per_target=True).fit(features, targets, weights).coef_.T
    np.testing.assert_allclose(leave_one_out_ridge(features, targets, weights, penalties), expected, atol=1e-8)
