"""What an evaluation returns, and how it reads."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

CONFIDENCE = 0.9
TAILS = ((1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2)


@dataclass(frozen=True)
class Interval:
    estimate: float
    ci_low: float
    ci_high: float

    def __str__(self) -> str:
        return f"{number(self.estimate)} (90% interval {number(self.ci_low)} to {number(self.ci_high)})"


@dataclass(frozen=True, kw_only=True)
class Evaluation(Interval):
    """A policy's expected discounted return, with its 90% interval.

    From a log, `behaviour` is the logged behaviour's value, `gain` the policy's lead over it, and `unsupported`
    the share of the value that the log cannot tell. From roll-outs, `undiscounted` is the plain return.
    """

    gamma: float
    method: str
    n_episodes: int
    warnings: list[str] = field(default_factory=list)
    behaviour: Interval | None = None
    gain: Interval | None = None
    doubly_robust: Interval | None = None
    unsupported: float | None = None
    undiscounted: Interval | None = None

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def intervals(self) -> dict[str, Interval]:
        named = {
            "Policy": Interval(self.estimate, self.ci_low, self.ci_high),
            "Policy, doubly robust": self.doubly_robust,
            "Policy, undiscounted": self.undiscounted,
            "Logged behaviour": self.behaviour,
            "Policy minus behaviour": self.gain,
        }
        return {name: interval for name, interval in named.items() if interval}

    def heading(self) -> str:
        episodes = f"{self.n_episodes:,} episode{'s' * (self.n_episodes != 1)}"
        return f"Expected discounted return at gamma={self.gamma:g}, by {self.method}, from {episodes}"

    def verdict(self) -> str:
        if self.gain is None:
            return ""
        if self.gain.ci_low > 0 or self.gain.ci_high < 0:
            return f"The policy does {'better' if self.gain.ci_low > 0 else 'worse'} than the logged behaviour."
        return "This log cannot tell whether the policy does better than the logged behaviour."

    def __str__(self) -> str:
        rows = [f"  {name:24}{interval}" for name, interval in self.intervals().items()]
        return "\n".join([self.heading(), *rows, self.verdict()]).rstrip()


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"
