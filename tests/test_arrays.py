import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rled.data.least_squares import least_squares


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 20))
def test_least_squares_on_repeated_columns_agrees_with_the_pseudo_inverse(seed, rank, copies):
    rng = np.random.default_rng(seed)
    features = np.hstack([np.tile(rng.normal(size=(60, rank)), copies), np.zeros((60, 1))])
    targets = rng.normal(size=60)
    for left, right in ((features, targets), (features.T @ features, features.T @ targets)):
        coefficients, found = least_squares(left, right)
        assert found == rank
        np.testing.assert_allclose(coefficients, np.linalg.pinv(features, rcond=1e-8) @ targets, atol=1e-8)
