"""What an evaluation returns, and how it reads."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rled.data.findings import Finding, Severity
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
    def of(cls, gain: Interval, rival: str, findings: Sequence[Finding] = ()) -> "Verdict":
        """The gravest of the `findings` may withhold it, and is then the `reason`."""
        gravest = max(findings, key=lambda finding: finding.severity, default=None)
        severity = gravest.severity if gravest else Severity.WARNS
        if gain.ci_low > 0 and severity < Severity.WITHHOLDS_BETTER:
            verdict = cls("better")
        elif gain.ci_high < 0 and severity < Severity.WITHHOLDS_VERDICT:
            verdict = cls("worse")
        else:
            verdict = cls("cannot tell")
        if gravest and severity > Severity.WARNS:
            verdict.reason = gravest.message
        verdict.sentence = f"The policy does {verdict} than {rival}."
        if verdict == "cannot tell":
            because = f": {verdict.reason}" if verdict.reason else ""
            verdict.sentence = f"This log cannot tell whether the policy does better than {rival}{because}."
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
    gain_where_supported: Interval | None = None
    extrapolated_gain: Interval | None = None
    robustness: float | None = None
    strongest_column: str | None = None
    strongest_column_strength: float | None = None
    n_units: int | None = None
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
        noun = "Saving" if self.is_cost else "Gain"
        named = {
            f"{noun} over {'the other' if self.against else 'the behaviour'}": self.gain,
            f"{noun} over always {self.best_constant}": self.gain_over_constant,
        }
        if self.extrapolated_gain:
            named[f"{noun} where supported ({1 - (self.unsupported or 0):.0%} of decisions)"] = (
                self.gain_where_supported
            )
            named[f"{noun} by extrapolation"] = self.extrapolated_gain
        return {name: gain for name, gain in named.items() if gain}

    def heading(self) -> str:
        source = count_of(self.n_episodes, "episode")
        if self.n_units not in (None, self.n_episodes):
            source += f" of {count_of(self.n_units or 0, 'unit')}"
        return f"{quantity(self.gamma, self.is_cost, self.is_one_decision)}, by {self.method}, from {source}"

    def sensitivity(self) -> str:
        """How strong a hidden cause would have to be, if the verdict is "better" and probabilities were not logged."""
        if self.verdict != "better" or self.robustness is None:
            return ""
        sentence = robustness_sentence(self.robustness)
        if self.strongest_column is None or self.strongest_column_strength is None:
            return sentence
        return (
            f"{sentence} The strongest column, {self.strongest_column!r}, reaches {self.strongest_column_strength:.1%}."
        )

    def __str__(self) -> str:
        named = self.values() | self.gains()
        mark = ", extrapolated" if self.extrapolated_gain else ""
        for name, interval in self.estimators.items():
            if mark or name != self.method:
                named[f"Policy, by {name}{mark}"] = interval
        width = max(map(len, named))
        rows = [f"  {name:{width}}  {interval}" for name, interval in named.items()]
        return "\n".join([self.heading(), *rows, self.verdict(), self.sensitivity()]).rstrip()


def robustness_sentence(robustness: float) -> str:
    return (
        f"To undo the gain, a cause that no column shows would have to explain {robustness:.1%} of what is unexplained "
        "in both the actions and the outcomes."
    )


def quantity(gamma: float, is_cost: bool, is_one_decision: bool) -> str:
    if is_one_decision:
        return f"Expected {'cost' if is_cost else 'reward'} of a decision"
    what = "cost" if is_cost else "return"
    return f"Expected {what} of an episode" if gamma == 1 else f"Expected discounted {what} at gamma={gamma:g}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"
