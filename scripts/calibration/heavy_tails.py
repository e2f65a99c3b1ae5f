"""Stories of one decision in which a few rows hold much of the rewards' spread."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from scripts.calibration.story import Rollout, Story, above, effect_size, simulated


def savers(rng: Generator) -> Story:
    """The rich are offered a pension more often. Wealth is in proportion to income, times a skewed factor."""
    skew = rng.uniform(0.8, 1.3)
    effect = effect_size(rng, 3, 10)

    def play(run: Rollout) -> None:
        income, age = run.rng.lognormal(3.4, 0.6, run.n), run.rng.integers(25, 65, run.n)
        offered = run.decide(expit(1.1 * (np.log(income) - 3.4) - 0.5), income=income, age=age)
        usual = 0.3 * income * age / 40
        luck = run.rng.lognormal(-(skew**2) / 2, skew, run.n)
        run.pay(usual + effect * offered, usual * luck + effect * offered + run.noise(5))

    rules = {"pension": "pension", "none": "none", "low incomes": above("income", 30, "none", "pension")}
    return simulated(play, rng.integers(3000, 8000), ["none", "pension"], rules, rng)


def key_accounts(rng: Generator) -> Story:
    """Firms' sizes follow a power law, and the large ones get more visits. A visit adds `effect` to orders."""
    power = rng.uniform(2.2, 3)
    effect = effect_size(rng, 0.3, 1)

    def play(run: Rollout) -> None:
        size = 1 + run.rng.pareto(power, run.n)
        visit = run.decide(expit(np.log(size) - 0.7), size=size, distance=run.noise())
        run.pay(2 * size + effect * visit, size * run.rng.exponential(2, run.n) + effect * visit)

    rules = {"visit": "visit", "call": "call", "the large": above("size", 1.5, "visit", "call")}
    return simulated(play, rng.integers(2000, 6000), ["call", "visit"], rules, rng)


def windfalls(rng: Generator) -> Story:
    """A few of the highest earners come into a fortune, whatever advice they get."""
    fortune = rng.uniform(300, 1500)
    effect = effect_size(rng, 4, 10)

    def play(run: Rollout) -> None:
        income = run.rng.lognormal(3.4, 0.55, run.n)
        advised = run.decide(expit(np.log(income) - 3.8), income=income)
        probability = 0.05 * (income > 110)
        usual = 0.4 * income + effect * advised
        run.pay(usual + fortune * probability, usual + fortune * run.happens(probability) + 0.8 * income * run.noise())

    rules = {"advice": "advice", "none": "none", "low incomes": above("income", 30, "none", "advice")}
    return simulated(play, rng.integers(4000, 9000), ["none", "advice"], rules, rng)
