"""Gymnasium, which is an optional extra, and episodes in its environments."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from importlib import metadata
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rled.arrays import Floats, Ints
from rled.data.schema import Schema
from rled.envs.simulated.base import Actor, Observations, Simulation, Step
from rled.errors import RledError, count_of, missing_extra, unknown
from rled.settings import check_whole

STEP_CAP = 1000
"""Where an environment has no time limit of its own, its episodes are cut after this many steps."""
MAX_EPISODES = 10_000_000
_SIDE_BY_SIDE = 50

Commands = NDArray[Any] | None
"""What each action sends: a number (A,) or a vector of amounts (A, L). None stands for the environment's own order."""
Factory = Callable[[], Any]
"""Makes a new environment at each call."""


@dataclass(frozen=True, eq=False)
class Simulator(Simulation):
    """A Gymnasium environment whose flattened observations are the state rows.

    `env_id` is a registered id or a factory, and either is made with the keyword `arguments`.
    `expert` maps states (N, D) to positions (N,) in `schema.actions`, which lists the environment's in their order.
    So does the `logger`, unless it gives probabilities (N, A). In a log it acts at random with the chance
    `logger_noise`. A policy's score is its mean undiscounted return over `n_episodes`. `gamma` is for the learners.

    `max_steps` cuts an episode short. The schema's horizon ends it, and its step column is filled in where the
    observation lacks one.
    """

    env_id: str | Callable[..., Any]
    schema: Schema
    gamma: float
    expert: Callable[[Floats], Ints]
    n_episodes: int = 20
    _: KW_ONLY
    arguments: Mapping[str, Any] = field(default_factory=dict)
    max_steps: int | None = None
    logger: Callable[[Floats], Ints | Floats] | None = None
    logger_noise: float = 0.0

    scores_discounted = False

    def __post_init__(self) -> None:
        if not isinstance(self.env_id, str) and not callable(self.env_id):
            raise RledError("a Simulator makes its own environments; pass an id, or a function that makes one")
        check_whole("n_episodes", self.n_episodes, 1, MAX_EPISODES)
        if self.max_steps is not None:
            check_whole("max_steps", self.max_steps, 1)
        if not isinstance(self.logger_noise, Real) or not 0 <= self.logger_noise <= 1:
            raise RledError(f"logger_noise is a chance from 0 to 1, not {self.logger_noise!r}")
        if self.logger_noise and self.logger is None:
            raise RledError("logger_noise needs a logger; pass the rule that acts in the log")

    def play(self, actor: Actor, n_episodes: int, horizon: int | None, rng: np.random.Generator) -> Iterator[Step]:
        length = self.schema.horizon.length if self.schema.horizon else None
        limit = min(filter(None, (horizon, self.max_steps, length)), default=None)
        decisions = np.zeros(n_episodes, dtype=int)

        def acting_on_states(observations: Observations, episodes: Ints, uniforms: Floats) -> Ints:
            return actor(self._states(observations, decisions[episodes]), episodes, uniforms)

        for step in play(self._make, commands_of(self.schema), acting_on_states, n_episodes, limit, rng):
            decisions[step.episodes] += 1
            yield step._replace(
                observations=self._states(step.observations, step.steps),
                next_observations=self._states(step.next_observations, step.steps + 1),
                terminated=step.terminated | (step.steps + 1 == length),
            )

    def behaviour(self, states: Floats) -> Floats | None:
        if self.logger is None:
            return None
        n_actions = self.schema.n_actions
        if not len(states):  # a user's logger need not handle an empty batch
            return np.zeros((0, n_actions))
        meant = _as_probabilities(np.asarray(self.logger(states)), len(states), n_actions)
        return (1 - self.logger_noise) * meant + self.logger_noise / n_actions

    def _make(self) -> Any:
        if isinstance(self.env_id, str):
            return make_env(self.env_id, self.arguments)
        env = self.env_id(**self.arguments)
        if not all(hasattr(env, name) for name in ("reset", "step", "close", "action_space")):
            raise RledError(f"the factory must return a Gymnasium environment, not {type(env).__name__}")
        return env

    def _states(self, observations: Observations, decisions: Ints) -> Observations:
        n_lacking = len(self.schema.columns) - observations.shape[1]
        horizon, position = self.schema.horizon, self.schema.step_column
        if observations.dtype.kind in "biuf":
            if not n_lacking:
                return observations
            if n_lacking == 1 and horizon and position is not None:
                return np.insert(observations.astype(float), position, horizon.step_of(decisions), axis=1)
        name = self.env_id if isinstance(self.env_id, str) else "the environment"
        raise RledError(f"an observation of {name} is not one number for each of the schema's columns")


def _as_probabilities(answer: NDArray[Any], n_states: int, n_actions: int) -> Floats:
    if answer.dtype.kind in "biuf":
        if answer.shape == (n_states,) and np.isin(answer, range(n_actions)).all():
            return np.eye(n_actions)[answer.astype(int)]
        if answer.shape == (n_states, n_actions) and (answer >= 0).all() and np.allclose(answer.sum(axis=1), 1):
            return answer / answer.sum(axis=1, keepdims=True, dtype=float)
    raise RledError("the logger must map states (N, D) to N positions in schema.actions, or to probabilities (N, A)")


def commands_of(schema: Schema) -> Floats | None:
    """The vector (A, L) that each action sends to an environment of amounts."""
    return np.column_stack(list(schema.settings().values())).astype(np.float32) if schema.has_amounts else None


def make_env(env_id: str, arguments: Mapping[str, Any] | None = None) -> Any:
    try:
        import gymnasium
    except ImportError as error:
        raise missing_extra(env_id, "gym") from error
    if env_id not in gymnasium.registry and ":" not in env_id:  # module:id registers itself when it is made
        raise unknown("Gymnasium environment", env_id, gymnasium.registry)
    try:
        env = gymnasium.make(env_id, **{"disable_env_checker": True, **(arguments or {})})
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        raise RledError(f"cannot make {env_id}: {str(error).splitlines()[0]}") from error
    return env


def gymnasium_version() -> str:
    try:
        return metadata.version("gymnasium")
    except metadata.PackageNotFoundError as error:
        raise missing_extra("this environment", "gym") from error


def play(
    source: str | Factory,
    commands: Commands,
    actor: Actor,
    n_episodes: int,
    horizon: int | None,
    rng: np.random.Generator,
) -> Iterator[Step]:
    """Each episode has its own two seeds, for the environment and for the actor, so none depends on the others."""
    seeds = rng.integers(2**62, size=(n_episodes, 2)).tolist()
    make = partial(make_env, source) if isinstance(source, str) else source
    with ExitStack() as stack:
        envs = [stack.enter_context(closing(make())) for _ in range(min(n_episodes, _SIDE_BY_SIDE))]
        if len({id(getattr(env, "unwrapped", env)) for env in envs}) < len(envs):
            raise RledError("episodes run side by side, so the factory must make a new environment at each call")
        sent = _checked(_name_of(envs[0]), envs[0].action_space, commands)
        for first in range(0, n_episodes, _SIDE_BY_SIDE):
            yield from _play_together(envs, sent, actor, first, seeds[first : first + _SIDE_BY_SIDE], horizon)


def _name_of(env: Any) -> str:
    spec = getattr(env, "spec", None)
    return spec.id if spec else type(getattr(env, "unwrapped", env)).__name__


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
    own_limit = getattr(getattr(envs[0], "spec", None), "max_episode_steps", None)
    running = np.arange(len(seeds))
    observations = np.array([np.ravel(envs[i].reset(seed=seeds[i][0])[0]) for i in running])
    dice = [np.random.default_rng(actor_seed) for _, actor_seed in seeds]
    for step in range(horizon or own_limit or STEP_CAP):
        actions = np.asarray(actor(observations, first + running, np.array([dice[i].random() for i in running])))
        if actions.max() >= len(sent):
            raise RledError(f"{_name_of(envs[0])} has {count_of(len(sent), 'action')}, and the schema has more")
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
