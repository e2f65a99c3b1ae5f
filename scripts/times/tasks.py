"""Made-up exports whose outcomes take time, with their true values. Each seed draws another task of each kind."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from rled.arrays import Floats, Ints

ACTIONS = np.array(["a", "b"])
COLUMNS = [f"x{i}" for i in range(6)]
EXPORTED = pd.Timestamp("2030-01-01")
_LUCK = (np.arange(200) + 0.5) / 200


class Task(ABC):
    """The second action's effect depends on the columns, unless the task `is_null`. Half are confounded."""

    def __init__(self, rng: Generator, is_null: bool) -> None:
        self.slopes, self.effect_slopes, self.habit_slopes = rng.normal(size=(3, len(COLUMNS))) * [1, 1, 1, 0, 0, 0]
        self.habit_slopes *= 0.5 * rng.integers(2)
        self.level, self.bend = rng.normal(0, 0.15), rng.uniform(0, 0.5)
        self.censored_share, self.is_null = rng.uniform(0.3, 0.7), is_null

    def states(self, count: int, rng: Generator) -> Floats:
        return rng.normal(size=(count, len(COLUMNS))).round(3)

    def habits(self, states: Floats) -> Floats:
        """The chance of the second action in the log."""
        return expit(states @ self.habit_slopes).clip(0.1, 0.9)

    def risks(self, states: Floats, actions: Ints) -> Floats:
        base = 0.35 * states @ self.slopes + self.bend * (np.abs(states[:, 1]) - 0.8)
        effects = self.level + 0.25 * np.tanh(states @ self.effect_slopes)
        return base + actions * effects * (not self.is_null)

    def decisions(self, count: int, rng: Generator) -> tuple[Floats, Ints, pd.DataFrame]:
        states = self.states(count, rng)
        actions = 1 * (rng.random(count) < self.habits(states))
        return states, actions, pd.DataFrame(states, columns=COLUMNS).assign(action=ACTIONS[actions])

    def value(self, states: Floats, chances: Floats) -> float:
        """Of a policy that takes the second action with these `chances` (N,)."""
        values = self.values(states)
        return float(np.mean(values[:, 0] + chances * (values[:, 1] - values[:, 0])))

    @abstractmethod
    def values(self, states: Floats) -> Floats:
        """Of each action (N, 2)."""

    @abstractmethod
    def export(self, count: int, rng: Generator) -> dict[str, Any]:
        """The keywords of `rled.fit`."""


class Lifetime(Task):
    """Weibull lifetimes, whose records stop at a rate that the action sets."""

    window = 12.0

    def lifetimes(self, states: Floats, actions: Ints, luck: Floats) -> Floats:
        return 12 * (-np.log(luck)) ** (1 / 1.4) * np.exp(-self.risks(states, actions))

    def stops(self, states: Floats, actions: Ints, rng: Generator) -> Floats:
        """Up to a factor."""
        return rng.exponential(np.where(actions == 1, 0.6, 1.0))

    def values(self, states: Floats) -> Floats:
        def mean_under(action: int) -> Floats:
            actions = np.full(len(states), action)
            return np.mean([self.lifetimes(states, actions, luck).clip(max=self.window) for luck in _LUCK], axis=0)

        return np.column_stack([mean_under(0), mean_under(1)])

    def export(self, count: int, rng: Generator) -> dict[str, Any]:
        states, actions, log = self.decisions(count, rng)
        lifetimes, stops = self.lifetimes(states, actions, rng.random(count)), self.stops(states, actions, rng)
        # A twentieth are watched to the end, so that the log always reaches the window.
        stops = np.where(rng.random(count) < 0.05, np.inf, stops)
        needed = lifetimes.clip(max=self.window)
        stops *= brentq(lambda scale: np.mean(scale * stops < needed) - self.censored_share, 1e-3, 1e4)
        log = log.assign(watched=np.minimum(lifetimes, stops), ended=1 * (lifetimes <= stops))
        return {"log": log, "duration": "watched", "event": "ended", "within": self.window, "state": COLUMNS}


class Dropout(Lifetime):
    """Log-normal lifetimes, which no proportional hazard fits. Those at risk drop out sooner, in one arm above all."""

    def lifetimes(self, states: Floats, actions: Ints, luck: Floats) -> Floats:
        return 10 * np.exp(0.8 * ndtri(luck) - self.risks(states, actions) - 0.4 * (states[:, 0] * states[:, 2] > 0.3))

    def stops(self, states: Floats, actions: Ints, rng: Generator) -> Floats:
        return rng.exponential(np.exp(-(0.3 + 0.5 * actions) * np.tanh(states @ self.slopes) - 0.3 * actions))


class Contract(Lifetime):
    """Whole months. The second action holds people at first and loses them later. Ids rise with the date."""

    def lifetimes(self, states: Floats, actions: Ints, luck: Floats) -> Floats:
        exposure = -np.log(luck) / (0.07 * np.exp(self.risks(states, actions)))
        held = np.where(exposure < 1.2, exposure / 0.3, 4 + (exposure - 1.2) / 1.6)
        return np.ceil(np.where((actions == 1) & (not self.is_null), held, exposure))

    def export(self, count: int, rng: Generator) -> dict[str, Any]:
        states, actions, log = self.decisions(count, rng)
        lifetimes = self.lifetimes(states, actions, rng.random(count))
        months = np.ceil(np.sort(rng.random(count))[::-1] * (24 - 16 * self.censored_share))
        log = log.assign(row_id=np.arange(count), offered=EXPORTED - pd.to_timedelta(30 * months, "D"))
        log = log.assign(watched=np.minimum(lifetimes, months), ended=1 * (lifetimes <= months))
        return {"log": log, "duration": "watched", "event": "ended", "within": self.window, "state": COLUMNS}


class Conversion(Task):
    """Some never convert. The second action is slower, and was rolled out over time."""

    def values(self, states: Floats) -> Floats:
        return np.column_stack([expit(-1 + 1.5 * self.risks(states, np.full(len(states), each))) for each in (0, 1)])

    def export(self, count: int, rng: Generator) -> dict[str, Any]:
        states, _, log = self.decisions(count, rng)
        ages = rng.uniform(0, 50 / self.censored_share, count)
        actions = 1 * (rng.random(count) < self.habits(states) + 0.15 * (0.5 - ages / ages.max()))
        delays = 60 * rng.beta(np.where(actions == 1, 4, 1), 3 * np.exp(0.3 * states[:, 0]))
        is_seen = (rng.random(count) < self.values(states)[np.arange(count), actions]) & (delays <= ages)
        sent = EXPORTED - pd.to_timedelta(ages, "D").ceil("s")
        bought = pd.Series(sent + pd.to_timedelta(delays, "D").floor("s")).where(is_seen)
        log = log.assign(action=ACTIONS[actions], sent=sent, bought=bought)
        flags = {"time": "sent", "event": "bought", "as_of": str(EXPORTED), "within": "60d", "measure": "chance"}
        return {"log": log, "state": COLUMNS} | flags


class Orders(Task):
    """Skewed orders and some refunds in a second table. Under the second action they come later."""

    def values(self, states: Floats) -> Floats:
        return np.column_stack([16 * np.exp(self.risks(states, np.full(len(states), each))) for each in (0, 1)])

    def export(self, count: int, rng: Generator) -> dict[str, Any]:
        states, actions, log = self.decisions(count, rng)
        ages = rng.uniform(0, 30 / self.censored_share, count)
        buyers = np.repeat(
            np.arange(count), rng.poisson(np.exp(self.risks(states, actions)) * rng.gamma(3, 1 / 3, count))
        )
        delays = 30 * rng.beta(1 + 2 * actions[buyers], 2)
        margins = 20 * rng.lognormal(-0.32, 0.8, len(buyers)) * np.where(rng.random(len(buyers)) < 0.1, -1, 1)
        sent = EXPORTED - pd.to_timedelta(ages, "D").ceil("s")
        times = sent[buyers] + pd.to_timedelta(delays, "D").floor("s")
        events = pd.DataFrame({"customer": buyers, "at": times, "margin": margins})[delays <= ages[buyers]]
        log = log.assign(customer=np.arange(count), at=sent)
        flags = {"unit": "customer", "time": "at", "reward": "margin", "as_of": str(EXPORTED), "within": "30d"}
        return {"log": log, "events": events, "state": COLUMNS} | flags


class Pace(Task):
    """Orders come at a steady rate, and a contact may add one. The second action delays the next contact."""

    gamma, days, rests, waits = 0.98, 240, 4, np.array([4, 16])

    def extras(self, states: Floats) -> Floats:
        """The chance (N, 2) that a contact adds an order."""
        chances = np.column_stack([np.full(len(states), 0.3), expit(4 * self.level + states @ self.effect_slopes)])
        return chances * (not self.is_null)

    def value(self, states: Floats, chances: Floats) -> float:
        shares, rate = np.column_stack([1 - chances, chances]), -np.log(self.gamma)
        discounts = self.gamma**self.rests / (1 + rate * self.waits)
        steady = 0.05 * np.exp(self.risks(states, np.zeros(len(states), dtype=int))) / rate
        return float(20 * np.mean(steady + (shares * self.extras(states)).sum(axis=1) / (1 - shares @ discounts)))

    def values(self, states: Floats) -> Floats:
        """Less what does not depend on the action."""
        return 20 * self.extras(states) / (1 - self.gamma**self.rests / (1 - np.log(self.gamma) * self.waits))

    def export(self, count: int, rng: Generator) -> dict[str, Any]:
        states = self.states(count // 3, rng)
        actions = 1 * (rng.random((len(states), self.days // self.rests)) < self.habits(states)[:, None])
        gaps = self.rests + rng.exponential(self.waits[actions])
        days = gaps.cumsum(axis=1) - gaps + rng.uniform(0, 60, (len(states), 1))
        customers, contacts = np.nonzero(days < self.days)
        taken, days = actions[customers, contacts], days[customers, contacts]
        is_won = rng.random(len(taken)) < self.extras(states)[customers, taken]
        rates = 0.05 * np.exp(self.risks(states, np.zeros(len(states), dtype=int)))
        buyers = np.repeat(np.arange(len(states)), rng.poisson(rates * self.days))
        order_days = np.append(rng.uniform(0, self.days, len(buyers)), days[is_won])
        events = pd.DataFrame({"customer": np.append(buyers, customers[is_won]), "at": self._dates(order_days)})
        log = pd.DataFrame(states[customers], columns=COLUMNS)
        return {
            "log": log.assign(customer=customers, at=self._dates(days), action=ACTIONS[taken]),
            "events": events.assign(margin=rng.gamma(9, 20 / 9, len(events))),
            "state": COLUMNS,
            "gamma": self.gamma,
        } | {"episode": "customer", "time": "at", "reward": "margin", "per": "day", "last_row": "truncated"}

    def _dates(self, days: Floats) -> pd.DatetimeIndex:
        return EXPORTED - pd.to_timedelta(self.days - days, "D").ceil("s")


TASKS: dict[str, type[Task]] = {
    "weibull": Lifetime,
    "dropout": Dropout,
    "contract": Contract,
    "conversion": Conversion,
    "orders": Orders,
    "pace": Pace,
}
