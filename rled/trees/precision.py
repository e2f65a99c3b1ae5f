"""scikit-learn's trees work in single precision, and take gaps under 1e-7 for none."""

from dataclasses import dataclass, replace

import numpy as np

from rled.arrays import Floats
from rled.trees.forest import LEAF, Forest

_LEAST_RANGE = 1e-3


@dataclass(frozen=True, eq=False)
class Rescaling:
    """Moves and stretches the inputs whose range is tiny, in itself or beside their size. It leaves the others."""

    offsets: Floats
    scales: Floats

    @classmethod
    def of(cls, inputs: Floats) -> "Rescaling":
        lowest, ranges = inputs.min(axis=0), np.ptp(inputs, axis=0)
        is_narrow = (ranges > 0) & (ranges < _LEAST_RANGE * np.maximum(np.abs(lowest), 1))
        return cls(np.where(is_narrow, lowest, 0), np.where(is_narrow, ranges, 1))

    def __call__(self, inputs: Floats) -> Floats:
        return (inputs - self.offsets) / self.scales

    def undone(self, forest: Forest) -> Forest:
        """Trees on rescaled inputs, as trees on the inputs themselves."""
        thresholds = forest.thresholds * self.scales[forest.features] + self.offsets[forest.features]
        return replace(forest, thresholds=np.where(forest.features == LEAF, forest.thresholds, thresholds))
