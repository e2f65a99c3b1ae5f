"""The size of a live test with two equal arms: n = 2·(z_level + z_power)²·σ²/gain²."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from scipy.special import ndtri

from rled.ope.logged import Logged
from rled.ope.monte_carlo import mean_return_estimate
from rled.ope.results import number


@dataclass(frozen=True)
class TrialSize:
    """`spread` is σ, the standard deviation of an episode's return in the log."""

    episodes_per_arm: int
    gain: float
    spread: float
    power: float
    level: float

    @classmethod
    def of(cls, logged: Logged, gain: float, power: float = 0.8, level: float = 0.95) -> "TrialSize":
        spread = math.sqrt((mean_return_estimate(logged).influences ** 2 / logged.weights[logged.starts]).sum())
        size = 2 * ((ndtri((1 + level) / 2) + ndtri(power)) * spread / gain) ** 2
        return cls(max(math.ceil(size), 2), gain, spread, power, level)

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        return (
            f"{self.episodes_per_arm:,} episodes in each of two arms show a gain of {number(self.gain)} "
            f"with a chance of {self.power:.0%}, at {100 * self.level:g}% confidence, "
            f"if returns vary as in the log (standard deviation {number(self.spread)})."
        )
