"""Learners side by side on held-out episodes, and the answer to "did the log help?"."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rled.ope.evaluation import paired_gain, warnings_on
from rled.ope.evaluator import Evaluator
from rled.ope.results import LEVEL, Interval, Verdict, number, quantity
from rled.ope.targets import Target

BASELINE = "clone"


@dataclass(frozen=True)
class Entry:
    """A learner's `value`, and its paired `gain` over the baseline's: "better", "worse", "cannot tell" or "same"."""

    algo: str
    value: Interval
    gain: Interval | None = None
    verdict: str | None = None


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
    is_cost: bool = False
    is_one_decision: bool = False

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def as_cost(self) -> "Comparison":
        entries = [dataclasses.replace(entry, value=entry.value.negated()) for entry in self.entries]
        return dataclasses.replace(self, entries=entries, behaviour=self.behaviour.negated(), is_cost=True)

    def heading(self) -> str:
        return f"{quantity(self.gamma, self.is_cost, self.is_one_decision)}, on {self.n_episodes:,} held-out episodes"

    def __str__(self) -> str:
        rows = [("learner", "value (90% interval)", f"{'saving' if self.is_cost else 'gain'} over {BASELINE}", "")]
        rows += [(e.algo, _cell(e.value), _cell(e.gain) if e.gain else "", e.verdict or "") for e in self.entries]
        rows.append(("logged behaviour", _cell(self.behaviour), "", ""))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([self.heading(), *lines, self.answer])


def compare_on(
    evaluator: Evaluator, targets: Mapping[str, Target], log_users: Collection[str], reason: str = ""
) -> Comparison:
    """`targets` holds the baseline's too, and `log_users` names those whose learners saw the log.

    A `reason` for doubt withholds the verdict "better".
    """
    found = dict(zip(targets, evaluator.assess(list(targets.values())), strict=True))
    level = 1 - (1 - LEVEL) / max(len(targets) - 1, 1)  # or one of many learners would win by luck
    entries = []
    for name, own in found.items():
        value = evaluator.value_interval(own.value, LEVEL)
        if name == BASELINE:
            entries.append(Entry(name, value))
            continue
        gain = paired_gain(evaluator, own, found[BASELINE], level)
        is_same = np.array_equal(targets[name].chances, targets[BASELINE].chances)
        verdict = (
            "same" if is_same else str(Verdict.of(gain, BASELINE, reason or own.doubt() or found[BASELINE].doubt()))
        )
        entries.append(Entry(name, value, gain, verdict))
    entries.sort(key=lambda entry: -entry.value.estimate)
    shared = warnings_on(evaluator, [])
    own_warnings = [
        f"{name}: {text}" for name, own in found.items() for text in warnings_on(evaluator, [own]) if text not in shared
    ]
    helped, answer = _answer([entry for entry in entries if entry.algo in log_users])
    behaviour, logged = evaluator.value_interval(evaluator.behaviour, LEVEL), evaluator.logged
    return Comparison(
        entries,
        behaviour,
        helped,
        answer,
        len(logged.starts),
        logged.gamma,
        shared + own_warnings,
        is_one_decision=logged.is_one_decision,
    )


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
