"""A table of actions, small enough for a mixed policy to hold hundreds of them."""

from dataclasses import dataclass

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.index import StateIndex
from rled.data.schema import Schema
from rled.policies.scorers import Scorer


@dataclass(frozen=True, eq=False)
class ChosenActions:
    """A score of 1 for the one of `actions` (S,) in each known state. Others get the `fallback`'s scores, or zeros."""

    schema: Schema
    index: StateIndex
    actions: Ints
    fallback: Scorer | None = None

    def __post_init__(self) -> None:
        is_action = (self.actions >= 0) & (self.actions < self.schema.n_actions)
        if self.actions.shape != (len(self.index),) or self.actions.dtype.kind not in "iu" or not is_action.all():
            raise ValueError(f"{len(self.index)} states need one action each")

    def __call__(self, states: Floats) -> Floats:
        numbers = self.index.find(states)
        known = numbers >= 0
        scores = np.zeros((len(states), self.schema.n_actions))
        scores[known, self.actions[numbers[known]]] = 1
        if self.fallback is not None and not known.all():
            scores[~known] = self.fallback(states[~known])
        return scores
