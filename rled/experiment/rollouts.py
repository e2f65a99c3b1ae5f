"""Seeded episodes in a Gymnasium environment, stepped side by side so that a policy is called on batches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Transitions
from rled.envs.simulated.gym import make_env
from rled.errors import RledError
from rled.mdp.sampling import draw
from rled.policies.kinds import Policy, components_of
from rled.streams import stream

STEP_CAP = 1000
"""Where an environment has no time limit of its own, its episodes are cut after this many steps."""

_SIDE_BY_SIDE = 50

Observations = NDArray[Any]
# From the running episodes' observations, their numbers and a uniform draw for each, to their actions.
Actor = Callable[[Observations, Ints, Floats], Ints]


class Returns(NamedTuple):
    """For each episode, its two sums of rewards, and whether a limit on its steps cut it short."""

    discounted: Floats
    plain: Floats
    truncated: Bools


class _Step(NamedTuple):
    episodes: Ints
    steps: Ints
    observations: Observations
    actions: Ints
    next_observations: Observations
    rewards: Floats
    terminated: Bools


def roll_out(env_id: str, act: Callable[[Observations], Ints], gamma: float, n_episodes: int, seed: int) -> Returns:
    """The returns of `act`, which maps a batch of raw observations to a batch of the environment's actions."""
    return returns_of(env_id, lambda observations, episodes, uniforms: act(observations), gamma, n_episodes, seed)


def roll_out_policy(
    env_id: str,
    policy: Policy,
    gamma: float,
    n_episodes: int,
    seed: int,
    to_states: Callable[[Observations], Floats] = lambda observations: observations.astype(float),
    env_actions: Sequence[int] | None = None,
) -> Returns:
    """The returns of a policy. A stochastic one draws each action, and a mixed one a component for each episode.

    `env_actions` gives the environment's number for each of the policy's actions, where the two differ.
    """
    chances, components = zip(*components_of(policy), strict=True)
    followed = stream(seed, "components").choice(len(components), n_episodes, p=chances)

    def actor(observations: Observations, episodes: Ints, uniforms: Floats) -> Ints:
        states, actions = to_states(observations), np.empty(len(episodes), dtype=int)
        for number in np.unique(followed[episodes]):
            rows = followed[episodes] == number
            actions[rows] = draw(components[number].probabilities(states[rows]), uniforms[rows])
        return actions if env_actions is None else np.asarray(env_actions)[actions]

    return returns_of(env_id, actor, gamma, n_episodes, seed)


def returns_of(env_id: str, actor: Actor, gamma: float, n_episodes: int, seed: int) -> Returns:
    returns = Returns(np.zeros(n_episodes), np.zeros(n_episodes), np.ones(n_episodes, dtype=bool))
    for step in _play(env_id, actor, n_episodes, None, stream(seed, "episodes")):
        returns.discounted[step.episodes] += gamma**step.steps * step.rewards
        returns.plain[step.episodes] += step.rewards
        returns.truncated[step.episodes] = ~step.terminated
    return returns


def record_trajectories(
    env_id: str, behaviour: Callable[[Floats], Floats], n_trajectories: int, horizon: int, rng: np.random.Generator
) -> Transitions:
    """Follow the action probabilities (N, A) that `behaviour` gives, for `horizon` steps or to the episode's end.

    More or longer trajectories extend those of a smaller request.
    """

    def actor(observations: Observations, episodes: Ints, uniforms: Floats) -> Ints:
        return draw(behaviour(observations.astype(float)), uniforms)

    log = _Step(*map(np.concatenate, zip(*_play(env_id, actor, n_trajectories, horizon, rng), strict=True)))
    transitions = Transitions(
        states=log.observations,
        actions=log.actions,
        rewards=log.rewards,
        next_states=log.next_observations,
        terminated=log.terminated,
        episodes=log.episodes,
        steps=log.steps,
        action_probabilities=behaviour(log.observations.astype(float))[np.arange(len(log.actions)), log.actions],
    )
    return transitions.take(np.argsort(log.episodes, kind="stable"))


def _play(env_id: str, actor: Actor, n_episodes: int, horizon: int | None, rng: np.random.Generator) -> Iterator[_Step]:
    """Each episode has its own two seeds, for the environment and for the actor, so none depends on the others."""
    seeds = rng.integers(2**62, size=(n_episodes, 2)).tolist()
    with ExitStack() as stack:
        envs = [stack.enter_context(closing(make_env(env_id))) for _ in range(min(n_episodes, _SIDE_BY_SIDE))]
        for first in range(0, n_episodes, _SIDE_BY_SIDE):
            yield from _play_together(envs, actor, first, seeds[first : first + _SIDE_BY_SIDE], horizon)


def _play_together(
    envs: list[Any], actor: Actor, first: int, seeds: list[list[int]], horizon: int | None
) -> Iterator[_Step]:
    spec, space = envs[0].spec, envs[0].action_space
    running = np.arange(len(seeds))
    observations = np.array([envs[i].reset(seed=seeds[i][0])[0] for i in running])
    dice = [np.random.default_rng(actor_seed) for _, actor_seed in seeds]
    for step in range(horizon or spec.max_episode_steps or STEP_CAP):
        actions = np.asarray(actor(observations, first + running, np.array([dice[i].random() for i in running])))
        foreign = actions[(actions < space.start) | (actions >= space.start + space.n)]
        if len(foreign):
            raise RledError(
                f"{spec.id} has no action {foreign[0]}; it has {space.start} to {space.start + space.n - 1}"
            )
        outcomes = [envs[i].step(action)[:4] for i, action in zip(running, actions.tolist(), strict=True)]
        arrivals, rewards, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
        yield _Step(first + running, np.full(len(running), step), observations, actions, arrivals, rewards, terminated)
        goes_on = ~(terminated | truncated)
        running, observations = running[goes_on], arrivals[goes_on]
        if not len(running):
            return
