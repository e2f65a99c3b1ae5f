"""A made-up task whose true values are known, and the simulation that gives both its logs and those values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import rled

# A true value comes from this many logs' worth of episodes, so its error is at most a tenth of an estimate's.
LOGS_IN_TRUTH = 100
FIRST_DAY = np.datetime64("2023-01-02")  # a Monday

Rule = str | Callable[[pd.DataFrame], np.ndarray]  # a constant action, or a function from states to actions


@dataclass(frozen=True)
class Story:
    draw: Callable[[Generator], pd.DataFrame]
    policies: dict[str, tuple[Any, float]]  # name -> (policy for rled.evaluate, its true value)
    behaviour: float  # the true value of the logged behaviour
    keywords: dict[str, Any]  # for rled.evaluate
    value_of: Callable[[Rule], float] | None = None


class Rollout:
    """`n` episodes side by side, under a rule or else the logger. A story calls `decide` and `pay` at each step.

    The random numbers do not depend on the rule, so two rules that earn the same get exactly the same value.
    """

    def __init__(self, rng: Generator, n: int, actions: Sequence[str], rule: Rule | None = None) -> None:
        self.rng = rng
        self.n = n
        self.actions = np.array(actions)
        self.rule = rule
        self.is_live = np.ones(n, bool)
        self.action = np.zeros(n, int)
        self.action_probability = np.ones(n)  # the logger's, of the latest action
        self.expected_rewards: list[float] = []  # at each step, the mean over all episodes
        self._states: dict[str, np.ndarray] = {}
        self._steps: list[dict[str, np.ndarray]] = []
        self._was_live: list[np.ndarray] = []

    def decide(self, propensity: np.ndarray | float, **states: np.ndarray) -> np.ndarray:
        """Each episode's action, as an index. `propensity` is (n, actions), or that of the second of two actions."""
        uniform = self.rng.random(self.n)
        self._states = states
        if self.rule is not None:
            labels = (
                self.rule
                if isinstance(self.rule, str)
                else self.rule(pd.DataFrame(states).assign(step=len(self._steps)))
            )
            self.action = np.zeros(self.n, int)
            for index, label in enumerate(self.actions[1:], start=1):
                self.action += index * (labels == label)
        elif np.ndim(propensity) == 2:
            self.action = draw_indices(propensity, uniform)
            self.action_probability = np.take_along_axis(propensity, self.action[:, None], axis=1).ravel()
        else:
            self.action = (uniform < propensity).astype(int)
            self.action_probability = np.where(self.action, propensity, 1 - propensity)
        return self.action

    def pay(self, expected: np.ndarray, logged: np.ndarray, **columns: np.ndarray) -> None:
        """End the step. `logged` is the reward with its noise and gaps; `columns` go to the log, but not to a rule."""
        self.expected_rewards.append(float(np.mean(expected * self.is_live)))
        self._steps.append(self._states | columns | {"action": self.action, "reward": logged})
        self._was_live.append(self.is_live)
        if "terminated" in columns:
            self.is_live = self.is_live & ~columns["terminated"]

    def noise(self, scale: float = 1.0) -> np.ndarray:
        return self.rng.normal(0, scale, self.n)

    def happens(self, probability: np.ndarray | float) -> np.ndarray:
        return self.rng.random(self.n) < probability

    def log(self) -> pd.DataFrame:
        frames = [
            pd.DataFrame({"episode": np.arange(self.n), "step": step} | columns)[self._was_live[step]]
            for step, columns in enumerate(self._steps)
        ]
        log = pd.concat(frames).sort_values(["episode", "step"], ignore_index=True)
        log["action"] = self.actions[log.action]
        return log if len(frames) > 1 else log.drop(columns=["episode", "step"])


def simulated(
    play: Callable[[Rollout], None],
    n_episodes: int,
    actions: Sequence[str],
    rules: dict[str, Rule],
    rng: Generator,
    **keywords: Any,
) -> Story:
    """The story that `play` tells, with true values by simulation."""
    seed = rng.integers(2**32)

    def draw(rng: Generator) -> pd.DataFrame:
        rollout = Rollout(rng, n_episodes, actions)
        play(rollout)
        return rollout.log()

    def value(rule: Rule | None) -> float:
        rollout = Rollout(np.random.default_rng(seed), LOGS_IN_TRUTH * n_episodes, actions, rule)
        play(rollout)
        discounts = keywords.get("gamma", 1) ** np.arange(len(rollout.expected_rewards))
        return float(discounts @ rollout.expected_rewards)

    policies = {
        name: (rled.always(rule) if isinstance(rule, str) else rule, value(rule)) for name, rule in rules.items()
    }
    return Story(draw, policies, value(None), keywords, value)


def above(column: str, threshold: float, action: str, otherwise: str) -> Rule:
    return lambda states: np.where(states[column] > threshold, action, otherwise)


def effect_size(rng: Generator, low: float, high: float) -> float:
    """Between `low` and `high`, but 0 in a third of the tasks, where every "better" is then false."""
    size = rng.uniform(low, high)
    return 0.0 if rng.random() < 1 / 3 else size


def draw_indices(probabilities: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """An index for each row of `probabilities`, by inverting its distribution function."""
    return (probabilities.cumsum(axis=1)[:, :-1] <= uniform[:, None]).sum(axis=1)
