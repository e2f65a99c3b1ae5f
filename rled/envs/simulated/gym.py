"""Gymnasium, which is an optional extra, and the environments that are only simulated."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from rled.arrays import Floats, Ints
from rled.data.schema import Schema
from rled.errors import RledError, missing_extra, unknown


@dataclass(frozen=True, eq=False)
class Simulator:
    """A Gymnasium environment whose observations are the state rows, with an `expert` from states to actions.

    A policy's score is its mean undiscounted return over `n_episodes`. `gamma` is for the learners.
    """

    env_id: str
    schema: Schema
    gamma: float
    expert: Callable[[Floats], Ints]
    n_episodes: int = 20


def make_env(env_id: str) -> Any:
    """The environment, which must have discrete actions."""
    try:
        import gymnasium
    except ImportError as error:
        raise missing_extra(env_id, "gym") from error
    if env_id not in gymnasium.registry and ":" not in env_id:  # module:id registers itself when it is made
        raise unknown("Gymnasium environment", env_id, gymnasium.registry)
    try:
        env = gymnasium.make(env_id, disable_env_checker=True)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise RledError(f"cannot make {env_id}: {str(error).splitlines()[0]}") from error
    if not isinstance(env.action_space, gymnasium.spaces.Discrete):
        raise RledError(f"{env_id} has the actions {env.action_space}; rled needs discrete actions")
    return env


def gymnasium_version() -> str:
    try:
        return metadata.version("gymnasium")
    except metadata.PackageNotFoundError as error:
        raise missing_extra("this environment", "gym") from error
