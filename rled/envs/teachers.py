"""A ladder of scripted teachers, from one who is always right to one who knows nothing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rled.arrays import Floats, Ints

Teacher = Literal["own", "flawless", "slipping", "short_sighted", "biased", "useless"]

SLIP_RATE = 0.3
SHORT_GAMMA = 0.4
_BIAS = 1.5  # in the usual spread of Q between a state's actions
_N_WAVES = 8


@dataclass(frozen=True, eq=False)
class Views:
    """Three scores (N, A): the true `q`, that of a `short_sighted` planner, and a smooth `whim` with q's spread."""

    q: Floats
    short_sighted: Floats
    whim: Floats

    def meant_by(self, teacher: Teacher) -> Ints:
        """The actions (N,) that the teacher means to take."""
        scores = {"short_sighted": self.short_sighted, "biased": self.q + _BIAS * self.whim, "useless": self.whim}
        return scores.get(teacher, self.q).argmax(axis=1)


def smooth_whim(inputs: Floats, q: Floats, rng: np.random.Generator) -> Floats:
    """A few random waves over the `inputs` (S, F) for each action, scaled to the spread of `q` (S, A)."""
    scaled = (inputs - inputs.mean(axis=0)) / (inputs.std(axis=0) + 1e-12) / np.sqrt(inputs.shape[1])
    waves = np.cos(scaled @ rng.normal(size=(inputs.shape[1], _N_WAVES)) + rng.uniform(0, 2 * np.pi, _N_WAVES))
    whim = waves @ rng.normal(size=(_N_WAVES, q.shape[1]))
    return whim * np.sqrt(q.var(axis=1).mean() / whim.var(axis=1).mean())
