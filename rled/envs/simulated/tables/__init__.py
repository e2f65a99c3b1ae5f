"""A seeded family of tasks whose tables look like a warehouse's. docs/environments.md gives the model."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from rled.envs.base import Environment
from rled.envs.simulated.process import Episodes
from rled.envs.simulated.tables.coupled import CoupledProcess
from rled.envs.simulated.tables.process import TableProcess, Traits
from rled.settings import NonNegative, Probability

REPORTING_SEEDS = range(1000, 2000)
"""Published figures use these root seeds, and nothing is ever tuned on them."""

_CHOICES: dict[str, tuple[Any, ...]] = {
    "decisions": (1, 1, 1, 2, 3, 5, 8, 12, 30, 0, 0),
    "actions": (2, 2, 2, 3, 3, 4, 4, 5, 8, 12, 30),
    "columns": (5, 8, 12, 17, 24, 24, 40, 80, 200),
    "reward": ("normal", "normal", "rare", "heavy", "delayed"),
    "effect": (0.0, 0.15, 0.3, 0.3, 0.6, 0.6, 1.0, 1.0),
    "hidden": (0.0, 0.0, 0.5, 1.0),
    "churn": (False, True),
    "log_noise": (1.0, 1.0, 0.7, 0.4, 0.4, 0.2, 0.05),
    "expert_error": (0.0, 0.0, 0.5, 1.0),
}


@dataclass(frozen=True)
class TableTask(Environment):
    """Each setting that is None is drawn anew for each task. `decisions=0` means no end."""

    decisions: Annotated[int, Meta(ge=0, le=100)] | None = None
    actions: Annotated[int, Meta(ge=2, le=256)] | None = None
    columns: Annotated[int, Meta(ge=5, le=1000)] | None = None
    reward: Literal["normal", "rare", "heavy", "delayed"] | None = None
    effect: NonNegative | None = None
    hidden: NonNegative | None = None
    churn: bool | None = None
    log_noise: Probability | None = None
    expert_error: NonNegative | None = None
    episodes: Episodes = 2000
    noise: NonNegative = 1.0

    n_envs, n_datasets, sample_size = 20, 1, (10, 2000, 30)

    def build(self, rng: np.random.Generator) -> TableProcess:
        return TableProcess(self._traits(_CHOICES, rng), rng)

    def _traits(self, choices: dict[str, tuple[Any, ...]], rng: np.random.Generator) -> Traits:
        drawn = {name: options[rng.integers(len(options))] for name, options in choices.items()}
        given = {
            name: value
            for name, value in dataclasses.asdict(self).items()
            if value is not None and name in Traits.__dataclass_fields__
        }
        return Traits(**drawn | given)


_COUPLED_CHOICES: dict[str, tuple[Any, ...]] = {
    "decisions": (4, 6, 8, 8, 12, 0, 0),
    "actions": (2, 3, 3, 4, 5),
    "columns": (6, 12, 24, 40),
    "reward": ("normal", "delayed"),
    "effect": (0.4, 0.7, 1.0),
    "hidden": (0.0, 0.0, 0.7),
    "churn": (False, True),
    "log_noise": (1.0, 0.7, 0.4),
    "expert_error": (0.0, 0.5, 1.0),
}


@dataclass(frozen=True)
class CoupledTask(TableTask):
    """Actions move three columns at once. A reward is `normal`, or `delayed` to an exam at the end."""

    reward: Literal["normal", "delayed"] | None = None

    def build(self, rng: np.random.Generator) -> TableProcess:
        return CoupledProcess(self._traits(_COUPLED_CHOICES, rng), rng)
