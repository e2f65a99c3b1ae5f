"""Gymnasium's toy text tasks as finite MDPs, read from their own tables."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from rled.arrays import Floats, Ints
from rled.data.schema import Schema
from rled.envs.base import Environment
from rled.envs.simulated.gym import gymnasium_version, make_env
from rled.mdp.model import Dynamics, FiniteMDP, RewardFeatures
from rled.settings import Discount

# An observation is a number whose digits are these columns, each in its own base.
DIGITS = {
    "Taxi-v4": {"row": 5, "column": 5, "passenger": 5, "destination": 4},
    "CliffWalking-v1": {"row": 4, "column": 12},
    "FrozenLake-v1": {"row": 4, "column": 4},
    "FrozenLake8x8-v1": {"row": 8, "column": 8},
}
# What Gymnasium's action numbers mean.
ACTION_NAMES = {
    "Taxi-v4": ("south", "north", "east", "west", "pick up", "drop off"),
    "CliffWalking-v1": ("up", "right", "down", "left"),
    "FrozenLake-v1": ("left", "down", "right", "up"),
    "FrozenLake8x8-v1": ("left", "down", "right", "up"),
}


def decode(env_id: str, observations: Ints) -> Floats:
    """Raw observations (N,) as state rows (N, D), whose columns are named by `DIGITS[env_id]`."""
    return np.column_stack(np.unravel_index(observations, tuple(DIGITS[env_id].values()))).astype(float)


@dataclass(frozen=True)
class ToyText(Environment):
    """Actions keep Gymnasium's numbers. Its time limit is no part of the MDP."""

    id: Literal["Taxi-v4", "CliffWalking-v1", "FrozenLake-v1", "FrozenLake8x8-v1"]
    gamma: Discount = 0.99

    def build(self, rng: np.random.Generator) -> FiniteMDP:
        env = make_env(self.id).unwrapped
        n_states, n_actions = int(env.observation_space.n), int(env.action_space.n)
        outcomes = [
            (state * n_actions + action, *outcome)
            for state, action in np.ndindex(n_states, n_actions)
            for outcome in env.P[state][action]
            if outcome[0] > 0
        ]
        pairs, probabilities, successors, rewards, ends = map(np.array, zip(*outcomes, strict=True))
        # A next state can be listed twice.
        cells, entries = np.unique(pairs * n_states + successors, return_inverse=True)
        merged = np.bincount(entries, probabilities)
        transitions = sparse.csr_array((merged, np.divmod(cells, n_states)), (n_states * n_actions, n_states))
        dynamics = Dynamics(
            Schema.numeric(list(DIGITS[self.id]), range(n_actions)),
            decode(self.id, np.arange(n_states)),
            transitions,
            env.initial_state_distrib,
            terminal=np.isin(np.arange(n_states), successors[ends]),
        )
        return FiniteMDP(
            dynamics,
            np.bincount(pairs, probabilities * rewards).astype(float).reshape(n_states, n_actions),
            self.gamma,
            outcome_rewards=np.bincount(entries, probabilities * rewards) / merged,
            reward_features=RewardFeatures.indicators(dynamics.states),
        )

    def fingerprint(self) -> str:
        return gymnasium_version()
