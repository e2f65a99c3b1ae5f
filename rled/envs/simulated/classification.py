"""scikit-learn's bundled classification sets as tasks of one decision: naming the class pays 1."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.random import Generator

from rled.arrays import Floats, Ints
from rled.data.index import StateIndex
from rled.data.schema import Schema
from rled.envs.base import Environment
from rled.envs.simulated.process import Outcome, Process, columns_of, schema_of, sloppy
from rled.settings import Probability

_LOGGED_SHARE = 0.7
_EXAMPLES_A_CLASS = 2


@dataclass(frozen=True)
class Classification(Environment):
    """Logs draw from 70% of the rows, and policies are scored on the others. The expert knows each row's class.

    The log takes the class of the nearest among a few examples or, with the chance `log_noise`, a random one.
    """

    name: Literal["digits", "wine", "breast_cancer", "iris"] = "digits"
    log_noise: Probability = 0.6

    n_envs, n_datasets, sample_size = 10, 2, (20, 1000, 1)

    def build(self, rng: Generator) -> Process:
        from sklearn import datasets  # slow to import

        data = getattr(datasets, f"load_{self.name}")()
        order = rng.permutation(len(data.target))
        logged, scored = np.split(order, [round(_LOGGED_SHARE * len(order))])
        classes = range(len(data.target_names))
        examples = np.concatenate([logged[data.target[logged] == label][:_EXAMPLES_A_CLASS] for label in classes])
        schema = schema_of(tuple(map(str, data.target_names)), columns_of(*map(str, data.feature_names)), decisions=1)
        return _Labelled(schema, data.data, data.target, logged, scored, examples, self.log_noise)


@dataclass(frozen=True, eq=False)
class _Labelled(Process):
    """A world is the number of a row, drawn from `stock`."""

    schema: Schema
    rows: Floats
    classes: Ints
    stock: Ints
    scored: Ints
    examples: Ints
    log_noise: float

    gamma, n_episodes = 1.0, 10_000

    def start(self, count: int, rng: Generator) -> Floats:
        return np.resize(rng.permutation(self.stock), (count, 1)).astype(float)

    def observe(self, worlds: Floats) -> Floats:
        return self.rows[worlds[:, 0].astype(int)]

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        return Outcome(worlds, (actions == self.classes[worlds[:, 0].astype(int)]).astype(float))

    def expert(self, states: Floats) -> Ints:
        return self.classes[StateIndex.of(self.rows).find(states)]

    def behaviour(self, states: Floats) -> Floats:
        examples = self.rows[self.examples]
        nearest = ((examples**2).sum(axis=1) - 2 * states @ examples.T).argmin(axis=1)
        return sloppy(self.classes[self.examples][nearest], self.schema.n_actions, self.log_noise)

    def for_scoring(self) -> Self:
        return replace(self, stock=self.scored)
