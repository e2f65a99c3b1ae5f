"""Dated logs whose rewards are all final. None should be asked about time."""

import numpy as np
import pandas as pd
from numpy.random import Generator

_KINDS = ("steady", "weekly", "seasonal", "drifting", "busy days", "growing")


def finished_log(number: int, rng: Generator) -> tuple[str, pd.DataFrame]:
    """Rewards that are rare, counted, skewed or smooth; for single decisions or, one time in four, in sequences."""
    kind, count, n_days = (
        _KINDS[number % len(_KINDS)],
        int(10 ** rng.uniform(2.5, 4.4)),
        int(rng.choice([30, 180, 700])),
    )
    length = 8 if rng.random() < 0.25 else 1
    cases, steps = np.divmod(np.arange(count), length)
    days = _in_sequence(cases, length, n_days, rng)
    levels = {
        "steady": 0 * days,
        "weekly": 0.3 * (days % 7 < 2),
        "seasonal": 0.12 * np.sin(2 * np.pi * (days / 365 + rng.random())),
        "drifting": rng.normal(0, 0.1) * days / n_days,
        "busy days": rng.normal(0, 0.25, days.max() + 1)[days],
        "growing": 0.6 * days / n_days,
    }[kind]
    scores, actions = rng.normal(size=count), rng.integers(3, size=count)
    means = np.exp(levels + 0.3 * scores + 0.1 * actions - 0.05 * steps)
    rewards = [rng.random(count) < 0.08 * means, rng.poisson(2 * means), means * rng.lognormal(0, 1, count)]
    rewards += [10 * means + rng.normal(size=count), rng.random(count) < 0.3 * means]
    log = pd.DataFrame({"date": pd.Timestamp("2029-01-01") + pd.to_timedelta(days, "D"), "score": scores})
    log = log.assign(action=np.array(["a", "b", "c"])[actions], reward=1.0 * rewards[rng.integers(len(rewards))])
    return kind, log.assign(episode=cases, terminated=steps == length - 1) if length > 1 else log


def _in_sequence(cases: np.ndarray, length: int, n_days: int, rng: Generator) -> np.ndarray:
    """Each case starts on any day, and waits from 5 to 9 days between decisions."""
    days = rng.integers(5, 10, len(cases)).cumsum()
    return days - days[cases * length] + rng.integers(n_days, size=len(cases))[cases]
