"""Three made-up businesses, whose tables have gaps and useless columns as exports do. The experts are scripts."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from rled.arrays import Floats, Ints
from rled.envs.simulated.process import Episodes, FixedProcess, Gamma, Outcome, columns_of, schema_of, sloppy

_REGIONS = ("east", "north", "south", "west")


def _with_gaps(values: Floats | Ints, share: float, rng: Generator) -> Floats:
    return np.where(rng.random(len(values)) < share, np.nan, values)


@dataclass(frozen=True)
class Campaign(FixedProcess):
    """A shop sends each customer nothing, an email or a voucher, once. The reward is the month's profit from them.

    Emails work on those who open them, and annoy the others. A voucher wins back the lapsed, and is wasted on those
    who would buy anyway. `opens_percent` is missing for customers without an address. The marketer gives vouchers to
    big spenders; the log does so too, but chooses at random for 60% of the customers.
    """

    gamma: Gamma = 1.0
    episodes: Episodes = 20_000

    unit, sample_size = "customer", (40, 8000, 1)
    schema = schema_of(
        "nothing email voucher",
        columns_of(
            "days_since_order", "spend_last_year", "opens_percent", "age", "returns", "loyalty_points",
            region=_REGIONS, device=("desktop", "phone", "tablet"), store=tuple(f"S{i:03}" for i in range(1, 241)),
        ),
        decisions=1,
    )  # fmt: skip

    def start(self, count: int, rng: Generator) -> Floats:
        spend = rng.lognormal(5, 0.8, count).round(2)
        numbers = [
            rng.gamma(2, 50, count).round(),
            spend,
            _with_gaps((100 * rng.beta(1.5, 2.5, count)).round(), 0.2, rng),
            _with_gaps(rng.integers(18, 85, count), 0.1, rng),
            rng.poisson(0.7, count),
            (spend * rng.uniform(0.5, 2, count)).round(),
        ]
        return np.column_stack([*numbers, *(rng.integers(size, size=count) for size in (4, 3, 240))])

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        rows = np.arange(len(worlds))
        probabilities, margins, costs = self._prospects(worlds)
        chance, margin, cost = probabilities[rows, actions], margins[rows, actions], costs[actions]
        profit = (rng.random(len(rows)) < chance) * margin * rng.lognormal(-0.045, 0.3, len(rows))
        return Outcome(worlds, (profit - cost).round(2), expected_rewards=chance * margin - cost)

    def expert(self, states: Floats) -> Ints:
        return np.select([states[:, 0] > 150, states[:, 2] > 25], [2, 1], 0)

    def best(self, states: Floats) -> Ints:
        probabilities, margins, costs = self._prospects(states)
        return (probabilities * margins - costs).argmax(axis=1)

    def behaviour(self, states: Floats) -> Floats:
        return sloppy(np.where(states[:, 1] > 200, 2, 1), 3, 0.6)

    def _prospects(self, states: Floats) -> tuple[Floats, Floats, Floats]:
        """The chance (N, A) of an order, its mean margin (N, A), and each action's cost (A,)."""
        days, spend, opens = states.T[:3]
        by_email = np.nan_to_num((opens - 30) / 35)
        by_voucher = 0.2 + 1.8 * expit((days - 110) / 15)
        logits = (-0.3 - days.clip(max=200) / 110)[:, None] + np.column_stack([0 * days, by_email, by_voucher])
        margins = (20 + 8 * np.log(spend / 50).clip(0))[:, None] - [0, 0, 10]
        return expit(logits), margins, np.array([0, 0.3, 0.5])


@dataclass(frozen=True)
class Retention(FixedProcess):
    """A subscription firm decides each month for a year whether to wait, send tips, call or give a discount.

    The reward is the fee less the action's cost. Idle customers, and those with open tickets, cancel. Tips revive
    the idle, a call closes tickets, and a discount keeps a customer for the month. Some are more loyal than others,
    which no column shows. The staff mostly wait, and call too late.
    """

    gamma: Gamma = 1.0
    episodes: Episodes = 4000

    unit, days, sample_size = "customer", 30, (8, 2500, 12)
    schema = schema_of(
        "wait tips call discount",
        columns_of(
            "hours_used", "open_tickets", "survey_score", "seats", "years_trading",
            plan=("basic", "plus", "pro"), region=_REGIONS, channel=("advert", "partner", "search"),
        ),
        decisions=12,
    )  # fmt: skip

    def start(self, count: int, rng: Generator) -> Floats:
        numbers = [rng.normal(size=count), rng.poisson(0.4, count), self._survey(count, rng)]
        numbers += [1 + rng.poisson(4, count), _with_gaps(rng.integers(1, 40, count), 0.15, rng)]
        loyalty = rng.normal(0, 0.6, count)
        return np.column_stack([*numbers, *(rng.integers(size, size=count) for size in (3, 4, 3)), loyalty])

    def observe(self, worlds: Floats) -> Floats:
        return np.column_stack([np.exp(2 + 0.7 * worlds[:, 0]).round(1), worlds[:, 1:-1]])

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        count, (interest, tickets), fee = len(worlds), worlds.T[:2], np.array([15, 25, 45])[worlds[:, 5].astype(int)]
        tickets = tickets * (actions != 2) * (rng.random(count) > 0.1)
        leaves = expit(-3.2 - 0.9 * interest + 0.9 * tickets - 1.2 * (actions == 3) - worlds[:, -1])
        arrivals = worlds.copy()
        lift = np.where(interest < 0.3, 0.35, -0.25) * (actions == 1)
        arrivals[:, 0] = 0.85 * interest - 0.08 + lift + rng.normal(0, 0.4, count)
        arrivals[:, 1], arrivals[:, 2] = tickets + (rng.random(count) < 0.15), self._survey(count, rng)
        rewards = fee * np.where(actions == 3, 0.6, 1) - np.array([0, 1, 12, 0])[actions]
        return Outcome(arrivals, rewards, rng.random(count) < leaves)

    def expert(self, states: Floats) -> Ints:
        is_early = states[:, -1] < 10
        return np.select([is_early & (states[:, 1] > 0), is_early & (states[:, 0] < 8)], [2, 1], 0)

    def behaviour(self, states: Floats) -> Floats:
        return sloppy(np.where(states[:, 1] > 1, 2, 0), 4, 0.5)

    def _survey(self, count: int, rng: Generator) -> Floats:
        return _with_gaps(rng.integers(11, size=count), 0.7, rng)


@dataclass(frozen=True)
class Maintenance(FixedProcess):
    """A plant decides each week whether to run, service or replace each pump, with no end.

    The reward is the week's output less the work, and a rare failure costs fifteen weeks of it. Wear shows as
    vibration, whose sensor is sometimes down. A service halves the wear. The crew goes by the calendar.
    """

    gamma: Gamma = 0.95
    episodes: Episodes = 1000

    unit, sample_size, n_steps = "pump", (4, 300, 52), 120
    schema = schema_of(
        "run service replace",
        columns_of(
            "vibration", "weeks_since_work", "load_percent", "humidity", "outside_celsius", "voltage",
            make=("Aster", "Borealis"), site=_REGIONS,
        ),
    )  # fmt: skip

    def start(self, count: int, rng: Generator) -> Floats:
        wear, weeks = rng.uniform(0, 0.6, count), rng.integers(8, size=count)
        fixed = rng.integers(2, size=count), rng.integers(4, size=count)
        return self._worlds(wear, weeks, rng.uniform(30, 100, count), np.column_stack(fixed), rng)

    def observe(self, worlds: Floats) -> Floats:
        return worlds[:, :-1]

    def step(self, worlds: Floats, actions: Ints, step: int, rng: Generator) -> Outcome:
        count, weeks, load, make = len(worlds), worlds[:, 1], worlds[:, 2], worlds[:, 6]
        wear = worlds[:, -1] * np.array([1, 0.5, 0])[actions]
        risk, work = 0.4 * expit(9 * wear - 8.5), np.array([0, 120, 330])[actions]
        fails = rng.random(count) < risk
        wear = (wear + rng.gamma(2, 0.0005, count) * load * (1 - 0.4 * make)) * ~fails
        weeks, load = (weeks + 1) * ((actions == 0) & ~fails), (load + rng.normal(0, 6, count)).clip(30, 100)
        arrivals = self._worlds(wear, weeks, load, worlds[:, 6:8], rng)
        return Outcome(arrivals, 100.0 - work - 1500 * fails, expected_rewards=100 - work - 1500 * risk)

    def expert(self, states: Floats) -> Ints:
        return np.where(np.isnan(states[:, 0]), states[:, 1] > 7, states[:, 0] > 5.6).astype(int)

    def behaviour(self, states: Floats) -> Floats:
        return sloppy(np.where(states[:, 1] > 11, 2, 0), 3, 0.15)

    def _worlds(self, wear: Floats, weeks: Floats | Ints, load: Floats, fixed: Floats | Ints, rng: Generator) -> Floats:
        vibration = _with_gaps((2 + 6 * wear + rng.normal(0, 0.3, len(wear))).round(2), 0.05, rng)
        weather = rng.normal([60, 12, 400], [15, 8, 4], (len(wear), 3)).round(1)
        return np.column_stack([vibration, weeks, load.round(), weather, fixed, wear])
