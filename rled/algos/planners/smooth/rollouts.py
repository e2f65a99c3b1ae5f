"""Rolling many policies out side by side in the learned simulator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rled.algos.planners.smooth.simulator import LearnedModel
from rled.arrays import Floats, Ints, greedy

Team = Callable[[Ints, Floats], Floats]
"""Many policies at once: from the number (N,) of each row's policy and the states (N, D), to scores (N, A)."""

_NEGLIGIBLE = 0.01  # an episode is dropped once its discounted chance of still running is below this


class Returns(NamedTuple):
    """Discounted sums (policies, episodes): of the forecast rewards, the cautious ones, the doubts, and ones.

    `tails` is the weight of all that would follow the last step.
    """

    forecast: Floats
    cautious: Floats
    doubts: Floats
    steps: Floats
    tails: Floats


@dataclass(frozen=True, eq=False)
class Rollouts:
    """Episodes in one `member` of the simulator, from a sample of `starts`."""

    simulator: LearnedModel
    member: int
    starts: Floats

    def run(self, team: Team, size: int, n_episodes: int, rng: np.random.Generator) -> Returns:
        """All `size` policies meet the same starts and the same luck, so that their differences are precise."""
        simulator, running = self.simulator, np.arange(size * n_episodes)
        states = np.tile(self.starts[rng.integers(len(self.starts), size=n_episodes)], (size, 1))
        weights, totals = np.ones(len(running)), np.zeros((len(Returns._fields), len(running)))
        for luck in rng.random((simulator.horizon, n_episodes)):
            policies, episodes = np.divmod(running, n_episodes)
            actions = greedy(team(policies, states), simulator.allowed(states))
            step = simulator.step(self.member, states, actions, luck[episodes])
            totals[:-1, running] += weights * [step.rewards, step.cautious, step.doubts, np.ones(len(running))]
            weights = weights * step.discounts
            totals[-1, running] = weights
            kept = weights > _NEGLIGIBLE
            running, states, weights = running[kept], step.next_states[kept], weights[kept]
            if not len(running):
                break
        return Returns(*totals.reshape(-1, size, n_episodes))
