"""Learners side by side on held-out episodes, and the answer to "did the log help?"."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rled.evaluation.estimates import Judge
from rled.evaluation.results import TAILS, Interval, number
from rled.policies.kinds import Act

BASELINE = "clone"
Verdict = Literal["better", "worse", "cannot tell", "same"]


@dataclass(frozen=True)
class Entry:
    """A learner's `value`, and its paired `gain` over the baseline's."""

    algo: str
    value: Interval
    gain: Interval | None = None
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Comparison:
    """`log_helped` is "yes", "no" or "cannot tell". The gains' intervals hold all at once 90% of the time."""

    entries: list[Entry]
    behaviour: Interval
    log_helped: str
    answer: str
    n_episodes: int
    gamma: float
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def heading(self) -> str:
        return f"Expected discounted return at gamma={self.gamma:g}, on {self.n_episodes:,} held-out episodes"

    def __str__(self) -> str:
        rows = [("learner", "value (90% interval)", f"minus {BASELINE}", "")]
        rows += [(e.algo, _cell(e.value), _cell(e.gain) if e.gain else "", e.verdict or "") for e in self.entries]
        rows.append(("logged behaviour", _cell(self.behaviour), "", ""))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([self.heading(), *lines, self.answer])


def compare_on(judge: Judge, policies: Mapping[str, Act], log_users: Collection[str]) -> Comparison:
    """`policies` holds the baseline's too. `log_users` names those whose learners saw the log."""
    choices = {name: judge.choices(act) for name, act in policies.items()}
    worths = {name: judge.worth(each) for name, each in choices.items()}
    baseline = choices[BASELINE]
    tail = TAILS[0] / max(len(policies) - 1, 1)  # or one of many learners would win by luck
    entries = []
    for name, worth in worths.items():
        own = choices[name]
        if name == BASELINE:
            entries.append(Entry(name, worth.interval()))
        elif np.array_equal([own.actions, own.next_actions], [baseline.actions, baseline.next_actions]):
            entries.append(Entry(name, worth.interval(), Interval(0.0, 0.0, 0.0), "same"))
        else:
            gain = worth.minus(worths[BASELINE]).interval(tail)
            verdict: Verdict = "better" if gain.ci_low > 0 else "worse" if gain.ci_high < 0 else "cannot tell"
            entries.append(Entry(name, worth.interval(), gain, verdict))
    entries.sort(key=lambda entry: -entry.value.estimate)

    warnings = {name: judge.warnings(worth) for name, worth in worths.items()}
    shared = [text for text in warnings[BASELINE] if all(text in texts for texts in warnings.values())]
    own_warnings = [f"{name}: {text}" for name, texts in warnings.items() for text in texts if text not in shared]
    helped, answer = _answer([entry for entry in entries if entry.algo in log_users])
    behaviour = judge.behaviour.interval()
    return Comparison(entries, behaviour, helped, answer, len(judge.starts), judge.gamma, shared + own_warnings)


def _answer(entries: list[Entry]) -> tuple[str, str]:
    winners = [entry.algo for entry in entries if entry.verdict == "better"]
    if winners:
        helped, reason = "yes", f"{' and '.join(winners)} did better than {BASELINE}"
    elif not entries:
        helped, reason = "cannot tell", "none of these learners uses it"
    elif all(entry.verdict in ("worse", "same") for entry in entries):
        helped, reason = "no", f"no learner that used it did better than {BASELINE}"
    else:
        helped, reason = "cannot tell", f"the held-out episodes do not show any learner to be better than {BASELINE}"
    return helped, f"Did the log help? {helped.capitalize()}: {reason}."


def _cell(interval: Interval) -> str:
    return f"{number(interval.estimate)} ({number(interval.ci_low)} to {number(interval.ci_high)})"
