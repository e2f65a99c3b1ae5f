"""Trials whose columns nobody vouches for: clean ones, and ones with a column that was filled in afterwards.

The later columns range from too weak for any test to plain. A policy's rule reads none of them.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from scripts.calibration.story import FIRST_DAY, Rollout, Story, above, effect_size, simulated

_OPEN = {"other_columns": None}
_ACTIONS = ["usual", "new"]
_RULES = {"new": "new", "usual": "usual", "the young": above("age", 45, "usual", "new")}


def _size(rng: Generator) -> int:
    return int(np.exp(rng.uniform(np.log(300), np.log(8000))))


def _export(run: Rollout) -> dict[str, np.ndarray]:
    """What any export carries along."""
    return {
        "case_id": np.arange(run.n),
        "site_id": run.rng.integers(30, size=run.n),
        "enrolled_on": FIRST_DAY + run.rng.integers(120, size=run.n),
        "score": run.rng.beta(4, 4, run.n),
        "channel": run.rng.choice(["web", "post", "shop"], run.n),
    }


def second_scale(rng: Generator) -> Story:
    """The outcome is measured on two scales, and the log holds both."""
    effect, noise = effect_size(rng, 0.05, 0.3), rng.uniform(0.1, 1)

    def play(run: Rollout) -> None:
        age = run.rng.uniform(20, 70, run.n)
        expected = age / 50 + effect * run.decide(0.5, age=age)
        health = expected + run.noise()
        run.pay(expected, health + run.noise(0.3), other_scale=np.exp(health + run.noise(noise)), **_export(run))

    return simulated(play, _size(rng), _ACTIONS, _RULES, rng, **_OPEN)


def attendance(rng: Generator) -> Story:
    """The action works through visits, which are counted afterwards, and has a cost of its own."""
    extra, cost = rng.uniform(0.05, 0.8), rng.uniform(0, 0.5)

    def play(run: Rollout) -> None:
        age = run.rng.uniform(20, 70, run.n)
        action = run.decide(0.4, age=age)
        visits = run.rng.poisson(3 + extra * action)
        run.pay(3 + (extra - cost) * action, visits - cost * action + run.noise(), visits=visits, **_export(run))

    return simulated(play, _size(rng), _ACTIONS, _RULES, rng, **_OPEN)


def uptake(rng: Generator) -> Story:
    """Some of those who are invited join, and the keen do so more often."""
    threshold, benefit = rng.uniform(0, 2.5), effect_size(rng, 0.5, 2)

    def play(run: Rollout) -> None:
        age, keenness = run.rng.uniform(20, 70, run.n), run.noise()
        joined = run.decide(0.5, age=age) * (keenness > threshold)
        run.pay(benefit * joined, benefit * joined + keenness + run.noise(), joined=joined, **_export(run))

    return simulated(play, _size(rng), _ACTIONS, _RULES, rng, **_OPEN)


def last_contact(rng: Generator) -> Story:
    """A purchase moves a date. Probabilities are logged."""
    lift = effect_size(rng, 0.02, 0.12)

    def play(run: Rollout) -> None:
        age, columns = run.rng.uniform(20, 70, run.n), _export(run)
        chance = 0.3 + lift * run.decide(expit((age - 45) / 20), age=age)
        bought = run.happens(chance)
        columns["changed_on"] = columns["enrolled_on"] + bought * run.rng.integers(1, 20, run.n)
        run.pay(chance, 1.0 * bought, action_probability=run.action_probability, **columns)

    return simulated(play, _size(rng), _ACTIONS, _RULES, rng, **_OPEN)


def closing_balance(rng: Generator) -> Story:
    """Over four decisions, each row holds the balance at the end of its period."""
    effect = effect_size(rng, 0.05, 0.3)

    def play(run: Rollout) -> None:
        age, balance = run.rng.uniform(20, 70, run.n), run.noise()
        for _ in range(4):
            change = effect * run.decide(0.5, age=age)
            earned = change + run.noise()
            balance = 0.8 * balance + earned
            run.pay(change, earned + run.noise(0.3), balance=balance)

    return simulated(play, _size(rng) // 3, _ACTIONS, _RULES, rng, horizon=4, gamma=1, **_OPEN)


def clean_trial(rng: Generator) -> Story:
    """A baseline foretells the outcome, and sites differ."""
    effect, share = effect_size(rng, 0.1, 0.4), rng.choice([0.5, 0.2, 0.05])

    def play(run: Rollout) -> None:
        age, baseline, columns = run.rng.uniform(20, 70, run.n), run.noise(), _export(run)
        expected = effect * run.decide(share, age=age)
        reward = expected + baseline + run.rng.normal(0, 0.3, 30)[columns["site_id"]] + run.noise()
        run.pay(expected, reward, baseline=baseline, **columns)

    return simulated(play, _size(rng), _ACTIONS, _RULES, rng, **_OPEN)


def logged_targeting(rng: Generator) -> Story:
    """Actions follow a column closely, with their probabilities logged."""
    effect, slope = effect_size(rng, 0.1, 0.5), rng.uniform(0.5, 2)

    def play(run: Rollout) -> None:
        age, risk = run.rng.uniform(20, 70, run.n), run.noise()
        expected = risk + effect * run.decide(expit(slope * risk).clip(0.05, 0.95), age=age)
        run.pay(expected, expected + run.noise(), risk=risk, action_probability=run.action_probability, **_export(run))

    return simulated(play, _size(rng), _ACTIONS, _RULES, rng, **_OPEN)


def clean_course(rng: Generator) -> Story:
    """Four random decisions, each of which moves a state that the next row shows."""
    effect = effect_size(rng, 0.1, 0.4)

    def play(run: Rollout) -> None:
        age, level = run.rng.uniform(20, 70, run.n), run.noise()
        for _ in range(4):
            action = run.decide(0.5, age=age, level=level)
            run.pay(level, level + run.noise())
            level = 0.7 * level + effect * action + run.noise(0.5)

    return simulated(play, _size(rng) // 3, _ACTIONS, _RULES, rng, horizon=4, gamma=1, **_OPEN)
