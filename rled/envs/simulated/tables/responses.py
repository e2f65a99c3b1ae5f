"""Random functions of the few quantities that matter."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rled.arrays import Floats, Ints

_N_TERMS = 4
_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Response:
    """K outputs, each a weighted sum of a few shared terms: lines, steps, hinges, bumps and products.

    Term j has the shape `shapes[j]`, and reads the two `inputs[j]`. Each output has a mean square of about 1.
    """

    shapes: Ints
    inputs: Ints
    knots: Floats
    weights: Floats
    offsets: Floats

    @classmethod
    def draw(cls, n_inputs: int, n_outputs: int, rng: Generator, constant_share: float = 0.0) -> "Response":
        """`constant_share` of the mean square is the same in every state."""
        inputs = np.array([rng.choice(n_inputs, 2, replace=False) for _ in range(_N_TERMS)])
        shapes, knots = rng.choice(5, _N_TERMS, p=[0.35, 0.25, 0.15, 0.1, 0.15]), rng.normal(0, 0.5, _N_TERMS)
        terms = _terms(shapes, inputs, knots, rng.normal(size=(_SAMPLE, n_inputs)))
        weights = rng.normal(size=(_N_TERMS, n_outputs)) * 0.7 ** np.arange(_N_TERMS)[:, None] / terms.std(0)[:, None]
        weights *= np.sqrt((1 - constant_share) / (terms @ weights).var(axis=0).mean())
        offsets = np.sqrt(constant_share) * rng.normal(size=n_outputs) - (terms @ weights).mean(axis=0)
        return cls(shapes, inputs, knots, weights, offsets)

    def __call__(self, quantities: Floats) -> Floats:
        return _terms(self.shapes, self.inputs, self.knots, quantities) @ self.weights + self.offsets


def _terms(shapes: Ints, inputs: Ints, knots: Floats, quantities: Floats) -> Floats:
    x, y = quantities[:, inputs[:, 0]].clip(-3, 3) - knots, quantities[:, inputs[:, 1]]
    return np.choose(shapes, [x, x > 0, x.clip(0), np.exp(-(x**2)), x * np.tanh(y)])
