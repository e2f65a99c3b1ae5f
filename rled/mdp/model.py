"""Dynamics, which hold no reward, and the finite MDP, which adds one."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from rled.arrays import Bools, Floats
from rled.data.schema import Schema
from rled.errors import RledError

SUM_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The distinct `states` (S, D), the `transitions` P, and the `start` distribution (S,).

    Entering a `terminal` (S,) state ends the episode, so such a state is worth nothing, whatever its rows say.
    """

    schema: Schema
    states: Floats
    transitions: sparse.csr_array
    start: Floats
    terminal: Bools = field(default_factory=lambda: np.zeros(0, dtype=bool))

    def __post_init__(self) -> None:
        object.__setattr__(self, "states", np.asarray(self.states, dtype=float))
        object.__setattr__(self, "transitions", sparse.csr_array(self.transitions, dtype=float))
        if not len(self.terminal):
            object.__setattr__(self, "terminal", np.zeros(self.n_states, dtype=bool))
        check_shape("states", self.states, (self.n_states, len(self.schema.columns)))
        check_shape("transitions", self.transitions, (self.n_states * self.n_actions, self.n_states))
        check_shape("start", self.start, (self.n_states,))
        check_shape("terminal", self.terminal, (self.n_states,))
        if not ((self.start >= 0).all() and abs(self.start.sum() - 1) <= SUM_TOLERANCE):
            raise RledError("start must hold probabilities that sum to 1")
        if not (self.transitions.data >= 0).all():
            raise RledError("transitions holds a negative or missing probability")
        sums = self.transitions.sum(axis=1).reshape(self.n_states, self.n_actions)
        faults = np.argwhere((np.abs(sums - 1) > SUM_TOLERANCE) & ~self.terminal[:, None])
        if len(faults):
            state, action = faults[0]
            raise RledError(f"transitions from state {state}, action {action} sum to {sums[state, action]:g}, not 1")

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return self.schema.n_actions

    @cached_property
    def continuation(self) -> sparse.csr_array:
        """P without the rows and columns of terminal states: the chances of going on."""
        if not self.terminal.any():
            return self.transitions
        alive = (~self.terminal).astype(float)
        return sparse.csr_array(
            sparse.diags_array(alive.repeat(self.n_actions)) @ self.transitions @ sparse.diags_array(alive)
        )


@dataclass(frozen=True, eq=False)
class RewardFeatures:
    """k named qualities `values` (S, k), dense or sparse, of distinct `states` (S, D). More is better."""

    names: tuple[str, ...]
    states: Floats
    values: Floats | sparse.csr_array

    @classmethod
    def indicators(cls, states: Floats) -> "RewardFeatures":
        """A feature for each state, which says nothing about what is good."""
        return cls(tuple(f"state_{i}" for i in range(len(states))), states, sparse.eye_array(len(states), format="csr"))


@dataclass(frozen=True, eq=False)
class FiniteMDP:
    """Dynamics with expected `rewards` (S, A) and a discount.

    Where the reward depends on the next state, `outcome_rewards` gives it for each entry of `transitions.data`,
    and logs record that one. `behaviour` (S, A) is the environment's own logging policy, and `teacher` (S, A)
    gives the demonstrations in place of the optimal policy.
    """

    dynamics: Dynamics
    rewards: Floats
    gamma: float
    outcome_rewards: Floats | None = None
    reward_features: RewardFeatures | None = None
    behaviour: Floats | None = None
    teacher: Floats | None = None

    def __post_init__(self) -> None:
        check_shape("rewards", self.rewards, (self.dynamics.n_states, self.dynamics.n_actions))
        if not np.isfinite(self.rewards).all():
            raise RledError("rewards holds a missing or infinite value")
        object.__setattr__(self, "rewards", np.where(self.dynamics.terminal[:, None], 0.0, self.rewards))


def check_shape(name: str, array: Floats | Bools | sparse.csr_array, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise RledError(f"{name} must have the shape {shape}, not {array.shape}")
