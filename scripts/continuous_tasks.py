"""Small simulated tasks with continuous or mixed states, on which `guided` was developed. Experts are scripted."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Demonstrations, Transitions
from rled.data.schema import Column, Schema
from rled.policies.kinds import Policy

Generator = np.random.Generator
Outcome = tuple[Floats, Floats, Bools]  # next states, rewards, endings
Actor = Callable[[Floats, Bools | None], Ints]


class Toy(ABC):
    """Steps many episodes at once. An episode is cut after `horizon` steps."""

    schema: Schema
    gamma = 0.95
    horizon = 50

    @abstractmethod
    def start(self, count: int, rng: Generator) -> Floats: ...

    @abstractmethod
    def step(self, states: Floats, actions: Ints, rng: Generator) -> Outcome: ...

    @abstractmethod
    def expert(self, states: Floats) -> Ints: ...

    def allowed(self, states: Floats) -> Bools | None:
        return None

    def noisy_expert(self, noise: float, rng: Generator) -> Actor:
        def act(states: Floats, allowed: Bools | None) -> Ints:
            draws = rng.random((len(states), self.schema.n_actions)) * (True if allowed is None else allowed)
            return np.where(rng.random(len(states)) < noise, draws.argmax(axis=1), self.expert(states))

        return act

    def log(self, n_rows: int, noise: float, rng: Generator) -> Transitions:
        """The first `n_rows` steps of episodes in which the expert acts at random with the chance `noise`."""
        episodes = self._play(self.noisy_expert(noise, rng), n_rows // min(self.horizon, 4), rng)
        return episodes.take(np.argsort(episodes.episodes, kind="stable")[:n_rows])

    def demonstrations(self, n_rows: int, noise: float, rng: Generator) -> Demonstrations:
        rows = self.log(n_rows, noise, rng)
        return Demonstrations(
            states=rows.states, actions=rows.actions, episodes=rows.episodes, steps=rows.steps, allowed=rows.allowed
        )

    def normalised_return(self, policy: Policy, n_episodes: int = 300) -> float:
        """The discounted return, from 0 for random actions to 1 for the expert, who is not always the best."""
        actors = policy.act, *(self.noisy_expert(noise, np.random.default_rng(1)) for noise in (0, 1))
        plays = [self._play(actor, n_episodes, np.random.default_rng(0)) for actor in actors]
        own, expert, random = (rows.rewards @ self.gamma**rows.steps for rows in plays)
        return float((own - random) / (expert - random))

    def _play(self, act: Actor, count: int, rng: Generator) -> Transitions:
        """Episodes that have ended are stepped too, and dropped, so that all actors meet the same luck."""
        states, running, steps = self.start(count, rng), np.ones(count, dtype=bool), []
        for step in range(self.horizon):
            actions = act(states, self.allowed(states))
            next_states, rewards, ends = self.step(states, actions, rng)
            row = states, actions, rewards, next_states, ends, np.arange(count), np.full(count, step)
            steps.append([part[running] for part in row])
            states, running = np.where(ends[:, None], states, next_states), running & ~ends
        names = "states", "actions", "rewards", "next_states", "terminated", "episodes", "steps"
        table = dict(zip(names, map(np.concatenate, zip(*steps, strict=True)), strict=True))
        offers = {"allowed": self.allowed(table["states"]), "next_allowed": self.allowed(table["next_states"])}
        return Transitions(**table, **offers)


def _schema(actions: str, *numbers: str, **names: tuple[str, ...]) -> Schema:
    columns = [Column(name) for name in numbers] + [Column(*named) for named in names.items()]
    return Schema(tuple(columns), tuple(actions.split()), finite=False)


class Stock(Toy):
    """Whole units of stock, drifting demand and a season. Orders must fit the shelf; the expert ignores demand."""

    schema = _schema("none few some many", "stock", "demand", "cost", season=("low", "usual", "high"))
    orders = np.array([0, 4, 10, 20])

    def start(self, count: int, rng: Generator) -> Floats:
        numbers = rng.integers(20, size=count), rng.uniform(2, 8, count), rng.uniform(1, 3, count)
        return np.column_stack([*numbers, rng.integers(3, size=count)])

    def step(self, states: Floats, actions: Ints, rng: Generator) -> Outcome:
        (stock, demand, cost, season), count, order = states.T, len(states), self.orders[actions]
        sold = np.minimum(stock + order, rng.poisson(demand * (0.5 + season / 2)))
        left = stock + order - sold
        rewards = 4 * sold - cost * order - 3 * (order > 0) - 0.15 * left
        demand = (demand + 0.1 * (5 - demand) + rng.normal(0, 0.6, count)).clip(0.5)
        cost = cost + 0.3 * (2 - cost) + rng.normal(0, 0.4, count)
        season = (season + (rng.random(count) < 0.1)) % 3
        return np.column_stack([left, demand, cost, season]), rewards, np.zeros(count, dtype=bool)

    def expert(self, states: Floats) -> Ints:
        return np.where(states[:, 0] < 6, 2, 0)

    def allowed(self, states: Floats) -> Bools:
        return states[:, :1] + self.orders <= 40


class Pump(Toy):
    """Wear that makes a rare and dear failure likelier, with two columns that do not matter."""

    schema = _schema("run service replace", "wear", "load", "heat", "humidity", make=("old", "new"))

    def start(self, count: int, rng: Generator) -> Floats:
        return np.column_stack([rng.random((count, 2)), rng.normal(size=(count, 2)), rng.integers(2, size=count)])

    def step(self, states: Floats, actions: Ints, rng: Generator) -> Outcome:
        (wear, load, _, _, make), count = states.T, len(states)
        wear = wear * np.array([1, 0.5, 0])[actions] + rng.gamma(2, 1, count) * (0.03 + 0.07 * load) * (1 - make / 2)
        failed = rng.random(count) < 0.5 / (1 + np.exp(9 - 8 * wear))
        rewards = -1000 * (np.array([0, 1.0, 2.5])[actions] + wear**2 + 12 * failed)
        load = (load + rng.normal(0, 0.1, count)).clip(0, 1)
        weather = 0.8 * states[:, 2:4] + rng.normal(0, 0.6, (count, 2))
        return np.column_stack([wear * ~failed, load, weather, make]), rewards, np.zeros(count, dtype=bool)

    def expert(self, states: Floats) -> Ints:
        return np.digitize(states[:, 0], [0.5, 0.8])


class Churn(Toy):
    """Customers who leave at random, with noisy takings and offers of small effect."""

    schema = _schema("wait mail discount call", "interest", "complaints", "months", plan=("basic", "plus", "pro"))

    def start(self, count: int, rng: Generator) -> Floats:
        counts = rng.poisson(0.5, count), rng.integers(24, size=count), rng.integers(3, size=count)
        return np.column_stack([rng.normal(size=count), *counts])

    def step(self, states: Floats, actions: Ints, rng: Generator) -> Outcome:
        (interest, complaints, months, plan), count = states.T, len(states)
        left = rng.random(count) < 1 / (1 + np.exp(3.3 + interest - 0.6 * complaints + (actions == 2)))
        rewards = (10 + 10 * plan) * rng.lognormal(0, 0.4, count) * ~left - np.array([0, 1, 9, 8])[actions]
        lift = np.where(interest > 0, -0.2, 0.25) * (actions == 1) + 0.3 * (actions == 2)
        interest = 0.85 * interest + lift + rng.normal(0, 0.4, count)
        complaints = complaints * (actions != 3) + (rng.random(count) < 0.15)
        return np.column_stack([interest, complaints, months + 1, plan]), rewards, left

    def expert(self, states: Floats) -> Ints:
        return np.select([states[:, 1] > 1, states[:, 0] < -1, states[:, 0] < 0], [3, 2, 1], 0)


class Offer(Toy):
    """One decision an episode, with a noisy reward that is not linear in the state."""

    schema = _schema("a b c", "x1", "x2", "x3", "x4", "x5", "x6")
    horizon = 1

    def start(self, count: int, rng: Generator) -> Floats:
        return rng.normal(size=(count, 6))

    def step(self, states: Floats, actions: Ints, rng: Generator) -> Outcome:
        count = len(states)
        means = np.column_stack([0.5 * states[:, 0], states[:, 1] * states[:, 2], (states[:, 3] > 0.5) - 0.3])
        return states, 0.001 * (means[np.arange(count), actions] + rng.normal(size=count)), np.ones(count, dtype=bool)

    def expert(self, states: Floats) -> Ints:
        return np.select([states[:, 3] > 0.5, states[:, 0] > 0], [2, 0], 1)


class Swing(Toy):
    """A pendulum, too weak to rise at once, that is to be swung up and held. No linear rule does both."""

    schema = _schema("left none right", "cos", "sin", "speed")
    gamma, horizon = 0.98, 100

    def start(self, count: int, rng: Generator) -> Floats:
        angle = rng.uniform(-np.pi, np.pi, count)
        return np.column_stack([np.cos(angle), np.sin(angle), rng.uniform(-1, 1, count)])

    def step(self, states: Floats, actions: Ints, rng: Generator) -> Outcome:
        angle = np.arctan2(states[:, 1], states[:, 0])
        speed = (states[:, 2] + 0.75 * states[:, 1] + 0.3 * (actions - 1)).clip(-8, 8)
        turned, rewards = angle + 0.05 * speed, -(angle**2) - 0.1 * states[:, 2] ** 2
        return np.column_stack([np.cos(turned), np.sin(turned), speed]), rewards, np.zeros(len(states), dtype=bool)

    def expert(self, states: Floats) -> Ints:
        cos, sin, speed = states.T
        push = np.where(cos > 0.9, -4 * sin - speed, speed * (15 * (1 - cos) - speed**2 / 2))
        return np.where(push > 0, 2, 0)


class Puddle(Toy):
    """A noisy walk to a corner, round a puddle with a sharp edge."""

    schema = _schema("east north west south", "x", "y")
    gamma, horizon = 0.98, 60

    def start(self, count: int, rng: Generator) -> Floats:
        return rng.random((count, 2)) * [0.3, 1]

    def step(self, states: Floats, actions: Ints, rng: Generator) -> Outcome:
        moves = 0.07 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[actions]
        states = (states + moves + rng.normal(0, 0.02, states.shape)).clip(0, 1)
        x, y = states.T
        return states, -1 - 10.0 * ((abs(x - 0.5) < 0.12) & (y < 0.7)), (x > 0.8) & (y < 0.3)

    def expert(self, states: Floats) -> Ints:
        return np.select([states[:, 0] > 0.83, (states[:, 0] < 0.38) & (states[:, 1] < 0.8)], [3, 1], 0)


class Lander(Toy):
    """A descent that pays only at the end, and only if it is slow and on the mark. Random actions always crash."""

    schema = _schema("coast up left right", "x", "height", "drift", "climb")
    gamma, horizon = 0.99, 100

    def start(self, count: int, rng: Generator) -> Floats:
        return rng.uniform([-1, 2, -0.3, -0.5], [1, 3, 0.3, 0], (count, 4))

    def step(self, states: Floats, actions: Ints, rng: Generator) -> Outcome:
        thrust = np.array([[0, -0.1], [0, 0.15], [-0.1, -0.1], [0.1, -0.1]])[actions]
        speeds = states[:, 2:] + thrust + rng.normal(0, 0.02, thrust.shape)
        places = states[:, :2] + 0.15 * speeds
        landed = places[:, 1] < 0
        rewards = landed * (100 - 80 * speeds[:, 1] ** 2 - 60 * abs(places[:, 0])).clip(-100) - 0.2 * (actions > 0)
        return np.hstack([places, speeds]), rewards, landed

    def expert(self, states: Floats) -> Ints:
        x, height, drift, climb = states.T
        return np.select([climb < -0.25 - 0.35 * height, x + 2 * drift > 0.2, x + 2 * drift < -0.2], [1, 2, 3], 0)


class Beam(Toy):
    """A ball on a tilting beam, which falls off within a second or two unless it is balanced."""

    schema = _schema("down up", "place", "speed", "tilt", "turn")
    gamma, horizon = 0.99, 200

    def start(self, count: int, rng: Generator) -> Floats:
        return rng.normal(0, [0.2, 0.1, 0.03, 0.05], (count, 4))

    def step(self, states: Floats, actions: Ints, rng: Generator) -> Outcome:
        place, speed, tilt, turn = states.T
        turn = 0.9 * turn + 0.15 * (2 * actions - 1) + rng.normal(0, 0.01, len(states))
        speed = speed + 0.05 * (place * turn**2 - 7 * np.sin(tilt))
        place, tilt = place + 0.05 * speed, tilt + 0.05 * turn
        return np.column_stack([place, speed, tilt, turn]), np.ones(len(states)), (abs(place) > 1) | (abs(tilt) > 0.4)

    def expert(self, states: Floats) -> Ints:
        return (states @ [0.6, 0.8, -4, -1] > 0).astype(int)


TOYS = {toy.__name__.lower(): toy() for toy in (Stock, Pump, Churn, Offer, Swing, Puddle, Lander, Beam)}
