"""Rolling many policies out side by side in the learned simulator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rled.algos.base import Problem
from rled.algos.guided.simulator import N_MEMBERS, Simulator
from rled.arrays import Floats
from rled.policies.scorers import Scorer
from rled.policies.votes import VoteScores

Team = Callable[[Floats], Floats]
"""P policies at once: from states (P, n, D), a batch for each, to scores (P, n, A)."""


@dataclass(frozen=True, eq=False)
class Returns:
    """Mean discounted returns (P, N_MEMBERS), with the worst and the best made of doubtful steps, and their share."""

    cautious: Floats
    nominal: Floats
    hopeful: Floats
    doubted: Floats


@dataclass(frozen=True, eq=False)
class Trials:
    """Episodes of `horizon` steps from a sample of `starts`."""

    problem: Problem
    simulator: Simulator
    starts: Floats
    horizon: int

    def of_scorers(self, scorers: Sequence[Scorer], n_episodes: int, rng: np.random.Generator) -> Returns:
        def team(states: Floats) -> Floats:
            return np.stack([scorer(batch) for scorer, batch in zip(scorers, states, strict=True)])

        return self._run(team, len(scorers), n_episodes, rng)

    def of_rules(self, rules: VoteScores, n_episodes: int, rng: np.random.Generator) -> Returns:
        """Each rule of the committee by itself."""

        def team(states: Floats) -> Floats:
            inputs = rules.features(states.reshape(-1, states.shape[2])).reshape(*states.shape[:2], -1)
            return inputs @ rules.weights + rules.offsets[:, None]

        return self._run(team, len(rules.weights), n_episodes, rng)

    def _run(self, team: Team, size: int, n_episodes: int, rng: np.random.Generator) -> Returns:
        """All policies meet the same starts and the same luck, so that their differences are precise."""
        simulator, n_columns = self.simulator, self.starts.shape[1]
        shape = (N_MEMBERS, size, n_episodes // N_MEMBERS)

        def shared(draws: np.ndarray) -> np.ndarray:
            return draws.reshape(N_MEMBERS, 1, -1).repeat(size, axis=1).ravel()

        states = self.starts[shared(rng.integers(len(self.starts), size=n_episodes))]
        weights, totals = np.ones(len(states)), np.zeros((5, len(states)))
        for _ in self.problem.progress(range(self.horizon), "trying policies"):
            scores = team(states.reshape(*shape, n_columns).swapaxes(0, 1).reshape(size, n_episodes, n_columns))
            scores = scores.reshape(size, N_MEMBERS, shape[2], -1).swapaxes(0, 1).reshape(len(states), -1)
            actions = np.where(simulator.allowed(states), scores, -np.inf).argmax(axis=1)
            step = simulator.step(states, actions, shared(rng.random(n_episodes)))
            totals[:4] += weights * [simulator.cautious(step), step.rewards, simulator.hopeful(step), step.doubts]
            totals[4] += weights
            states, weights = step.next_states, weights * self.problem.gamma * step.survivals
            if weights.mean() < 0.01:
                break
        cautious, nominal, hopeful, doubts, steps = totals.reshape(5, *shape).mean(axis=3).swapaxes(1, 2)
        return Returns(cautious, nominal, hopeful, doubts / steps)
