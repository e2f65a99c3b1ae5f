"""Gymnasium, which is an optional extra, and episodes in its environments."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rled.arrays import Floats, Ints
from rled.data.schema import Schema
from rled.envs.simulated.base import Actor, Observations, Simulation, Step
from rled.errors import RledError, count_of, missing_extra, unknown

STEP_CAP = 1000
"""Where an environment has no time limit of its own, its episodes are cut after this many steps."""
_SIDE_BY_SIDE = 50

Commands = NDArray[Any] | None
"""What each action sends: a number (A,) or a vector of amounts (A, L). None stands for the environment's own order."""


@dataclass(frozen=True, eq=False)
class Simulator(Simulation):
    """A Gymnasium environment whose flattened observations are the state rows.

    `expert` maps states (N, D) to positions (N,) in `schema.actions`, which lists the environment's in their order.
    A policy's score is its mean undiscounted return over `n_episodes`. `gamma` is for the learners.
    """

    env_id: str
    schema: Schema
    gamma: float
    expert: Callable[[Floats], Ints]
    n_episodes: int = 20

    scores_discounted = False

    def play(self, actor: Actor, n_episodes: int, horizon: int | None, rng: np.random.Generator) -> Iterator[Step]:
        def checked(observations: Observations, episodes: Ints, uniforms: Floats) -> Ints:
            if observations.dtype.kind not in "biuf" or observations.shape[1] != len(self.schema.columns):
                raise RledError(f"an observation of {self.env_id} is not one number for each of the schema's columns")
            return actor(observations, episodes, uniforms)

        return play(self.env_id, commands_of(self.schema), checked, n_episodes, horizon, rng)


def commands_of(schema: Schema) -> Floats | None:
    """The vector (A, L) that each action sends to an environment of amounts."""
    return np.column_stack(list(schema.settings().values())).astype(np.float32) if schema.has_amounts else None


def make_env(env_id: str) -> Any:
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
    return env


def gymnasium_version() -> str:
    try:
        return metadata.version("gymnasium")
    except metadata.PackageNotFoundError as error:
        raise missing_extra("this environment", "gym") from error


def play(
    env_id: str, commands: Commands, actor: Actor, n_episodes: int, horizon: int | None, rng: np.random.Generator
) -> Iterator[Step]:
    """Each episode has its own two seeds, for the environment and for the actor, so none depends on the others."""
    seeds = rng.integers(2**62, size=(n_episodes, 2)).tolist()
    with ExitStack() as stack:
        envs = [stack.enter_context(closing(make_env(env_id))) for _ in range(min(n_episodes, _SIDE_BY_SIDE))]
        sent = _checked(env_id, envs[0].action_space, commands)
        for first in range(0, n_episodes, _SIDE_BY_SIDE):
            yield from _play_together(envs, sent, actor, first, seeds[first : first + _SIDE_BY_SIDE], horizon)


def _checked(env_id: str, space: Any, commands: Commands) -> list[Any]:
    if commands is not None and commands.ndim == 2:
        if space.shape != commands.shape[1:]:
            own = count_of(commands.shape[1], "amount")
            raise RledError(f"{env_id} has the actions {space}, and the policy has {own}")
        return list(commands)
    if not hasattr(space, "n"):
        raise RledError(f"{env_id} has the actions {space}, and the policy has discrete actions")
    numbers = list(range(space.start, space.start + space.n))
    if commands is None:
        return numbers
    if foreign := set(commands.tolist()) - set(numbers):
        raise RledError(f"{env_id} has no action {min(foreign)}; it has {numbers[0]} to {numbers[-1]}")
    return list(commands.tolist())


def _play_together(
    envs: list[Any], sent: list[Any], actor: Actor, first: int, seeds: list[list[int]], horizon: int | None
) -> Iterator[Step]:
    spec, running = envs[0].spec, np.arange(len(seeds))
    observations = np.array([np.ravel(envs[i].reset(seed=seeds[i][0])[0]) for i in running])
    dice = [np.random.default_rng(actor_seed) for _, actor_seed in seeds]
    for step in range(horizon or spec.max_episode_steps or STEP_CAP):
        actions = np.asarray(actor(observations, first + running, np.array([dice[i].random() for i in running])))
        if actions.max() >= len(sent):
            raise RledError(f"{spec.id} has {count_of(len(sent), 'action')}, and the schema has more")
        outcomes = [envs[i].step(sent[action])[:4] for i, action in zip(running, actions, strict=True)]
        arrivals, rewards, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
        arrivals = arrivals.reshape(len(running), -1)
        yield Step(
            first + running, np.full(len(running), step), observations, actions, arrivals, rewards, rewards, terminated
        )
        goes_on = ~(terminated | truncated)
        running, observations = running[goes_on], arrivals[goes_on]
        if not len(running):
            return
