"""Seeded episodes of a simulated task, stepped side by side so that a policy is called on batches."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.records import Transitions
from rled.envs.simulated.base import Actor, Observations, Play, Simulation, Step
from rled.errors import RledError
from rled.mdp.sampling import draw
from rled.policies.kinds import Policy, components_of
from rled.streams import stream


class Returns(NamedTuple):
    """For each episode, its two sums of rewards, and whether a limit on its steps cut it short."""

    discounted: Floats
    plain: Floats
    truncated: Bools


def roll_out(play: Play, act: Callable[[Observations], Ints], gamma: float, n_episodes: int, seed: int) -> Returns:
    """The returns of `act`, which maps a batch of raw observations to a batch of the environment's actions."""
    return returns_of(play, lambda observations, episodes, uniforms: act(observations), gamma, n_episodes, seed)


def roll_out_policy(
    play: Play,
    policy: Policy,
    gamma: float,
    n_episodes: int,
    seed: int,
    to_states: Callable[[Observations], Floats] = lambda observations: observations.astype(float),
    allowed: Callable[[Floats], Bools | None] = lambda states: None,
) -> Returns:
    """The returns of a policy. A stochastic one draws each action, and a mixed one a component for each episode."""
    chances, components = zip(*components_of(policy), strict=True)
    followed = stream(seed, "components").choice(len(components), n_episodes, p=chances)

    def actor(observations: Observations, episodes: Ints, uniforms: Floats) -> Ints:
        states, actions = to_states(observations), np.empty(len(episodes), dtype=int)
        for number in np.unique(followed[episodes]):
            rows = followed[episodes] == number
            probabilities = components[number].probabilities(states[rows], allowed(states[rows]))
            if np.isnan(probabilities).any():
                raise RledError("the policy's probabilities hold NaN")
            actions[rows] = draw(probabilities, uniforms[rows])
        return actions

    return returns_of(play, actor, gamma, n_episodes, seed)


def returns_of(play: Play, actor: Actor, gamma: float, n_episodes: int, seed: int) -> Returns:
    returns = Returns(np.zeros(n_episodes), np.zeros(n_episodes), np.ones(n_episodes, dtype=bool))
    clocks = np.zeros(n_episodes)
    for step in play(actor, n_episodes, None, stream(seed, "episodes")):
        returns.discounted[step.episodes] += gamma ** clocks[step.episodes] * step.expected_rewards
        clocks[step.episodes] += 1 if step.elapsed is None else step.elapsed
        returns.plain[step.episodes] += step.expected_rewards
        returns.truncated[step.episodes] = ~step.terminated
    return returns


def drawing_from(behaviour: Callable[[Floats], Floats]) -> Actor:
    """The actor that follows the action probabilities (N, A) which `behaviour` gives."""
    return lambda observations, episodes, uniforms: draw(behaviour(observations.astype(float)), uniforms)


def record_trajectories(
    simulation: Simulation, behaviour: Callable[[Floats], Floats], count: int, horizon: int, rng: np.random.Generator
) -> Transitions:
    """Follow `behaviour` for `horizon` steps, or to the episode's end."""
    fields = zip(*simulation.play(drawing_from(behaviour), count, horizon, rng), strict=True)
    log = Step._make(None if parts[0] is None else np.concatenate(parts) for parts in fields)
    states, next_states = log.observations.astype(float), log.next_observations.astype(float)
    transitions = Transitions(
        states=states,
        actions=log.actions,
        allowed=simulation.allowed(states),
        rewards=log.rewards,
        next_states=next_states,
        next_allowed=simulation.allowed(next_states),
        terminated=log.terminated,
        episodes=log.episodes,
        steps=log.steps,
        elapsed=log.elapsed,
        action_probabilities=behaviour(states)[np.arange(len(states)), log.actions],
    )
    return transitions.take(np.argsort(log.episodes, kind="stable"))
