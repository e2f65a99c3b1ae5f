"""From the rules of a small task, written as a step function, to its tables."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rled.data.schema import Schema
from rled.envs.base import Environment
from rled.mdp.model import Dynamics, FiniteMDP
from rled.settings import Discount

State = tuple[int, ...]
Outcomes = Iterable[tuple[float, State, float]]
COMPASS = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}


@dataclass(frozen=True)
class Everyday(Environment):
    gamma: Discount = 0.95

    n_envs = 20
    n_datasets = 2

    def tabulate(
        self,
        schema: Schema,
        states: Iterable[State],
        step: Callable[[State, int], Outcomes],
        ends: Callable[[State], bool] = lambda state: False,
    ) -> FiniteMDP:
        """`step` lists a chance, a next state and a reward for each outcome. Logs record the outcome's own reward."""
        numbers = {state: number for number, state in enumerate(states)}
        n_states, choices = len(numbers), itertools.product(numbers, range(schema.n_actions))
        rows = [(pair, numbers[to], p, r) for pair, choice in enumerate(choices) for p, to, r in step(*choice)]
        pairs, successors, probabilities, rewards = map(np.array, zip(*rows, strict=True))
        transitions, payments = (
            sparse.csr_array((masses, (pairs, successors)), (n_states * schema.n_actions, n_states))
            for masses in (probabilities, probabilities * rewards)
        )
        terminal = np.array([ends(state) for state in numbers])
        dynamics = Dynamics(schema, np.array(list(numbers)), transitions, ~terminal / (~terminal).sum(), terminal)
        by_outcome = payments.data / np.where(transitions.data > 0, transitions.data, 1)
        return FiniteMDP(dynamics, payments.sum(axis=1).reshape(n_states, -1), self.gamma, outcome_rewards=by_outcome)


def grid(*sizes: int) -> list[State]:
    return list(itertools.product(*map(range, sizes)))


def coins(*probabilities: float) -> Iterable[tuple[float, State]]:
    """Every result of tossing independent coins, with its chance."""
    for sides in grid(*[2] * len(probabilities)):
        yield float(np.prod(np.where(sides, probabilities, np.subtract(1, probabilities)))), sides


def pick(states: Sequence[State], count: int, rng: np.random.Generator) -> list[State]:
    return [states[i] for i in rng.choice(len(states), count, replace=False)]
