"""What makes a task of a simulator that others built."""

import importlib
import io
import warnings
from abc import abstractmethod
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib import metadata
from typing import Any, ClassVar

import numpy as np

from rled.arrays import Floats, Ints
from rled.data.schema import Schema
from rled.envs.base import Environment
from rled.envs.simulated.gym import Simulator
from rled.envs.simulated.process import Episodes
from rled.errors import missing_extra
from rled.settings import Discount, Probability

EXTRA = "simulators"
_OLD_SEEDS = 2**32
"""NumPy's RandomState, which some simulators use, takes no larger seed."""


@dataclass(frozen=True)
class OutsideTask(Environment):
    """A scripted `expert` teaches. The log follows the `rule`, but acts at random with the chance `noise`.

    A score is the mean undiscounted return of `episodes` roll-outs, each cut at the most steps of `sample_size`.
    """

    gamma: Discount = 0.98
    episodes: Episodes = 100
    noise: Probability = 0.15

    package: ClassVar[str]
    """Its name on PyPI."""
    module: ClassVar[str]
    """The one that `make` is given."""
    schema: ClassVar[Schema]
    n_datasets = 5

    @abstractmethod
    def make(self, module: Any) -> Any:
        """The simulator, as its authors built it."""

    @abstractmethod
    def expert(self, states: Floats) -> Ints:
        """The teacher's action (N,) in each state (N, D)."""

    @abstractmethod
    def rule(self, states: Floats) -> Ints:
        """The logger's action (N,), without its noise."""

    def command(self, action: int) -> Any:
        """What the simulator is sent for a position in `schema.actions`."""
        return action

    def state(self, observation: Any) -> Any:
        """The row that a table would keep of an observation, less the step."""
        return observation

    def build(self, rng: np.random.Generator) -> Simulator:
        return Simulator(
            Adapter,
            self.schema,
            self.gamma,
            self.expert,
            self.episodes,
            arguments={"task": self, "module": self._imported()},
            max_steps=self.sample_size[2],
            logger=self.rule,
            logger_noise=self.noise,
        )

    def fingerprint(self) -> str:
        try:
            return metadata.version(self.package)
        except metadata.PackageNotFoundError as error:
            raise missing_extra(self.package, EXTRA) from error

    def _imported(self) -> Any:
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # some print a greeting
                return importlib.import_module(self.module)
        except ImportError as error:
            raise missing_extra(self.package, EXTRA) from error


class Adapter:
    """A task's simulator, with the task's states and actions."""

    def __init__(self, task: OutsideTask, module: Any) -> None:
        from gymnasium.spaces import Discrete

        self.action_space: Any = Discrete(task.schema.n_actions)
        self._task = task
        self._module = module
        self._env: Any = None

    def reset(self, *, seed: int) -> tuple[Floats, dict[str, Any]]:
        # Some simulators remember the episode before, so each episode has a new one.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of the types of their spaces' bounds
            self._env = self._task.make(self._module)
        observation, info = self._env.reset(seed=seed % _OLD_SEEDS)
        return self._row(observation), info

    def step(self, action: int) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self._env.step(self._task.command(action))
        # Where there are several objectives, they count alike.
        return self._row(observation), float(np.sum(reward)), bool(terminated), bool(truncated), info

    def close(self) -> None:
        self._env = None

    def _row(self, observation: Any) -> Floats:
        return np.array(self._task.state(observation), dtype=float)
