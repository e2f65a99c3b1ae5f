"""Eight small tasks with continuous or mixed states. Their experts are scripted, and not always the best."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rled.arrays import Bools, Floats, Ints
from rled.envs.simulated.process import FixedProcess, Gamma, Outcome, columns_of, schema_of


@dataclass(frozen=True)
class Stock(FixedProcess):
    """Whole units of stock, drifting demand and a season. Orders must fit the shelf; the expert ignores demand."""

    schema = schema_of("none few some many", columns_of("stock", "demand", "cost", season=("low", "usual", "high")))
    orders = np.array([0, 4, 10, 20])

    def start(self, count: int, rng: Generator) -> Floats:
        numbers = rng.integers(20, size=count), rng.uniform(2, 8, count), rng.uniform(1, 3, count)
        return np.column_stack([*numbers, rng.integers(3, size=count)])

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        (stock, demand, cost, season), count, order = worlds.T, len(worlds), self.orders[actions]
        sold = np.minimum(stock + order, rng.poisson(demand * (0.5 + season / 2)))
        left = stock + order - sold
        rewards = 4 * sold - cost * order - 3 * (order > 0) - 0.15 * left
        demand = (demand + 0.1 * (5 - demand) + rng.normal(0, 0.6, count)).clip(0.5)
        cost = cost + 0.3 * (2 - cost) + rng.normal(0, 0.4, count)
        season = (season + (rng.random(count) < 0.1)) % 3
        return Outcome(np.column_stack([left, demand, cost, season]), rewards)

    def expert(self, states: Floats) -> Ints:
        return np.where(states[:, 0] < 6, 2, 0)

    def allowed(self, states: Floats) -> Bools:
        return states[:, :1] + self.orders <= 40


@dataclass(frozen=True)
class Pump(FixedProcess):
    """Wear that makes a rare and dear failure likelier, with two columns that do not matter."""

    schema = schema_of("run service replace", columns_of("wear", "load", "heat", "humidity", make=("old", "new")))

    def start(self, count: int, rng: Generator) -> Floats:
        return np.column_stack([rng.random((count, 2)), rng.normal(size=(count, 2)), rng.integers(2, size=count)])

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        (wear, load, _, _, make), count = worlds.T, len(worlds)
        wear = wear * np.array([1, 0.5, 0])[actions] + rng.gamma(2, 1, count) * (0.03 + 0.07 * load) * (1 - make / 2)
        failed = rng.random(count) < 0.5 / (1 + np.exp(9 - 8 * wear))
        rewards = -1000 * (np.array([0, 1.0, 2.5])[actions] + wear**2 + 12 * failed)
        load = (load + rng.normal(0, 0.1, count)).clip(0, 1)
        weather = 0.8 * worlds[:, 2:4] + rng.normal(0, 0.6, (count, 2))
        return Outcome(np.column_stack([wear * ~failed, load, weather, make]), rewards)

    def expert(self, states: Floats) -> Ints:
        return np.digitize(states[:, 0], [0.5, 0.8])


@dataclass(frozen=True)
class Churn(FixedProcess):
    """Customers who leave at random, with noisy takings and offers of small effect."""

    schema = schema_of(
        "wait mail discount call", columns_of("interest", "complaints", "months", plan=("basic", "plus", "pro"))
    )

    def start(self, count: int, rng: Generator) -> Floats:
        counts = rng.poisson(0.5, count), rng.integers(24, size=count), rng.integers(3, size=count)
        return np.column_stack([rng.normal(size=count), *counts])

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        (interest, complaints, months, plan), count = worlds.T, len(worlds)
        left = rng.random(count) < 1 / (1 + np.exp(3.3 + interest - 0.6 * complaints + (actions == 2)))
        rewards = (10 + 10 * plan) * rng.lognormal(0, 0.4, count) * ~left - np.array([0, 1, 9, 8])[actions]
        lift = np.where(interest > 0, -0.2, 0.25) * (actions == 1) + 0.3 * (actions == 2)
        interest = 0.85 * interest + lift + rng.normal(0, 0.4, count)
        complaints = complaints * (actions != 3) + (rng.random(count) < 0.15)
        return Outcome(np.column_stack([interest, complaints, months + 1, plan]), rewards, left)

    def expert(self, states: Floats) -> Ints:
        return np.select([states[:, 1] > 1, states[:, 0] < -1, states[:, 0] < 0], [3, 2, 1], 0)


@dataclass(frozen=True)
class Offer(FixedProcess):
    """One decision an episode, with a noisy reward that is not linear in the state."""

    schema = schema_of("a b c", columns_of("x1", "x2", "x3", "x4", "x5", "x6"), decisions=1)

    def start(self, count: int, rng: Generator) -> Floats:
        return rng.normal(size=(count, 6))

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        count = len(worlds)
        means = np.column_stack([0.5 * worlds[:, 0], worlds[:, 1] * worlds[:, 2], (worlds[:, 3] > 0.5) - 0.3])
        return Outcome(worlds, 0.001 * (means[np.arange(count), actions] + rng.normal(size=count)))

    def expert(self, states: Floats) -> Ints:
        return np.select([states[:, 3] > 0.5, states[:, 0] > 0], [2, 0], 1)


@dataclass(frozen=True)
class Swing(FixedProcess):
    """A pendulum, too weak to rise at once, that is to be swung up and held. No linear rule does both."""

    schema = schema_of("left none right", columns_of("cos", "sin", "speed"))
    gamma: Gamma = 0.98
    n_steps = 100

    def start(self, count: int, rng: Generator) -> Floats:
        angle = rng.uniform(-np.pi, np.pi, count)
        return np.column_stack([np.cos(angle), np.sin(angle), rng.uniform(-1, 1, count)])

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        angle = np.arctan2(worlds[:, 1], worlds[:, 0])
        speed = (worlds[:, 2] + 0.75 * worlds[:, 1] + 0.3 * (actions - 1)).clip(-8, 8)
        turned, rewards = angle + 0.05 * speed, -(angle**2) - 0.1 * worlds[:, 2] ** 2
        return Outcome(np.column_stack([np.cos(turned), np.sin(turned), speed]), rewards)

    def expert(self, states: Floats) -> Ints:
        cos, sin, speed = states.T
        push = np.where(cos > 0.9, -4 * sin - speed, speed * (15 * (1 - cos) - speed**2 / 2))
        return np.where(push > 0, 2, 0)


@dataclass(frozen=True)
class Puddle(FixedProcess):
    """A noisy walk to a corner, round a puddle with a sharp edge."""

    schema = schema_of("east north west south", columns_of("x", "y"))
    gamma: Gamma = 0.98
    n_steps = 60

    def start(self, count: int, rng: Generator) -> Floats:
        return rng.random((count, 2)) * [0.3, 1]

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        moves = 0.07 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[actions]
        worlds = (worlds + moves + rng.normal(0, 0.02, worlds.shape)).clip(0, 1)
        x, y = worlds.T
        return Outcome(worlds, -1 - 10.0 * ((abs(x - 0.5) < 0.12) & (y < 0.7)), (x > 0.8) & (y < 0.3))

    def expert(self, states: Floats) -> Ints:
        return np.select([states[:, 0] > 0.83, (states[:, 0] < 0.38) & (states[:, 1] < 0.8)], [3, 1], 0)


@dataclass(frozen=True)
class Lander(FixedProcess):
    """A descent that pays only at the end, and only if it is slow and on the mark. Random actions always crash."""

    schema = schema_of("coast up left right", columns_of("x", "height", "drift", "climb"))
    gamma: Gamma = 0.99
    n_steps = 100

    def start(self, count: int, rng: Generator) -> Floats:
        return rng.uniform([-1, 2, -0.3, -0.5], [1, 3, 0.3, 0], (count, 4))

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        thrust = np.array([[0, -0.1], [0, 0.15], [-0.1, -0.1], [0.1, -0.1]])[actions]
        speeds = worlds[:, 2:] + thrust + rng.normal(0, 0.02, thrust.shape)
        places = worlds[:, :2] + 0.15 * speeds
        landed = places[:, 1] < 0
        rewards = landed * (100 - 80 * speeds[:, 1] ** 2 - 60 * abs(places[:, 0])).clip(-100) - 0.2 * (actions > 0)
        return Outcome(np.hstack([places, speeds]), rewards, landed)

    def expert(self, states: Floats) -> Ints:
        x, height, drift, climb = states.T
        return np.select([climb < -0.25 - 0.35 * height, x + 2 * drift > 0.2, x + 2 * drift < -0.2], [1, 2, 3], 0)


@dataclass(frozen=True)
class Beam(FixedProcess):
    """A ball on a tilting beam, which falls off within a second or two unless it is balanced."""

    schema = schema_of("down up", columns_of("place", "speed", "tilt", "turn"))
    gamma: Gamma = 0.99
    n_steps = 200

    def start(self, count: int, rng: Generator) -> Floats:
        return rng.normal(0, [0.2, 0.1, 0.03, 0.05], (count, 4))

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        place, speed, tilt, turn = worlds.T
        turn = 0.9 * turn + 0.15 * (2 * actions - 1) + rng.normal(0, 0.01, len(worlds))
        speed = speed + 0.05 * (place * turn**2 - 7 * np.sin(tilt))
        place, tilt = place + 0.05 * speed, tilt + 0.05 * turn
        return Outcome(
            np.column_stack([place, speed, tilt, turn]), np.ones(len(worlds)), (abs(place) > 1) | (abs(tilt) > 0.4)
        )

    def expert(self, states: Floats) -> Ints:
        return (states @ [0.6, 0.8, -4, -1] > 0).astype(int)
