"""Demonstrations and transitions: validated once, then read-only."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.schema import Schema
from rled.errors import RledError

_TYPE_AND_AXES: dict[str, tuple[type, int]] = {
    "states": (np.float64, 2),
    "actions": (np.int64, 1),
    "episodes": (np.int64, 1),
    "steps": (np.int64, 1),
    "allowed": (np.bool_, 2),
    "weights": (np.float64, 1),
    "table_rows": (np.int64, 1),
    "rewards": (np.float64, 1),
    "next_states": (np.float64, 2),
    "terminated": (np.bool_, 1),
    "next_allowed": (np.bool_, 2),
    "action_probabilities": (np.float64, 1),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Decisions:
    """N actions and the states (N, D) in which they were taken.

    Where `episodes` is given, the rows of an episode are adjacent and in order, and two rows are consecutive
    when their `steps` differ by one. `allowed` (N, A) marks the actions on offer; None means all of them.
    `weights` says how many episodes each row's episode stands for; None means one. A state may hold NaN.
    `table_rows` are the rows' positions in the user's table, if they came from one.
    """

    states: Floats
    actions: Ints
    episodes: Ints | None = None
    steps: Ints | None = None
    allowed: Bools | None = None
    weights: Floats | None = None
    table_rows: Ints | None = None

    def __post_init__(self) -> None:
        for name, values in self._arrays().items():
            dtype, n_axes = _TYPE_AND_AXES[name]
            array: Any = np.asarray(values, dtype=dtype).view()
            if array.ndim != n_axes or len(array) != len(self.actions):
                raise RledError(f"{name} must have {n_axes} axes and {len(self.actions)} rows, not {array.shape}")
            if (np.isinf(array) if name.endswith("states") else ~np.isfinite(array)).any():
                raise RledError(f"{name} holds a missing or infinite value")
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        if (self.actions < 0).any():
            raise RledError("actions are positions in the schema's list, and cannot be negative")

    def __len__(self) -> int:
        return len(self.actions)

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(**{name: values[rows] for name, values in self._arrays().items()})

    def continues(self) -> Bools:
        """For each row, whether the row after it is the next step of the same episode."""
        follows = np.zeros(len(self), dtype=bool)
        if self.episodes is not None:
            follows[:-1] = np.diff(self.episodes) == 0
            if self.steps is not None:
                follows[:-1] &= np.diff(self.steps) == 1
        return follows

    def groups(self) -> Ints:
        """For each row, a number from 0 up that its whole episode shares. Without episodes, rows stand alone."""
        if self.episodes is None:
            return np.arange(len(self))
        return np.unique(self.episodes, return_inverse=True)[1]

    def starts(self) -> Ints:
        """The first row of each episode."""
        return np.flatnonzero(np.diff(self.groups(), prepend=-1))

    def as_demonstrations(self) -> "Demonstrations":
        return Demonstrations(**{field.name: getattr(self, field.name) for field in dataclasses.fields(Decisions)})

    def _arrays(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {name: array for name, array in values.items() if array is not None}


@dataclass(frozen=True, eq=False, kw_only=True)
class Demonstrations(Decisions):
    """The expert's decisions: the paper's D_E."""

    @classmethod
    def empty(cls, schema: Schema) -> Self:
        return cls(states=np.empty((0, len(schema.columns))), actions=np.empty(0, dtype=int))


@dataclass(frozen=True, eq=False, kw_only=True)
class Transitions(Decisions):
    """Logged decisions with their outcomes: the paper's D_RL.

    Nothing follows a `terminated` row, whatever its next state says. An episode that merely stops, or times
    out, is not terminated and still bootstraps from its next state.
    """

    rewards: Floats
    next_states: Floats
    terminated: Bools
    next_allowed: Bools | None = None
    action_probabilities: Floats | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.next_states.shape != self.states.shape:
            raise RledError(f"next_states has the shape {self.next_states.shape}, and states {self.states.shape}")

    @classmethod
    def empty(cls, schema: Schema) -> Self:
        states, nothing = np.empty((0, len(schema.columns))), np.empty(0, dtype=int)
        return cls(states=states, actions=nothing, rewards=np.empty(0), next_states=states, terminated=nothing > 0)


Records = TypeVar("Records", bound=Decisions)


def joined(*parts: Records) -> Records:
    """The rows of all parts, with their episodes kept apart. Probabilities survive only if every part has them."""
    filled = [part for part in parts if part]
    if len(filled) <= 1:
        return (filled or parts)[0]
    pieces = [part._arrays() for part in filled]
    names = {name for piece in pieces for name in piece}
    names -= {name for name in ("action_probabilities", "table_rows") if not all(name in piece for piece in pieces)}
    first_episode = 0
    for part, piece in zip(filled, pieces, strict=True):
        piece["episodes"] = part.groups() + first_episode
        piece.setdefault("steps", np.arange(len(part)))
        if "weights" in names:
            piece.setdefault("weights", np.ones(len(part)))
        first_episode = piece["episodes"].max() + 1
        for name in names & {"allowed", "next_allowed"} - piece.keys():
            n_actions = next(other[name].shape[1] for other in pieces if name in other)
            piece[name] = np.ones((len(part), n_actions), dtype=bool)
    return type(filled[0])(**{name: np.concatenate([piece[name] for piece in pieces]) for name in names})
