"""What an evaluation returns, and how it reads."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from rled.data.schema import Label
from rled.errors import count_of

LEVEL = 0.9


@dataclass(frozen=True)
class Interval:
    estimate: float
    ci_low: float
    ci_high: float
    level: float = LEVEL

    def __str__(self) -> str:
        return (
            f"{number(self.estimate)} ({100 * self.level:g}% interval {number(self.ci_low)} to {number(self.ci_high)})"
        )

    def negated(self) -> "Interval":
        return Interval(0.0 - self.estimate, 0.0 - self.ci_high, 0.0 - self.ci_low, self.level)


class Verdict(str):
    """ "better", "worse" or "cannot tell". Calling it gives the whole sentence."""

    sentence = reason = ""

    @classmethod
    def of(cls, gain: Interval, rival: str, reason: str = "") -> "Verdict":
        """A `reason` for doubt withholds "better"."""
        verdict = cls("better" if gain.ci_low > 0 and not reason else "worse" if gain.ci_high < 0 else "cannot tell")
        verdict.reason = reason
        verdict.sentence = f"The policy does {verdict} than {rival}."
        if verdict == "cannot tell":
            verdict.sentence = (
                f"This log cannot tell whether the policy does better than {rival}{f': {reason}' * bool(reason)}."
            )
        return verdict

    def __call__(self) -> str:
        return self.sentence


@dataclass(frozen=True, kw_only=True)
class Evaluation(Interval):
    """A policy's expected discounted return or, if `is_cost`, its cost. docs/python.md lists the fields."""

    gamma: float
    method: str
    n_episodes: int
    warnings: list[str] = field(default_factory=list)
    behaviour: Interval | None = None
    gain: Interval | None = None
    doubly_robust: Interval | None = None
    unsupported: float | None = None
    undiscounted: Interval | None = None
    verdict: Verdict = field(default_factory=Verdict)
    against: Interval | None = None
    constants: dict[Label, Interval] = field(default_factory=dict)
    best_constant: Label | None = None
    gain_over_constant: Interval | None = None
    estimators: dict[str, Interval] = field(default_factory=dict)
    effective_sample_size: float | None = None
    is_cost: bool = False
    is_one_decision: bool = False

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"verdict": str(self.verdict)}

    def as_cost(self) -> "Evaluation":
        """For rewards that are negated costs. Gains stay as they are, and are savings."""
        changes: dict[str, Any] = vars(self.negated()).copy()
        for name in ("behaviour", "doubly_robust", "undiscounted", "against"):
            changes[name] = getattr(self, name) and getattr(self, name).negated()
        for name in ("constants", "estimators"):
            changes[name] = {key: interval.negated() for key, interval in getattr(self, name).items()}
        return dataclasses.replace(self, **changes, is_cost=True)

    def values(self) -> dict[str, Interval]:
        named = {
            "Policy": Interval(self.estimate, self.ci_low, self.ci_high, self.level),
            "Policy, undiscounted": self.undiscounted,
            "Other policy": self.against,
            "Logged behaviour": self.behaviour,
            f"Always {self.best_constant}": None if self.best_constant is None else self.constants[self.best_constant],
        }
        return {name: interval for name, interval in named.items() if interval}

    def gains(self) -> dict[str, Interval]:
        rivals = {
            "the other" if self.against else "the behaviour": self.gain,
            f"always {self.best_constant}": self.gain_over_constant,
        }
        return {f"{'Saving' if self.is_cost else 'Gain'} over {name}": gain for name, gain in rivals.items() if gain}

    def heading(self) -> str:
        episodes = count_of(self.n_episodes, "episode")
        return f"{quantity(self.gamma, self.is_cost, self.is_one_decision)}, by {self.method}, from {episodes}"

    def __str__(self) -> str:
        named = self.values() | self.gains()
        if len(self.estimators) > 1:
            named |= {
                f"Policy, by {name}": interval for name, interval in self.estimators.items() if name != self.method
            }
        width = max(map(len, named))
        rows = [f"  {name:{width}}  {interval}" for name, interval in named.items()]
        return "\n".join([self.heading(), *rows, self.verdict()]).rstrip()


def quantity(gamma: float, is_cost: bool, is_one_decision: bool) -> str:
    if is_one_decision:
        return f"Expected {'cost' if is_cost else 'reward'} of a decision"
    what = "cost" if is_cost else "return"
    return f"Expected {what} of an episode" if gamma == 1 else f"Expected discounted {what} at gamma={gamma:g}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"
