"""Three made-up businesses whose outcomes take time: a lifetime, orders in a window, and visits at uneven gaps."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from rled.arrays import Bools, Floats, Ints
from rled.data.follow_up import Accruals, Lifetimes
from rled.data.records import Transitions
from rled.envs.simulated.process import Episodes, FixedProcess, Gamma, Outcome, columns_of, schema_of, sloppy


class Export(NamedTuple):
    """A table's `columns` in place of its reward, each row's `age` in days, and the keys of the `spec`.

    A table of `events` gives their `row`, their `delay` in days and their own columns.
    """

    columns: dict[str, Any]
    age: Floats
    spec: dict[str, Any]
    events: dict[str, Any] | None = None


@dataclass(frozen=True)
class Waiting(FixedProcess):
    """One decision, made at any time before the export. Scores count the whole window, and logs what was seen of it."""

    gamma: Gamma = 1.0
    episodes: Episodes = 20_000

    @abstractmethod
    def means(self, states: Floats) -> Floats:
        """Each action's expected outcome (N, A) in the whole window."""

    @abstractmethod
    def exported(self, log: Transitions, rng: Generator) -> Export:
        """What `as_watched` draws, as a warehouse holds it."""

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        return Outcome(worlds, self.means(worlds)[np.arange(len(worlds)), actions])

    def best(self, states: Floats) -> Ints:
        return self.means(states).argmax(axis=1)


@dataclass(frozen=True)
class Membership(Waiting):
    """A gym offers a new member nothing, a coach or a contract. The reward is the months that they stay, of 24.

    A contract holds nearly everyone for six months, and then drives them off. A coach keeps those who seldom come, and
    annoys the regulars. Most members joined lately, so the export makes the contract look best.
    """

    unit, sample_size = "member", (40, 8000, 1)
    schema = schema_of("coach contract nothing", columns_of("visits", "age", "distance_km"), decisions=1)
    window = 24

    def start(self, count: int, rng: Generator) -> Floats:
        return np.column_stack(
            [rng.poisson(rng.gamma(3, 2, count)), rng.integers(18, 75, count), rng.gamma(2, 2, count).round(1)]
        )

    def expert(self, states: Floats) -> Ints:
        return np.where(states[:, 0] < 3, 0, 2)

    def behaviour(self, states: Floats) -> Floats:
        return sloppy(np.where(states[:, 2] > 4, 1, 2), 3, 0.7)

    def means(self, states: Floats) -> Floats:
        return 1 + self._survival(states)[:, :, :-1].sum(axis=2)

    def as_watched(self, log: Transitions, rng: Generator) -> Transitions:
        months, has_left, _ = self._stays(log, rng)
        follow_up = Lifetimes.of(months, has_left, self.window, is_chance=False)
        return replace(log, rewards=follow_up.seen[:, 0], follow_up=follow_up)

    def exported(self, log: Transitions, rng: Generator) -> Export:
        months, has_left, ages = self._stays(log, rng)
        spec = {"time": "date", "duration": "months", "event": "cancelled", "within": self.window}
        return Export({"months": months.astype(int), "cancelled": 1 * has_left}, 30 * ages, spec)

    def _stays(self, log: Transitions, rng: Generator) -> tuple[Floats, Bools, Floats]:
        """The months so far, whether each member has left, and the months since they joined."""
        survival = self._survival(log.states)[np.arange(len(log)), log.actions]
        lifetimes = 1 + (survival > rng.random((len(log), 1))).sum(axis=1)
        ages = np.ceil(30 * rng.random(len(log)) ** 1.5).clip(1, self.window)
        return np.minimum(lifetimes, ages), lifetimes <= ages, ages

    def _survival(self, states: Floats) -> Floats:
        """The chance (N, A, 24) of staying beyond each month."""
        visits, _, distance = states.T
        hazards = 0.05 * np.exp(0.08 * (6 - visits.clip(max=15)) + 0.05 * (distance.clip(max=12) - 4))
        by_coach = np.exp(1.4 * expit(visits - 6) - 0.9)[:, None] + np.zeros(self.window)
        by_contract = np.where(np.arange(self.window) < 6, 0.1, 3.0) + 0 * by_coach
        return np.cumprod(
            1 - hazards[:, None, None] * np.stack([by_coach, by_contract, 1 + 0 * by_coach], axis=1), axis=2
        )


@dataclass(frozen=True)
class Mailing(Waiting):
    """A shop sends a text message or a printed catalogue. The reward is the margin on the orders of the next 60 days.

    A message brings orders at once. The catalogue brings them after weeks, and more of them from older customers.
    """

    unit, sample_size = "customer", (40, 8000, 1)
    schema = schema_of("catalogue message", columns_of("age", "orders_last_year", "returns"), decisions=1)
    window, mean_margin = 60, 20.0

    def start(self, count: int, rng: Generator) -> Floats:
        return np.column_stack([rng.integers(18, 85, count), rng.poisson(3, count), rng.poisson(0.5, count)]).astype(
            float
        )

    def expert(self, states: Floats) -> Ints:
        return 1 * (states[:, 0] < 65)

    def behaviour(self, states: Floats) -> Floats:
        return sloppy(1 * (states[:, 1] < 4), 2, 0.6)

    def means(self, states: Floats) -> Floats:
        factors = np.column_stack([0.6 + 1.2 * expit((states[:, 0] - 50) / 6), np.ones(len(states))])
        return self.mean_margin * (0.3 + 0.1 * states[:, [1]]) * factors

    def as_watched(self, log: Transitions, rng: Generator) -> Transitions:
        _, ages, _, events = self.exported(log, rng)
        assert events is not None
        follow_up = Accruals.of(ages, self.window, events["row"], events["delay"], events["margin"][:, None])
        return replace(log, rewards=follow_up.seen[:, 0], follow_up=follow_up)

    def exported(self, log: Transitions, rng: Generator) -> Export:
        ages = rng.uniform(0, 90, len(log)).round()
        counts = rng.poisson(self.means(log.states)[np.arange(len(log)), log.actions] / self.mean_margin)
        rows = np.repeat(np.arange(len(log)), counts)
        delays = np.floor(self.window * rng.beta(np.where(log.actions[rows] == 0, 4, 0.7), 3))
        margins = rng.gamma(4, self.mean_margin / 4, len(rows)).round(2)
        is_seen = delays <= ages[rows]
        events = {"row": rows[is_seen], "delay": delays[is_seen], "margin": margins[is_seen]}
        return Export({}, ages, {"time": "date", "unit": "customer_id", "reward": "margin", "within": "60d"}, events)


@dataclass(frozen=True)
class Visits(FixedProcess):
    """At each visit a shop offers a single pack or a bulk one. γ is for a day, and the reward is the visit's margin.

    The bulk pack earns more at once, and keeps the customer away for longer. Over time it pays only with those who
    seldom come anyway, and each bulk pack loosens the habit of coming. Counted by the visit, it would always be best.
    """

    gamma: Gamma = 0.99

    unit, sample_size, n_steps = "customer", (5, 1000, 20), 120
    schema = schema_of("bulk single", columns_of("days_between_visits", "habit", "household"))

    def start(self, count: int, rng: Generator) -> Floats:
        return np.column_stack([rng.integers(4, 40, count), rng.random(count).round(4), rng.integers(1, 6, count)])

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        pace, habit, household = worlds.T
        is_bulk = actions == 0
        margins = (4 + household) * np.where(is_bulk, 1.8, 1.0)
        gaps = np.ceil((pace * (1.3 - 0.6 * habit) + 14 * is_bulk) * rng.gamma(8, 1 / 8, len(worlds)))
        habit = (0.8 * habit + 0.2 * ~is_bulk + rng.normal(0, 0.03, len(worlds))).clip(0, 1).round(4)
        paid = (margins * rng.gamma(9, 1 / 9, len(worlds))).round(2)
        return Outcome(np.column_stack([pace, habit, household]), paid, expected_rewards=margins, elapsed=gaps)

    def expert(self, states: Floats) -> Ints:
        return 1 * (states[:, 0] < 30)

    def behaviour(self, states: Floats) -> Floats:
        return sloppy(1 * (states[:, 2] < 3), 2, 0.7)
