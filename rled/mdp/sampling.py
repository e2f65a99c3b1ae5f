"""Trajectories from a finite MDP."""

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.records import Transitions
from rled.mdp.model import FiniteMDP


def draw(probabilities: Floats, uniforms: Floats) -> Ints:
    """One outcome for each row of `probabilities` (N, K), by inverting its distribution at `uniforms` (N,)."""
    cumulative = probabilities.cumsum(axis=1)
    return (cumulative <= uniforms[:, None] * cumulative[:, -1:]).sum(axis=1)


def sample_trajectories(
    mdp: FiniteMDP, policy: Floats, n_trajectories: int, horizon: int, rng: np.random.Generator
) -> Transitions:
    """Follow π from the start distribution, for `horizon` steps or until a terminal state.

    Each step has its own child stream, in which each trajectory has its own place. More or longer trajectories
    therefore extend those of a smaller request.
    """
    dynamics, matrix = mdp.dynamics, mdp.dynamics.transitions
    cumulative = np.append(0, matrix.data.cumsum())
    episodes = np.arange(n_trajectories)
    starts = dynamics.start.cumsum()
    states = np.searchsorted(starts, rng.random(n_trajectories) * starts[-1], side="right")
    visits = []
    for step in range(horizon):
        uniforms = rng.spawn(1)[0].random((n_trajectories, 2))[episodes]
        actions = draw(policy[states], uniforms[:, 0])
        pairs = states * dynamics.n_actions + actions
        first, end = matrix.indptr[pairs], matrix.indptr[pairs + 1]
        levels = cumulative[first] + uniforms[:, 1] * (cumulative[end] - cumulative[first])
        entries = np.minimum(np.searchsorted(cumulative, levels, side="right"), end) - 1
        visits.append(np.stack([episodes, np.full(len(episodes), step), states, actions, entries]))
        goes_on = ~dynamics.terminal[matrix.indices[entries]]
        episodes, states = episodes[goes_on], matrix.indices[entries[goes_on]]
        if not len(episodes):
            break

    columns = np.hstack(visits)
    episodes, steps, states, actions, entries = columns[:, np.argsort(columns[0], kind="stable")]
    return Transitions(
        states=dynamics.states[states],
        actions=actions,
        rewards=mdp.rewards[states, actions] if mdp.outcome_rewards is None else mdp.outcome_rewards[entries],
        next_states=dynamics.states[matrix.indices[entries]],
        terminated=dynamics.terminal[matrix.indices[entries]],
        episodes=episodes,
        steps=steps,
        action_probabilities=policy[states, actions],
    )
