"""Jumps in the response to an amount, as at a round price, which no spline follows.

Steps are added to the actions' basis one by one, while the residuals δ go with the next one's contrast
z = step(A) − E_b step, beyond the contrasts of the terms so far.
"""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.least_squares import partialled_out
from rled.features.actions import ActionSpace

_MOST_JUMPS = 3
_CLEAR_JUMP = 2.7  # standard errors: a false step only widens the intervals beside it, and a missed one biases them
_EDGE = 2  # levels at either end, where a step is just one more bend


@dataclass(frozen=True, eq=False)
class Jumps:
    """`steps` (A, J) go from 0 to 1, and have these `sizes` (J,). One that passes through a level is ½ there."""

    steps: Floats
    sizes: Floats

    def blur(self, probabilities: Floats) -> Floats:
        """The standard deviation (N, J) that comes from not knowing on which side of each jump an amount lies.

        The grid holds it as these `probabilities` (N, A) of its neighbours, or of a level that straddles the jump.
        """
        beyond = probabilities @ self.steps
        return self.sizes * np.sqrt((beyond * (probabilities.sum(axis=1, keepdims=True) - beyond)).clip(0))

    @classmethod
    def of(cls, space: ActionSpace, propensities: Floats, actions: Ints, residuals: Floats) -> "Jumps":
        """From the `propensities` (N, A), and the `residuals` (N,) of a model that is smooth in the `actions` (N,)."""
        candidates = np.column_stack(
            [np.zeros(len(space.basis))]
            + [
                (1 + np.sign(levels - position)) / 2
                for lever, levels in space.amounts
                for position in np.arange(_EDGE - 0.5, len(lever.levels) - _EDGE, 0.5)
            ]
        )
        # The grid's ends also hold all the amounts beyond it, and so may stand apart without any jump.
        ends = [levels == end for _, levels in space.amounts for end in (0, levels.max())]
        known = np.column_stack([space.basis, *ends])
        contrasts, controls = (terms[actions] - propensities @ terms for terms in (candidates, known))
        sizes = np.linalg.norm(contrasts, axis=0)
        left = partialled_out(np.column_stack([contrasts, residuals - residuals.mean()]), controls)
        chosen, jumps = [], []
        for _ in range(_MOST_JUMPS):
            lengths, moments = np.linalg.norm(left[:, :-1], axis=0), left[:, -1] @ left[:, :-1]
            lengths[lengths <= 0.01 * sizes] = np.inf  # the basis holds these already
            best = int(np.argmax(np.abs(moments) / lengths))
            if np.isinf(lengths[best]) or abs(moments[best]) <= _CLEAR_JUMP * np.linalg.norm(
                left[:, best] * left[:, -1]
            ):
                break
            chosen.append(best)
            jumps.append(moments[best] / lengths[best] ** 2)
            direction = left[:, best] / lengths[best]
            left -= np.outer(direction, direction @ left)
        return cls(candidates[:, chosen], np.array(jumps))
