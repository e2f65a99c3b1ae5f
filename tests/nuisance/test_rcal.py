import numpy as np
from scipy.optimize import approx_fprime

from rled.nuisance.rcal import objective


def test_the_gradient_by_finite_differences():
    rng = np.random.default_rng(0)
    parameters = [rng.normal(size=shape) for shape in [(2, 4), 4, (4, 4), 4, (4, 3), 3]]
    data = rng.normal(size=(6, 2)), rng.integers(3, size=6), np.arange(6), np.array([1, 2, -1, 4, 5, -1]), 0.9, 0.3
    for i, gradient in enumerate(objective(parameters, *data)[1]):

        def loss(flat, i=i):
            return objective([*parameters[:i], flat.reshape(parameters[i].shape), *parameters[i + 1 :]], *data)[0]

        np.testing.assert_allclose(
            gradient.ravel(), approx_fprime(parameters[i].ravel(), loss, 1e-7), rtol=1e-3, atol=1e-4
        )
