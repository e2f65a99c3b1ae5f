"""Planning in the learned simulator: fitted value iteration on smooth features."""

from dataclasses import replace

import numpy as np

from rled.algos.planners.smooth.simulator import LearnedModel
from rled.arrays import Floats, among_allowed
from rled.data.sampling import sample_rows
from rled.features.hinges import Hinges
from rled.policies.scorers import LinearScores

_N_HINGES = 192
_MAX_CELLS = 9000  # anchors × actions
_MIN_ANCHORS = 500
_N_DRAWS = 2
_RIDGE = 1e-4


class FittedValueIteration:
    """Keeps values at N anchors, a sample of `states`, and carries them elsewhere by ridge regression.

    Every action is tried from the same anchors with the same noise. So the gaps between actions, which are all that
    a policy needs, are far less noisy than the values.
    """

    def __init__(self, simulator: LearnedModel, states: Floats, rng: np.random.Generator) -> None:
        self._simulator, schema = simulator, simulator.schema
        self._anchors = states[sample_rows(len(states), max(_MAX_CELLS // schema.n_actions, _MIN_ANCHORS), rng)]
        self._hinges = Hinges.of(schema, self._anchors, min(_N_HINGES, len(self._anchors) // 4), rng)
        self._centre = self._hinges(self._anchors).mean(axis=0)
        features = self._features(self._anchors)
        penalty = _RIDGE * len(features) * np.eye(features.shape[1])
        self._projection = np.linalg.solve(features.T @ features + penalty, features.T)

    def plan(self, member: int, rng: np.random.Generator) -> LinearScores:
        """The advantages under one member's cautious rewards, in units of their typical range."""
        q = self._iterate(*self._look_ahead(member, rng)).T
        advantages = q - q.mean(axis=1, keepdims=True)
        weights, means = self._projection @ advantages, advantages.mean(axis=0)
        unit = float(np.median(np.ptp(self._features(self._anchors) @ weights + means, axis=1))) or 1.0
        return LinearScores(self._hinges, weights / unit, (means - self._centre @ weights) / unit)

    def _features(self, states: Floats) -> Floats:
        return self._hinges(states) - self._centre

    def _look_ahead(self, member: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Rewards (A, N), discounts (A, N) and the next states' mean features (A, N, K)."""
        simulator, count = self._simulator, len(self._anchors)
        rewards, discounts = np.empty((2, simulator.schema.n_actions, count))
        successors = np.zeros((*rewards.shape, len(self._centre)), dtype=np.float32)
        lucks = (rng.random(count) + np.arange(_N_DRAWS)[:, None]) / _N_DRAWS
        for action in range(len(rewards)):
            for luck in lucks:
                step = simulator.step(member, self._anchors, np.full(count, action), luck)
                successors[action] += self._features(step.next_states) / _N_DRAWS
            rewards[action], discounts[action] = step.cautious, step.discounts
        return rewards, discounts, successors

    def _iterate(self, rewards: Floats, discounts: Floats, successors: Floats) -> Floats:
        """Q (A, N). The products run in single precision, on values that are scaled to suit it."""
        allowed, projection = self._simulator.allowed(self._anchors).T, self._projection.astype(np.float32)
        values = np.zeros(len(self._anchors))
        for _ in range(self._simulator.horizon):
            level, spread = values.mean(), np.ptp(values) or 1.0
            following = successors @ (projection @ ((values - level) / spread).astype(np.float32))
            # A regression can overshoot its targets, and iterating would then blow the excess up.
            q = rewards + discounts * (level + spread * following.astype(float)).clip(values.min(), values.max())
            values = among_allowed(q, allowed).max(axis=0)
        return q


def mean_plan(plans: list[LinearScores]) -> LinearScores:
    """The mean of one planner's plans."""
    weights, offsets = np.mean([plan.weights for plan in plans], 0), np.mean([plan.offsets for plan in plans], 0)
    return replace(plans[0], weights=weights, offsets=offsets)
