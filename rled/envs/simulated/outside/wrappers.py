"""Wrappers that bring a simulator's `reset` and `step` into line. None of them imports Gymnasium."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator


class OwnRandomState:
    """For a simulator that draws from NumPy's global generator: it gets its own for the length of each call."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._bits: Any = None

    def reset(self, *, seed: int) -> Any:
        self._bits = np.random.PCG64(seed).jumped()  # apart from Gymnasium's stream of the same seed
        return self._call(lambda: self._env.reset(seed=seed))

    def step(self, action: Any) -> Any:
        return self._call(lambda: self._env.step(action))

    def _call(self, method: Callable[[], Any]) -> Any:
        callers_bits = get_bit_generator()
        set_bit_generator(self._bits)
        try:
            return method()
        finally:
            set_bit_generator(callers_bits)


class SeededFirst:
    """For a simulator whose `reset` draws its start before it takes the seed."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def reset(self, *, seed: int) -> Any:
        self._env.reset(seed=seed)
        return self._env.reset()

    def step(self, action: Any) -> Any:
        return self._env.step(action)


class OldGym:
    """For a simulator of OpenAI's Gym, which takes no seed and has one flag for all endings."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def reset(self, *, seed: int) -> Any:
        return self._env.reset(), {}

    def step(self, action: Any) -> Any:
        observation, reward, done, info = self._env.step(action)
        return observation, reward, done, False, info


class Repeating:
    """Holds each action for several frames, and adds up their rewards."""

    def __init__(self, env: Any, n_frames: int) -> None:
        self._env = env
        self._n_frames = n_frames

    def reset(self, *, seed: int) -> Any:
        return self._env.reset(seed=seed)

    def step(self, action: Any) -> Any:
        total = 0.0
        for _ in range(self._n_frames):
            observation, reward, terminated, truncated, info = self._env.step(action)
            total += reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info
