"""Tasks whose action is an amount: a seeded family, and a made-up shop that sets prices."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from rled.arrays import Floats, Ints
from rled.data.schema import Lever
from rled.envs.simulated.process import Episodes, FixedProcess, Gamma, Outcome, columns_of, schema_of
from rled.envs.simulated.tables import TableTask
from rled.envs.simulated.tables.process import TableProcess, Traits
from rled.envs.simulated.tables.responses import Response

_DOSES = np.linspace(0, 1, 41)
_PRICES = np.arange(10, 50.5, 1.0)


def scattered(levels: Floats, means: Floats, spread: float) -> Floats:
    """The chances (N, A) of normal amounts about the `means` (N,), on a grid of `levels`."""
    densities = np.exp(-(((levels - means[:, None]) / spread) ** 2) / 2)
    return densities / densities.sum(axis=1, keepdims=True)


class _Curves:
    """Responses (N, A) to a dose, whose best amount moves with the drivers."""

    def __init__(self, shape: str, n_drivers: int, rng: Generator) -> None:
        self._shape, self._middle, self._width = shape, Response.draw(n_drivers, 1, rng, 0.2), rng.uniform(0.15, 0.3)

    def middles(self, drivers: Floats) -> Floats:
        return expit(0.8 * self._middle(drivers))

    def __call__(self, drivers: Floats) -> Floats:
        middles = self.middles(drivers)
        if self._shape == "peaked":
            return 3 * np.exp(-(((_DOSES - middles) / self._width) ** 2) / 2) - 1.5
        if self._shape == "saturating":  # a ceiling that depends on the state, less a cost for each unit
            return 12 * middles * (1 - np.exp(-3 * _DOSES)) - 5 * _DOSES - 1.5
        return np.zeros((len(drivers), len(_DOSES)))


class DoseProcess(TableProcess):
    """The log's dose is normal about a rule that follows the baseline, so it is confounded."""

    def __init__(self, traits: Traits, shape: str, rng: Generator) -> None:
        super().__init__(replace(traits, actions=len(_DOSES)), rng)
        self.schema = self.schema.with_levers(
            [Lever("action", tuple((100 * _DOSES).round(1).tolist()), is_amount=True)]
        )
        self._gain, self._lift, self._bias = (_Curves(shape, self._n_drivers, rng) for _ in range(3))  # type: ignore[assignment]
        self._rule = Response.draw(self._n_drivers, 1, rng)

    def behaviour(self, states: Floats) -> Floats:
        drivers = self._drivers(states)
        means = expit(0.5 * self._base(drivers) + 0.4 * self._rule(drivers))[:, 0]
        return scattered(_DOSES, means, 0.12 + 0.2 * self.traits.log_noise)


@dataclass(frozen=True)
class DoseTask(TableTask):
    """A table task whose action is a dose from 0 to 100."""

    response: Literal["peaked", "saturating", "flat"] | None = None

    def build(self, rng: Generator) -> TableProcess:
        drawn = ("peaked", "saturating")[rng.integers(2)]
        return DoseProcess(self._traits(_CHOICES, rng), self.response or drawn, rng)


_CHOICES = {
    "decisions": (1, 1, 1, 4, 8, 0),
    "actions": (len(_DOSES),),
    "columns": (6, 12, 24),
    "reward": ("normal",),
    "effect": (0.4, 0.7, 1.0),
    "hidden": (0.0, 0.5),
    "churn": (False, True),
    "log_noise": (1.0, 0.5, 0.2),
    "expert_error": (0.0, 0.5),
}


@dataclass(frozen=True)
class Pricing(FixedProcess):
    """A shop quotes each customer a price, once, for a service that costs it 8. The reward is the profit.

    Larger firms, and those in a hurry, will pay more. Staff know that, but overdo it, and their quotes scatter. The
    scripted manager has one price for small firms and one for large ones.
    """

    gamma: Gamma = 1.0
    episodes: Episodes = 20_000

    unit, sample_size = "quote", (40, 8000, 1)
    schema = schema_of(
        (), columns_of("staff", "days_to_deadline", "earlier_orders", sector=("building", "retail", "transport")), 1
    ).with_levers([Lever("action", tuple(_PRICES.tolist()), is_amount=True)])

    def start(self, count: int, rng: Generator) -> Floats:
        staff = np.ceil(rng.lognormal(2.5, 0.9, count))
        return np.column_stack([staff, rng.integers(1, 60, count), rng.poisson(2, count), rng.integers(3, size=count)])

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        probabilities, margins = self._chances(worlds)[np.arange(len(worlds)), actions], _PRICES[actions] - 8
        earned = np.where(rng.random(len(worlds)) < probabilities, margins, 0.0)
        return Outcome(worlds, earned, expected_rewards=probabilities * margins)

    def expert(self, states: Floats) -> Ints:
        return np.searchsorted(_PRICES, np.where(states[:, 0] > 15, 29, 22))

    def best(self, states: Floats) -> Ints:
        return (self._chances(states) * (_PRICES - 8)).argmax(axis=1)

    def behaviour(self, states: Floats) -> Floats:
        return scattered(_PRICES, 16 + 6 * np.log(states[:, 0].clip(1, 100)), 8.0)

    def _chances(self, states: Floats) -> Floats:
        worths = 17 + 4 * np.log(states[:, [0]]) + 8 * (states[:, [1]] < 14)
        return expit((worths - _PRICES) / 4)
