"""A task in which actions move three columns, strongly and not linearly, so that a policy has to plan.

The drivers x are three levels h and one fixed trait. With a hidden type u,

    h′ = 0.7·h + effect·lift_a(x) + noise,    score = 1.5·base(x′) + 0.3·effect·gain_a(x) + hidden·u·taste_a,

where x′ holds the mean next levels. A delayed reward is an exam: it is three times the last score, and nothing before.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter, map_coordinates

from rled.arrays import Floats, Ints
from rled.envs.simulated.process import Outcome
from rled.envs.simulated.tables.process import TableProcess, Traits
from rled.envs.simulated.tables.responses import Response

_PERSISTENCE, _LEVEL_NOISE, _REWARD_NOISE = 0.7, 0.4, 1.5
_EXAM = 3.0
_REACH = 4.0
_GRID = (15, 15, 15, 9)


class CoupledProcess(TableProcess):
    n_levels = 3

    def __init__(self, traits: Traits, rng: Generator) -> None:
        super().__init__(traits, rng)
        self._measures[: self.n_levels] = [replace(each, gaps=0.0) for each in self._measures[: self.n_levels]]
        self._persistence[self.n_levels] = 1
        self._lifts = [Response.draw(self._n_drivers, traits.actions, rng, 0.3) for _ in range(self.n_levels)]
        self._base = Response.draw(self._n_drivers, 1, rng)
        self._tastes = rng.normal(size=traits.actions)
        self._is_exam = traits.reward == "delayed" and traits.decisions > 0

    def _draw_n_drivers(self, rng: Generator) -> int:
        return len(_GRID)

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        rows, traits = np.arange(len(worlds)), self.traits
        drivers = np.column_stack([self._measures[i].read(self._cells(worlds, i)) for i in range(self._n_drivers)])
        following = self._following(drivers)[rows, actions]
        scores = self._short_sighted(drivers)[rows, actions] + traits.hidden * worlds[:, -2] * self._tastes[actions]
        arrivals, moving = worlds.copy(), np.flatnonzero(self._persistence < 1)
        kept = self._persistence[moving]
        arrivals[:, moving] = kept * worlds[:, moving] + np.sqrt(1 - kept**2) * rng.normal(
            size=(len(rows), len(moving))
        )
        shocks = rng.normal(size=(len(rows), self.n_levels))
        arrivals[:, : self.n_levels] = (following[:, : self.n_levels] + _LEVEL_NOISE * shocks).clip(-_REACH, _REACH)
        is_last = step + 1 == traits.decisions
        ends = (rng.random(len(rows)) < self._hazard(following[:, 0])) | is_last
        means = self._paid(scores, is_last)
        rewards = means + traits.noise * _REWARD_NOISE * rng.normal(size=len(rows)) * (is_last or not self._is_exam)
        return Outcome(arrivals, (self._unit * rewards).round(4), ends, self._unit * means)

    def _paid(self, scores: Floats, is_last: bool) -> Floats:
        return _EXAM * is_last * (2 + scores) if self._is_exam else 2 + scores

    def _following(self, drivers: Floats) -> Floats:
        """The mean next drivers (N, A, 4)."""
        following = np.repeat(drivers[:, None], self.traits.actions, axis=1)
        for i, lift in enumerate(self._lifts):
            following[:, :, i] = _PERSISTENCE * drivers[:, [i]] + self.traits.effect * lift(drivers).clip(-2, 2)
        return following

    def _short_sighted(self, drivers: Floats) -> Floats:
        following = self._following(drivers)
        base = self._base(following.reshape(-1, self._n_drivers)).reshape(len(drivers), -1)
        return 1.5 * base + 0.3 * self.traits.effect * self._gain(drivers)

    def _q(self, drivers: Floats, futures: Floats) -> Floats:
        """`futures` hold the value of going on from each point of the grid. They are all 0 at the last step."""
        return self._backup(self._short_sighted(drivers), self._following(drivers), futures)

    def _backup(self, scores: Floats, following: Floats, futures: Floats) -> Floats:
        places = (following + _REACH) / (2 * _REACH) * (np.array(_GRID) - 1)
        values = map_coordinates(futures, np.moveaxis(places, -1, 0), order=1, mode="nearest")
        return self._paid(scores, not futures.any()) + self.gamma * (1 - self._hazard(following[:, :, 0])) * values

    @cached_property
    def _futures(self) -> list[Floats]:
        """For each step, by backward induction on a grid, for a planner who does not know the hidden type."""
        axes = [np.linspace(-_REACH, _REACH, size) for size in _GRID]
        drivers = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(_GRID))
        scores, following = self._short_sighted(drivers), self._following(drivers)
        blur = [_LEVEL_NOISE / (axis[1] - axis[0]) * (i < self.n_levels) for i, axis in enumerate(axes)]
        futures: list[Floats] = [np.zeros(_GRID)]
        for _ in range((self.traits.decisions or self.n_steps) - 1):
            values = self._backup(scores, following, futures[0]).max(axis=1).reshape(_GRID)
            futures.insert(0, gaussian_filter(values, blur, mode="nearest"))
        return futures
