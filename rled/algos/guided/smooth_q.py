"""Planning in the learned simulator: value iteration on smooth features."""

import numpy as np

from rled.algos.base import Problem
from rled.algos.guided.simulator import N_MEMBERS, Simulator
from rled.arrays import Floats
from rled.policies.hinges import Hinges
from rled.policies.scorers import LinearScores

_N_HINGES = 192
_MAX_CELLS = 12_000  # anchors × actions
_N_DRAWS = 8
_RIDGE = 1e-4


def plan(
    problem: Problem, simulator: Simulator, states: Floats, horizon: int, rng: np.random.Generator
) -> LinearScores:
    """Advantages, in units of their typical size, under the simulator's cautious rewards.

    Every action is tried from the same anchors, a sample of `states`, with the same noise. So the gaps between
    actions, which are all that a policy needs, are far less noisy than the values.
    """
    n_actions = problem.schema.n_actions
    anchors = states[rng.permutation(len(states))[: max(_MAX_CELLS // n_actions, 500)]]
    hinges = Hinges.of(problem.schema, anchors, min(_N_HINGES, len(anchors) // 4), rng)
    features = hinges(anchors)
    centre, size = features.mean(axis=0), features.shape[1]
    features = features - centre
    projection = np.linalg.solve(features.T @ features + _RIDGE * len(anchors) * np.eye(size), features.T)

    rewards, survivals = np.zeros((2, len(anchors), n_actions))
    successors = np.zeros((len(anchors), n_actions, size), dtype=np.float32)
    starts, luck = np.tile(anchors, (N_MEMBERS, 1)), rng.random(N_MEMBERS * len(anchors))
    for action in problem.progress(range(n_actions), "looking ahead"):
        step = simulator.step(starts, np.full(len(starts), action), luck)
        rewards[:, action] = simulator.cautious(step).reshape(N_MEMBERS, -1).mean(axis=0)
        for next_states, alive in zip(
            np.split(step.next_states, N_MEMBERS), np.split(step.survivals, N_MEMBERS), strict=True
        ):
            successors[:, action] += alive[:, None] * (hinges(next_states) - centre) / N_MEMBERS
            survivals[:, action] += alive / N_MEMBERS

    allowed, values = simulator.allowed(anchors), np.zeros(len(anchors))
    for _ in range(horizon):
        following = (successors.reshape(-1, size) @ (projection @ values).astype(np.float32)).reshape(
            -1, n_actions
        ) + survivals * values.mean()
        # A regression can overshoot its targets, and iterating would then blow the excess up.
        q = rewards + problem.gamma * following.clip(survivals * values.min(), survivals * values.max())
        values = np.where(allowed, q, -np.inf).max(axis=1)

    advantages = q - q.mean(axis=1, keepdims=True)
    weights, means = projection @ advantages, advantages.mean(axis=0)
    unit = float(np.median(np.ptp(features @ weights + means, axis=1))) or 1.0
    return LinearScores(hinges, weights / unit, (means - centre @ weights) / unit)
