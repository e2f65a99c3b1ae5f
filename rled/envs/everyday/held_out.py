"""Four small tasks that are only reported on. Tune nothing on them."""

import itertools
from dataclasses import dataclass

import numpy as np

from rled.data.schema import Column, Schema
from rled.envs.everyday.tabulation import Everyday, Outcomes, State, coins, grid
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
