"""Small tasks of our own, of 120 to 170 states, on which `guided` was developed or is reported.

They differ in noise, in what the reward depends on and its scale, in how the columns move together, and in whether
episodes end. Each draws its layout or prices at random, and starts anywhere.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from rled.data.schema import Column, Schema
from rled.envs.base import Environment
from rled.mdp.model import Dynamics, FiniteMDP
from rled.settings import Discount, Probability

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
        pairs, successors, chances, rewards = map(np.array, zip(*rows, strict=True))
        transitions, payments = (
            sparse.csr_array((masses, (pairs, successors)), (n_states * schema.n_actions, n_states))
            for masses in (chances, chances * rewards)
        )
        terminal = np.array([ends(state) for state in numbers])
        dynamics = Dynamics(schema, np.array(list(numbers)), transitions, ~terminal / (~terminal).sum(), terminal)
        by_outcome = payments.data / np.where(transitions.data > 0, transitions.data, 1)
        return FiniteMDP(dynamics, payments.sum(axis=1).reshape(n_states, -1), self.gamma, outcome_rewards=by_outcome)


def grid(*sizes: int) -> list[State]:
    return list(itertools.product(*map(range, sizes)))


def coins(*chances: float) -> Iterable[tuple[float, State]]:
    """Every result of tossing independent coins, with its chance."""
    for sides in grid(*[2] * len(chances)):
        yield float(np.prod(np.where(sides, chances, np.subtract(1, chances)))), sides


def pick(states: Sequence[State], count: int, rng: np.random.Generator) -> list[State]:
    return [states[i] for i in rng.choice(len(states), count, replace=False)]


@dataclass(frozen=True)
class Maze(Everyday):
    """Walk past walls and pits to a goal on a slippery floor. Entering a pit or the goal pays and ends the episode."""

    slip: Probability = 0.2

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        cells = pick(grid(13, 13), 150, rng)
        prizes = dict.fromkeys(cells[:2], 10.0) | dict.fromkeys(cells[2:8], -5.0)

        def step(state: State, action: int) -> Outcomes:
            for direction, (dx, dy) in enumerate(COMPASS.values()):
                ahead = (state[0] + dx, state[1] + dy)
                to = ahead if ahead in cells else state
                yield self.slip / 4 + (1 - self.slip) * (direction == action), to, prizes.get(to, -0.1)

        return self.tabulate(Schema.numeric(["x", "y"], list(COMPASS)), sorted(cells), step, prizes.__contains__)


@dataclass(frozen=True)
class Inventory(Everyday):
    """Order stock for a random demand whose level drifts. The day's takings are noisy and in the hundreds."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        orders, capacity = (0, 3, 6, 12), 29
        delivery, storage = rng.uniform(40, 120), rng.uniform(2, 6)
        demands = stats.binom.pmf(np.arange(9), 8, np.linspace(0.15, 0.75, 5)[:, None])

        def step(state: State, action: int) -> Outcomes:
            stock, market = min(capacity, state[0] + orders[action]), state[1]
            cost = delivery * (action > 0) + 30 * orders[action] + storage * stock
            for demand, (drift, chance) in itertools.product(range(9), {-1: 0.15, 0: 0.7, 1: 0.15}.items()):
                sold = min(stock, demand)
                yield chance * demands[market, demand], (stock - sold, min(4, max(0, market + drift))), 80 * sold - cost

        return self.tabulate(Schema.numeric(["stock", "market"], orders), grid(capacity + 1, 5), step)


@dataclass(frozen=True)
class Queues(Everyday):
    """Choose which of three queues to serve. A job served at the first joins the second, and waiting costs."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        arrivals, services, costs = rng.uniform(0.1, 0.25, 2), rng.uniform(0.5, 0.9, 3), rng.uniform(0.5, 3, 3)
        events = [list(coins(*arrivals, service)) for service in services]

        def step(state: State, action: int) -> Outcomes:
            for chance, (first, third, served) in events[action]:
                done = np.eye(3, dtype=int)[action] * served * (state[action] > 0)
                lengths = np.minimum(state - done + [first, done[0], third], [5, 4, 4])
                yield chance, tuple(lengths.tolist()), -float(costs @ state)

        return self.tabulate(Schema.numeric(["first", "second", "third"], range(3)), grid(6, 5, 5), step)


@dataclass(frozen=True)
class Servers(Everyday):
    """Restart one of seven servers on a ring, where a failure spreads to the next. Rewards are in thousandths."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        worths, states = rng.uniform(0.2, 2, 7) / 1000, np.array(grid(*[2] * 7))

        def step(state: State, action: int) -> Outcomes:
            up = np.where(state, np.where(np.roll(state, 1), 0.93, 0.6), 0.05)
            up[action] = 0.97
            chances = np.where(states, up, 1 - up).prod(axis=1)
            return zip(chances, map(tuple, states.tolist()), itertools.repeat(float(worths @ state)), strict=False)

        return self.tabulate(Schema.numeric([f"up{i}" for i in range(7)], range(7)), grid(*[2] * 7), step)


@dataclass(frozen=True)
class Tickets(Everyday):
    """One column of names with no order. Each pair has three next states, and a reward of its own."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        states = grid(150)
        rewards = rng.normal(1, 1, (150, 1)) + rng.normal(0, 0.5, (150, 4))

        def step(state: State, action: int) -> Outcomes:
            chances = rng.dirichlet(np.ones(3))
            return zip(chances, pick(states, 3, rng), rewards[state[0], action] + rng.normal(0, 0.3, 3), strict=True)

        schema = Schema((Column("ticket", tuple(f"t{i}" for i in range(150))),), tuple(range(4)))
        return self.tabulate(schema, states, step)


@dataclass(frozen=True)
class Drift(Everyday):
    """Row to smooth fishing grounds in a current. One gust moves both columns, and strokes often fail."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        grounds, heights, strokes = rng.uniform(0, 11, (4, 2)), np.array([1, 0.7, 0.5, -1]), [(0, 0), *COMPASS.values()]
        current = rng.integers(-1, 2, 3)

        def step(state: State, action: int) -> Outcomes:
            catch = float(heights @ np.exp(-((grounds - state) ** 2).sum(axis=1) / 6)) - 0.05 * (action > 0)
            for works, gust in itertools.product((0, 1), (-1, 0, 1)):
                x = state[0] + works * strokes[action][0] + gust + current[state[1] // 4] * (gust == 0)
                y = state[1] + works * strokes[action][1] + gust
                yield (0.35, 0.65)[works] / 3, (min(11, max(0, int(x))), min(11, max(0, y))), catch

        return self.tabulate(Schema.numeric(["x", "y"], ["rest", *COMPASS]), grid(12, 12), step)


@dataclass(frozen=True)
class Machine(Everyday):
    """Run, service or replace a machine that wears with its load and age, and may break down at any step."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        service, replacement, frailty = rng.uniform(3, 8), rng.uniform(15, 35), rng.uniform(0.02, 0.05)

        def step(state: State, action: int) -> Outcomes:
            wear, age, load = state
            odds = coins(0.2 + 0.15 * load + 0.05 * age, 0.15, frailty * wear / 3, 0.3)
            for chance, (wears, ages, breaks, shifts) in odds:
                older, next_load = min(4, age + ages), (load + shifts) % 3
                run = (9 if breaks else min(9, wear + wears), older), (4 + 2 * load) * (1 - (wear / 9) ** 2)
                condition, reward = (run, ((max(0, wear - 4), older), -service), ((0, 0), -replacement))[action]
                yield chance, (*condition, next_load), reward

        schema = Schema.numeric(["wear", "age", "load"], ["run", "service", "replace"])
        return self.tabulate(schema, grid(10, 5, 3), step)


@dataclass(frozen=True)
class Battery(Everyday):
    """Buy and sell power as its price follows the hour. The reward is the product of the action and a column."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        usual, waste = rng.permutation([0, 1, 2, 3, 4, 2]), rng.uniform(0.05, 0.25)

        def step(state: State, action: int) -> Outcomes:
            charge, hour, price = state
            stored, later = min(4, max(0, charge + action - 1)), (hour + 1) % 6
            reward = (charge - stored) * (10 + 8 * price) * (1 - waste * (stored < charge))
            odds = np.exp(-((np.arange(5) - (price + usual[later]) / 2) ** 2))
            return [(odd / odds.sum(), (stored, later, level), reward) for level, odd in enumerate(odds)]

        return self.tabulate(Schema.numeric(["charge", "hour", "price"], ["sell", "hold", "buy"]), grid(5, 6, 5), step)


@dataclass(frozen=True)
class Clinic(Everyday):
    """Treat a patient until recovery, which pays 1, or a crisis. Drugs suit one type each, and strain the body."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        effects = np.column_stack([np.full(3, 0.15), [rng.permutation([0.25, 0.4, 0.7]) for _ in range(3)]])
        strains = np.append(0, rng.uniform(0.2, 0.6, 3))

        def step(state: State, action: int) -> Outcomes:
            illness, strain, kind = state
            odds = coins(effects[kind, action], 0.2 + 0.1 * strain, strains[action] if action else 0.7)
            for chance, (heals, worsens, shifts) in odds:
                after = min(9, max(0, illness - heals + worsens))
                yield chance, (after, min(4, max(0, strain + shifts * (1 if action else -1))), kind), float(after == 0)

        schema = Schema((Column("illness"), Column("strain"), Column("type", ("a", "b", "c"))), ("rest", "x", "y", "z"))
        return self.tabulate(schema, grid(10, 5, 3), step, lambda state: state[0] in (0, 9))


@dataclass(frozen=True)
class Cart(Everyday):
    """Push a cart along a bumpy ring to park it. The position moves by the new speed, with little noise."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        slopes, bay = rng.choice([-1, 0, 0, 0, 1], 22), int(rng.integers(22))

        def step(state: State, action: int) -> Outcomes:
            reward = float(min((state[0] - bay) % 22, (bay - state[0]) % 22) <= 1) - 0.1 * (action != 1)
            for chance, push in ((0.9, action - 1), (0.1, 0)):
                speed = min(3, max(-3, state[1] + push + int(slopes[state[0]])))
                yield chance, ((state[0] + speed) % 22, speed), reward

        states = list(itertools.product(range(22), range(-3, 4)))
        return self.tabulate(Schema.numeric(["position", "speed"], ["back", "coast", "forward"]), states, step)
