"""Five small tasks that are only reported on. Tune nothing on them."""

import itertools
from dataclasses import dataclass

import numpy as np

from rled.data.schema import Column, Schema
from rled.envs.finite.everyday.tabulation import Everyday, Outcomes, State, coins, grid
from rled.mdp.model import FiniteMDP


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


@dataclass(frozen=True)
class Seats(Everyday):
    """Price the seats of a flight until it leaves or is full. Late buyers pay more, and a sale is all or nothing."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        fares, budgets = (60, 100, 160, 250), rng.uniform([70, 150], [110, 260])

        def step(state: State, action: int) -> Outcomes:
            seats, days, season = state
            sells = 1 / (1 + (fares[action] / (budgets[season] * (1.5 - days / 12))) ** 4)
            for chance, (sold,) in coins(sells):
                yield chance, (max(0, seats - sold), max(0, days - 1), season), float(sold * fares[action])

        schema = Schema((Column("seats"), Column("days"), Column("season", ("low", "high"))), fares)
        return self.tabulate(schema, grid(6, 12, 2), step, lambda state: 0 in state[:2])


@dataclass(frozen=True)
class Field(Everyday):
    """Water a crop that grows only in moist soil, and harvest it. Costs come at once, and the pay many steps later."""

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        ideal, cost, rains = rng.integers(2, 5), rng.uniform(0.3, 1), (0.05, 0.3, 0.8)

        def step(state: State, action: int) -> Outcomes:
            moisture, growth, weather = state
            odds = coins(rains[weather], 0.7, 0.8 * 0.4 ** abs(moisture - ideal), 0.3)
            for chance, (rain, dries, grows, turns) in odds:
                wetter = min(6, max(0, moisture + rain - dries + (0, 1, 3, 0)[action]))
                crop, reward = (0, growth**2 / 2 - 3) if action == 3 else (min(6, growth + grows), -cost * action)
                yield chance, (wetter, crop, (weather + turns) % 3), reward

        columns = Column("moisture"), Column("growth"), Column("weather", ("dry", "cloudy", "wet"))
        return self.tabulate(Schema(columns, ("wait", "sprinkle", "soak", "harvest")), grid(7, 7, 3), step)
