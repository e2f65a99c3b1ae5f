"""A small neural network, as its arrays."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats
from rled.features.maps import Features


@dataclass(frozen=True, eq=False)
class NetworkScores:
    """Affine layers x·weights + offsets, with max(0, ·) between them."""

    features: Features
    weights: tuple[Floats, ...]
    offsets: tuple[Floats, ...]

    def __call__(self, states: Floats) -> Floats:
        values = self.features(states)
        for weights, offsets in zip(self.weights[:-1], self.offsets, strict=False):
            values = values @ weights
            values += offsets
            np.maximum(values, 0, out=values)
        return values @ self.weights[-1] + self.offsets[-1]
