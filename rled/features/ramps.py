"""Features that neither a column's unit, nor its skew, nor an outlier can upset."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints, unrevealing_quantiles
from rled.data.sampling import sample_rows
from rled.data.schema import Schema

_QUANTILES = (0.01, 0.15, 0.32, 0.5, 0.68, 0.85, 0.99)
_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Ramps:
    """Feature k rises from 0 to 1 as the schema's input `inputs[k]` goes from `lows[k]` to `highs[k]`."""

    schema: Schema
    inputs: Ints
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, schema: Schema, states: Floats) -> "Ramps":
        """Between each input's quantiles, so that the sum of its ramps is nearly its rank."""
        inputs, knots = schema.inputs(states[sample_rows(len(states), _MOST_ROWS)]), []
        for values in inputs.T:
            own = np.unique(unrevealing_quantiles(values, _QUANTILES))
            knots.append(own if len(own) > 1 else np.unique(unrevealing_quantiles(values, [0, 1])))
        owners = np.repeat(np.arange(len(knots)), [len(own) - 1 for own in knots])
        return cls(
            schema, owners, np.concatenate([own[:-1] for own in knots]), np.concatenate([own[1:] for own in knots])
        )

    def __call__(self, states: Floats) -> Floats:
        return ((self.schema.inputs(states)[:, self.inputs] - self.lows) / (self.highs - self.lows)).clip(0, 1)
