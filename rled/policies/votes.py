"""A committee of linear rules."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats
from rled.features.maps import Standardised

_CHUNK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class VoteScores:
    """Each action's mean probability under R softmax rules, with `weights` (R, F, A) and `offsets` (R, A)."""

    features: Standardised
    weights: Floats
    offsets: Floats

    def __call__(self, states: Floats) -> Floats:
        inputs, shares = self.features(states), np.empty((len(states), self.offsets.shape[1]))
        by_action = self.weights.transpose(2, 0, 1)
        for start in range(0, len(states), _CHUNK_ROWS):
            logits = by_action @ inputs[start : start + _CHUNK_ROWS].T + self.offsets.T[:, :, None]
            odds = np.exp(logits - logits.max(axis=0))
            shares[start : start + _CHUNK_ROWS] = (odds / odds.sum(axis=0)).mean(axis=1).T
        return shares
