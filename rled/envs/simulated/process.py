"""Tasks of our own that step all their episodes at once, as arrays."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Meta
from numpy.random import Generator

from rled.arrays import Bools, Floats, Ints
from rled.data.schema import Column, Horizon, Schema
from rled.envs.base import Environment
from rled.envs.simulated.base import Actor, Simulation, Step

Episodes = Annotated[int, Meta(ge=1, le=1_000_000)]
Gamma = Annotated[float, Meta(gt=0, le=1)]


class Outcome(NamedTuple):
    """`expected_rewards` leave out the noise, and are the `rewards` themselves by default.

    If γ counts days and not steps, `elapsed` is the days until the next step.
    """

    worlds: Floats
    rewards: Floats
    ends: Bools | bool = False
    expected_rewards: Floats | None = None
    elapsed: Floats | None = None


class Process(Simulation):
    """A world is a row of all there is to an episode, and a state is what a table shows of it.

    Under the schema's horizon the step is added as the state's last column, and the last one ends the episode.
    Otherwise a roll-out is cut after `n_steps`. `rled sample` makes ids from the `unit` that an episode follows,
    and dates from the `days` of a step.
    """

    n_steps: int = 60
    unit: ClassVar[str] = "case"
    days: ClassVar[int] = 7

    @abstractmethod
    def start(self, count: int, rng: Generator) -> Floats:
        """The first worlds."""

    @abstractmethod
    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        """The draws must not depend on the actions, so that all policies meet the same luck."""

    def observe(self, worlds: Floats) -> Floats:
        return worlds

    def play(self, actor: Actor, n_episodes: int, horizon: int | None, rng: Generator) -> Iterator[Step]:
        """Episodes that have ended are stepped too, and dropped, again for the sake of equal luck."""
        length = self.schema.horizon.length if self.schema.horizon else None
        worlds, running = self.start(n_episodes, rng), np.arange(n_episodes)
        states = self._states(worlds, 0)
        for step in range(horizon or length or self.n_steps):
            actions = np.zeros(n_episodes, dtype=int)
            actions[running] = actor(states, running, rng.random(n_episodes)[running])
            arrivals, rewards, ends, expected, elapsed = self.step(worlds, actions, step, rng)
            ends = np.broadcast_to(ends | (step + 1 == length), n_episodes)[running]
            next_states = self._states(arrivals[running], step + 1)
            payments = rewards[running], (rewards if expected is None else expected)[running]
            steps, elapsed = np.full(len(running), step), None if elapsed is None else elapsed[running]
            yield Step(running, steps, states, actions[running], next_states, *payments, ends, elapsed)
            running, states = running[~ends], next_states[~ends]
            if not len(running):
                return
            worlds[running] = arrivals[running]

    def _states(self, worlds: Floats, step: int) -> Floats:
        seen = np.array(self.observe(worlds), dtype=float)
        return seen if self.schema.step_column is None else np.column_stack([seen, np.full(len(seen), step)])


@dataclass(frozen=True)
class FixedProcess(Process, Environment):
    """A process with no random layout, which is therefore its own environment. A score takes `episodes` roll-outs."""

    gamma: Gamma = 0.95
    episodes: Episodes = 1000

    n_datasets = 20

    def build(self, rng: Generator) -> Self:
        return self

    @property
    def n_episodes(self) -> int:  # type: ignore[override]
        return self.episodes


def schema_of(actions: str | tuple[str, ...], columns: list[Column], decisions: int | None = None) -> Schema:
    """Continuous states. With several `decisions` a column `step` is added, which counts them from 0."""
    labels = tuple(actions.split()) if isinstance(actions, str) else actions
    if decisions is None or decisions == 1:
        return Schema(tuple(columns), labels, False, Horizon(1) if decisions else None)
    return Schema((*columns, Column("step")), labels, False, Horizon(decisions, "step", (0.0,)))


def columns_of(*numbers: str, **labels: tuple[str, ...]) -> list[Column]:
    return [Column(name) for name in numbers] + [Column(*named) for named in labels.items()]


def sloppy(actions: Ints, n_actions: int, noise: float) -> Floats:
    """The probabilities (N, A) of a rule that takes these `actions`, but a random one with the chance `noise`."""
    return (1 - noise) * np.eye(n_actions)[actions] + noise / n_actions
