"""The paper's Residual2 with the settings that did best on our development tasks (scripts/tune_rivals.py)."""

from dataclasses import dataclass, replace

import numpy as np

from rled.algos.base import Fit, Problem
from rled.algos.residual.boosting import Residual2, TreeCount
from rled.settings import NonNegative, Positive


@dataclass(frozen=True)
class ResidualTuned(Residual2):
    """Rewards are rescaled to the standard deviation `reward_scale`, since they compete with a margin of 1.

    They are also centred, unless an episode terminates: only then would a shift change the best policy.
    """

    n_trees: TreeCount = 300
    step_decay: NonNegative = 0.5
    next_state_gradient: bool = False
    reward_scale: Positive = 1.0

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        if log := problem.transitions:
            rewards = log.rewards if log.terminated.any() else log.rewards - log.rewards.mean()
            unit = rewards.std() or np.abs(rewards).max() or 1.0
            problem = replace(problem, transitions=replace(log, rewards=rewards * self.reward_scale / unit))
        return super().fit(problem, rng)
