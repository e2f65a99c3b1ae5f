import numpy as np
from scipy.optimize import approx_fprime

from rled.nuisance.perceptron import Perceptron
from rled.nuisance.rcal import objective


def test_the_gradient_by_finite_differences():
    rng = np.random.default_rng(0)
    parameters = [rng.normal(size=shape) for shape in [(2, 4), 4, (4, 4), 4, (4, 3), 3]]
    inputs, rest = rng.normal(size=(10, 2)), (rng.integers(3, size=6), np.array([0, 1, 3, 4]), 0.9, 0.3)
    network = Perceptron(parameters)
    layers = network.layers(inputs)
    for i, gradient in enumerate(network.gradients(layers, objective(layers[-1], *rest)[1])):

        def loss(flat, i=i):
            changed = Perceptron([*parameters[:i], flat.reshape(parameters[i].shape), *parameters[i + 1 :]])
            return objective(changed.layers(inputs)[-1], *rest)[0]

        np.testing.assert_allclose(
            gradient.ravel(), approx_fprime(parameters[i].ravel(), loss, 1e-7), rtol=1e-3, atol=1e-4
        )
