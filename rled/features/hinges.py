"""Random piecewise-linear features, on which ridge regression fits smooth functions of a state."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats
from rled.data.schema import Schema
from rled.features.maps import STORED_DECIMALS, Standardised

_MOST_INPUTS_A_HINGE = 3


@dataclass(frozen=True, eq=False)
class Hinges:
    """The F standardised inputs x, then K hinges max(0, x·direction − knot): a matrix (N, F + K).

    `directions` is (F, K) and `knots` (K,). Beyond the data the features go on in straight lines.
    """

    standardised: Standardised
    directions: Floats
    knots: Floats

    @classmethod
    def of(cls, schema: Schema, states: Floats, count: int, rng: np.random.Generator) -> "Hinges":
        """Each hinge reads a few inputs, so that columns that do not matter spoil few, and bends at one of `states`."""
        standardised = Standardised.of(schema, states)
        n_inputs = len(standardised.means)
        ranks = rng.random((n_inputs, count)).argsort(axis=0)
        directions = rng.normal(size=(n_inputs, count)) * (ranks <= rng.integers(_MOST_INPUTS_A_HINGE, size=count))
        directions /= np.linalg.norm(directions, axis=0)
        through = standardised(states[rng.integers(len(states), size=count)]).round(STORED_DECIMALS)
        return cls(standardised, directions, (through * directions.T).sum(axis=1))

    def __call__(self, states: Floats) -> Floats:
        inputs = self.standardised(states)
        return np.hstack([inputs, np.maximum(inputs @ self.directions - self.knots, 0)])
