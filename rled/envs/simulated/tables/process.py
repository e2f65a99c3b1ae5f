"""One task of the family, with the planner that knows its rules.

Of the D columns a few are drivers x, and the first of these is a level h that actions move. With a hidden trait u,

    score = base(x) + 0.7·h + effect·gain_a(x) + hidden·u,    h′ = 0.8·h + 0.5·effect·lift_a(x) + noise.

The reward is drawn around the score. With churn, a low h tends to end the episode.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from rled.arrays import Floats, Ints
from rled.envs.simulated.process import Outcome, Process, schema_of, sloppy
from rled.envs.simulated.tables.columns import Measure
from rled.envs.simulated.tables.responses import Response
from rled.envs.teachers import Views

_ENDLESS_GAMMA = 0.9
_PERSISTENCE, _LEVEL_NOISE = 0.8, 0.5
_LEVELS = np.linspace(-5, 5, 41)
_PLANNED_CONTEXTS = 100


@dataclass(frozen=True)
class Traits:
    """The settings of `TableTask`, once drawn."""

    decisions: int
    actions: int
    columns: int
    reward: str
    effect: float
    hidden: float
    churn: bool
    log_noise: float
    expert_error: float
    episodes: int
    noise: float


class TableProcess(Process):
    """A world holds a standard normal quantity for each column, drivers first; then u, and the pay that is owed."""

    n_levels: ClassVar[int] = 1

    def __init__(self, traits: Traits, rng: Generator) -> None:
        self.traits, self.gamma = traits, 1.0 if traits.decisions else _ENDLESS_GAMMA
        self.n_episodes = traits.episodes * (5 if traits.decisions == 1 else 1)
        n_columns, n_actions = traits.columns, traits.actions
        self._n_drivers = n_drivers = self._draw_n_drivers(rng)
        self._measures = [Measure.draw(rng, 0.25 * (i >= self.n_levels), i >= n_drivers) for i in range(n_columns)]
        self._persistence = np.append(_PERSISTENCE, rng.choice([0, 0.8, 1, 1], n_columns - 1))
        # Some useless columns are blurred copies of a driver.
        self._copied = np.where(rng.random(n_columns) < 0.12, rng.integers(n_drivers, size=n_columns), -1)
        self._copied[:n_drivers] = -1
        self._order = rng.permutation(n_columns)
        columns = [self._measures[i].column(f"c{place:03}") for place, i in enumerate(self._order)]
        self.schema = schema_of(tuple(f"a{i:02}" for i in range(n_actions)), columns, traits.decisions or None)

        constant_share = rng.choice([0.1, 0.3, 0.6, 1.0], p=[0.35, 0.35, 0.2, 0.1])
        self._base = Response.draw(n_drivers, 1, rng)
        self._gain, self._lift, self._habit, self._bias = (
            Response.draw(n_drivers, n_actions, rng, share) for share in (constant_share, constant_share, 0.3, 0.3)
        )
        self._unit = 10.0 ** rng.integers(-1, 3)
        self._contexts = self._drivers(self.observe(self.start(_PLANNED_CONTEXTS, rng)))

    def _draw_n_drivers(self, rng: Generator) -> int:
        return int(rng.integers(3, min(self.traits.columns, 7)))

    def start(self, count: int, rng: Generator) -> Floats:
        return np.column_stack([rng.normal(size=(count, self.traits.columns + 1)), np.zeros(count)])

    def observe(self, worlds: Floats) -> Floats:
        return np.column_stack([self._cells(worlds, i) for i in self._order])

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        traits, count, rows = self.traits, len(worlds), np.arange(len(worlds))
        drivers = np.column_stack([self._measures[i].read(self._cells(worlds, i)) for i in range(self._n_drivers)])
        means = self._mean_rewards(self._scores(drivers)[rows, actions] + traits.hidden * worlds[:, -2])
        uniforms, normals = rng.random((2, count)), rng.normal(size=count)
        if traits.reward in ("rare", "heavy"):
            rewards = (uniforms[0] < means) * (np.exp(1.2 * normals - 0.72) if traits.reward == "heavy" else 1.0)
        else:
            rewards = means + traits.noise * normals

        levels = self._next_levels(drivers)[rows, actions]
        arrivals, moving = worlds.copy(), np.flatnonzero(self._persistence < 1)
        shocks, kept = rng.normal(size=(count, len(moving))), self._persistence[moving]
        arrivals[:, moving] = kept * worlds[:, moving] + np.sqrt(1 - kept**2) * shocks
        arrivals[:, 0] = levels + _LEVEL_NOISE * shocks[:, 0]
        ends = (uniforms[1] < self._hazard(levels)) | (step + 1 == traits.decisions)
        if traits.reward == "delayed" and traits.decisions:
            arrivals[:, -1] += rewards
            rewards = arrivals[:, -1] * ends
        unit = 1.0 if traits.reward == "rare" else self._unit
        return Outcome(arrivals, (unit * rewards).round(4), ends, unit * means)

    def best(self, states: Floats) -> Ints:
        return self._planned(states).argmax(axis=1)

    def expert(self, states: Floats) -> Ints:
        q = self._planned(states)
        errors = self.traits.expert_error * self._spread * self._bias(self._drivers(states))
        return (q + errors).argmax(axis=1)

    def views(self, states: Floats) -> Views:
        drivers = self._drivers(states)
        return Views(self._planned(states), self._short_sighted(drivers), self._spread * self._bias(drivers))

    def behaviour(self, states: Floats) -> Floats:
        """A rule that half follows the immediate gain, and otherwise its own habit."""
        drivers = self._drivers(states)
        return sloppy(
            (self._habit(drivers) + 0.5 * self._gain(drivers)).argmax(axis=1),
            self.traits.actions,
            self.traits.log_noise,
        )

    def _cells(self, worlds: Floats, i: int) -> Floats:
        source = self._copied[i]
        return self._measures[i].show(worlds[:, i] if source < 0 else 0.95 * worlds[:, source] + 0.3 * worlds[:, i])

    def _drivers(self, states: Floats) -> Floats:
        places = np.argsort(self._order)
        return np.column_stack([self._measures[i].read(states[:, places[i]]) for i in range(self._n_drivers)])

    def _scores(self, drivers: Floats) -> Floats:
        return 0.7 * (self._base(drivers) + drivers[:, :1]) + self.traits.effect * self._gain(drivers)

    def _mean_rewards(self, scores: Floats) -> Floats:
        if self.traits.reward in ("rare", "heavy"):
            return expit(scores - (4 if self.traits.reward == "rare" else 1))
        return 2 + scores

    def _short_sighted(self, drivers: Floats) -> Floats:
        return self._scores(drivers)

    def _next_levels(self, drivers: Floats) -> Floats:
        return _PERSISTENCE * drivers[:, :1] + 0.5 * self.traits.effect * self._lift(drivers)

    def _hazard(self, levels: Floats) -> Floats:
        return self.traits.churn * expit(-3 - 0.8 * levels)

    def _q(self, drivers: Floats, futures: Floats) -> Floats:
        """Q (N, A), given the value `futures` of going on from each of the mean next levels."""
        return self._mean_rewards(self._scores(drivers)) + np.interp(self._next_levels(drivers), _LEVELS, futures)

    def _planned(self, states: Floats) -> Floats:
        drivers, q = self._drivers(states), np.empty((len(states), self.traits.actions))
        steps = states[:, -1].astype(int) if self.traits.decisions > 1 else np.zeros(len(states), dtype=int)
        for step in np.unique(steps):
            q[steps == step] = self._q(drivers[steps == step], self._futures[min(step, len(self._futures) - 1)])
        return q

    @cached_property
    def _futures(self) -> list[Floats]:
        """For each step, by backward induction over h alone, as if the other drivers were drawn afresh each time."""
        drivers = np.tile(self._contexts, (len(_LEVELS), 1))
        drivers[:, 0] = _LEVELS.repeat(len(self._contexts))
        moves = np.exp(-(((_LEVELS[:, None] - _LEVELS) / _LEVEL_NOISE) ** 2) / 2)
        moves *= (self.gamma * (1 - self._hazard(_LEVELS)) / moves.sum(axis=1))[:, None]
        futures: list[Floats] = [np.zeros(len(_LEVELS))]
        for _ in range((self.traits.decisions or self.n_steps) - 1):
            futures.insert(0, moves @ self._q(drivers, futures[0]).max(axis=1).reshape(len(_LEVELS), -1).mean(axis=1))
        return futures

    @cached_property
    def _spread(self) -> float:
        """How much the actions of a state usually differ."""
        return float(np.sqrt(self._q(self._contexts, self._futures[0]).var(axis=1).mean()))
