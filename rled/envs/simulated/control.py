"""Gymnasium's classic control tasks, each with a scripted controller as its expert."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from rled.arrays import Floats, Ints
from rled.data.schema import Lever, Schema
from rled.envs.base import Environment
from rled.envs.simulated.gym import Simulator, gymnasium_version, make_env
from rled.errors import missing_extra
from rled.settings import Discount


@dataclass(frozen=True)
class ClassicControl(Environment):
    """A policy is scored on `episodes` roll-outs."""

    gamma: Discount = 0.99
    episodes: Annotated[int, Meta(ge=1, le=100_000)] = 20

    env_id: ClassVar[str]
    columns: ClassVar[tuple[str, ...]]
    n_datasets = 20

    @abstractmethod
    def expert(self, states: Floats) -> Ints:
        """The controller's action (N,) in each state (N, D)."""

    def build(self, rng: np.random.Generator) -> Simulator:
        schema = Schema.numeric(self.columns, range(make_env(self.env_id).action_space.n), finite=False)
        return Simulator(self.env_id, schema, self.gamma, self.expert, self.episodes)

    def fingerprint(self) -> str:
        return gymnasium_version()


@dataclass(frozen=True)
class CartPole(ClassicControl):
    env_id = "CartPole-v1"
    columns = ("position", "velocity", "angle", "angular_velocity")

    def expert(self, states: Floats) -> Ints:
        """Push towards where the pole is falling, leaning it back towards the middle of the track."""
        return (states @ np.array([0.05, 0.15, 2.0, 0.5]) > 0).astype(int)


@dataclass(frozen=True)
class Acrobot(ClassicControl):
    env_id = "Acrobot-v1"
    columns = ("cos_1", "sin_1", "cos_2", "sin_2", "angular_velocity_1", "angular_velocity_2")

    def expert(self, states: Floats) -> Ints:
        """Pump energy in: turn the joint the way that it already moves against the upper link."""
        return np.where(states[:, 5] > states[:, 4], 2, 0)


@dataclass(frozen=True)
class MountainCar(ClassicControl):
    env_id = "MountainCar-v0"
    columns = ("position", "velocity")

    def expert(self, states: Floats) -> Ints:
        """Pump energy in: push the way that the car already moves."""
        return np.where(states[:, 1] >= 0, 2, 0)


@dataclass(frozen=True)
class LunarLander(ClassicControl):
    env_id = "LunarLander-v3"
    columns = ("x", "y", "x_velocity", "y_velocity", "angle", "angular_velocity", "left_leg", "right_leg")
    sample_size = (2, 80, 1000)

    def build(self, rng: np.random.Generator) -> Simulator:
        if not find_spec("Box2D"):
            raise missing_extra(self.env_id, "lander")
        return replace(super().build(rng), logger=self.rule, logger_noise=0.15)

    def rule(self, states: Floats) -> Ints:
        """A sloppy pilot, who keeps the craft level, brakes late and steers little towards the pad."""
        x, y, x_velocity, y_velocity, angle, angular_velocity, left_leg, right_leg = states.T
        tilt = angle + angular_velocity - 0.1 * x - 0.3 * x_velocity
        levelling = np.select([tilt > 0.1, tilt < -0.1], [3, 1], 0)
        in_flight = np.where(y_velocity < -0.35 - 0.5 * y, 2, levelling)
        return np.where(left_leg + right_leg > 0, 0, in_flight)

    def expert(self, states: Floats) -> Ints:
        """The controller that comes with Gymnasium."""
        from gymnasium.envs.box2d.lunar_lander import heuristic

        discrete = SimpleNamespace(unwrapped=SimpleNamespace(continuous=False))
        return np.array([heuristic(discrete, state) for state in states], dtype=int)


@dataclass(frozen=True)
class ContinuousControl(ClassicControl):
    """Its `levers` are amounts on a fine grid, to which the controller's are rounded."""

    levers: ClassVar[tuple[Lever, ...]]

    @abstractmethod
    def amounts(self, states: Floats) -> Floats:
        """The controller's amounts (N, L)."""

    def expert(self, states: Floats) -> Ints:
        pairs = zip(self.levers, self.amounts(states).T, strict=True)
        levels = [np.abs(own[:, None] - np.array(lever.levels)).argmin(axis=1) for lever, own in pairs]
        return np.ravel_multi_index(tuple(levels), [len(lever.levels) for lever in self.levers])

    def build(self, rng: np.random.Generator) -> Simulator:
        schema = Schema.numeric(self.columns, (), finite=False).with_levers(self.levers)
        return Simulator(self.env_id, schema, self.gamma, self.expert, self.episodes)


def _amount(name: str, most: float, count: int) -> Lever:
    return Lever(name, tuple(np.linspace(-most, most, count).round(3).tolist()), is_amount=True)


@dataclass(frozen=True)
class Pendulum(ContinuousControl):
    env_id = "Pendulum-v1"
    columns = ("cos", "sin", "angular_velocity")
    levers = (_amount("action", 2, 41),)

    def amounts(self, states: Floats) -> Floats:
        """Pump towards the energy of standing still upright, and balance once it is nearly there."""
        cos, sin, speed = states.T
        lacking_energy = 15 * (1 - cos) - speed**2 / 2
        pumping = lacking_energy * np.where(speed < 0, -1, 1)
        return np.where(cos > 0.9, -10 * np.arctan2(sin, cos) - 2 * speed, pumping)[:, None]


@dataclass(frozen=True)
class ContinuousLunarLander(ContinuousControl):
    env_id = "LunarLanderContinuous-v3"
    columns = LunarLander.columns
    levers = (_amount("main_engine", 1, 11), _amount("side_engines", 1, 11))

    def build(self, rng: np.random.Generator) -> Simulator:
        if not find_spec("Box2D"):
            raise missing_extra(self.env_id, "lander")
        return super().build(rng)

    def amounts(self, states: Floats) -> Floats:
        """The controller that comes with Gymnasium."""
        from gymnasium.envs.box2d.lunar_lander import heuristic

        continuous = SimpleNamespace(unwrapped=SimpleNamespace(continuous=True))
        return np.array([heuristic(continuous, state) for state in states]).reshape(-1, 2)
