"""Feature maps φ from states (N, D) to matrices (N, K), for learners that are linear in them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from rled.arrays import Floats
from rled.data.schema import UNSEEN, Schema

if TYPE_CHECKING:
    from scipy import sparse

STORED_DECIMALS = 3
"""Of a standardised state that a policy keeps, so that the row's own values cannot be worked out."""

_CHUNK_ROWS = 4096


class Features(Protocol):
    def __call__(self, states: Floats) -> Any:
        """A dense or a sparse matrix."""
        ...


@dataclass(frozen=True, eq=False)
class Standardised:
    """The schema's inputs less their `means`, over their `scales`.

    An unseen category gets the means. Its own inputs would lie off the data, where fitted functions run wild.
    """

    schema: Schema
    means: Floats
    scales: Floats

    @classmethod
    def of(cls, schema: Schema, states: Floats) -> "Standardised":
        """Numbers get a unit spread. Indicators stay 0 or 1 apart, so that a rare category is no outlier."""
        inputs = schema.inputs(states)
        is_indicator = ((inputs == 0) | (inputs == 1)).all(axis=0)
        is_constant = np.ptp(inputs, axis=0) == 0
        return cls(schema, inputs.mean(axis=0), np.where(is_indicator | is_constant, 1.0, inputs.std(axis=0)))

    def __call__(self, states: Floats) -> Floats:
        inputs = (self.schema.inputs(states) - self.means) / self.scales
        unseen = (states == UNSEEN) & [column.categories is not None for column in self.schema.columns]
        return np.where(unseen[:, self.schema.input_columns()], 0, inputs) if unseen.any() else inputs


@dataclass(frozen=True, eq=False)
class Radial:
    """Gaussian weights of a state's `n_nearest` among K `centres` (K, F), scaled to sum to 1: a sparse matrix.

    The farthest one's weight is taken off all of them, so that a centre fades out before it drops out.
    """

    standardised: Standardised
    centres: Floats
    bandwidth: float
    n_nearest: int

    def __call__(self, states: Floats) -> "sparse.csr_array":
        from scipy import sparse  # slow to import, and most policies do without

        count = min(self.n_nearest, len(self.centres))
        nearest, weights = np.empty((len(states), count), dtype=np.int32), np.empty((len(states), count))
        for start in range(0, len(states), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            # The state's own squared length is left out: it is the same for every centre.
            distances = (self.centres**2).sum(axis=1) - 2 * self.standardised(states[chunk]) @ self.centres.T
            nearest[chunk] = np.argpartition(distances, count - 1, axis=1)[:, :count]
            near = np.take_along_axis(distances, nearest[chunk], axis=1)
            weights[chunk] = np.exp((near.min(axis=1, keepdims=True) - near) / (2 * self.bandwidth**2))
        if count < len(self.centres):
            weights -= (1 - 1e-9) * weights[:, -1:]
        weights /= weights.sum(axis=1, keepdims=True)
        starts = np.arange(len(states) + 1) * count
        return sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (len(states), len(self.centres)))
