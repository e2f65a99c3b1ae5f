"""What an environment plugin is."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from rled.mdp.model import FiniteMDP


class Environment(ABC):
    """A frozen dataclass of settings that builds MDPs. `n_envs` and `n_datasets` are a run's default size."""

    n_envs: ClassVar[int] = 1
    n_datasets: ClassVar[int] = 100

    @abstractmethod
    def build(self, rng: np.random.Generator) -> FiniteMDP:
        """One MDP. All its randomness comes from `rng`."""

    def fingerprint(self) -> str:
        """A digest of what `build` reads beyond the settings, such as a file, so that a change is not missed."""
        return ""
