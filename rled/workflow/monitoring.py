"""Whether a shipped policy keeps its promise."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scipy.special import ndtri

from rled.data.findings import texts_of
from rled.data.terms import Guardrail, Promise
from rled.io.keeping import for_opening
from rled.io.spec import Spec
from rled.io.text import listed
from rled.ope.estimators import assess, behaviour_value, value_interval
from rled.ope.further import Further
from rled.ope.results import LEVEL, Interval, quantity
from rled.serving.decider import Decider
from rled.workflow.completing import YOUNG_LOG
from rled.workflow.judged_log import JudgedLog
from rled.workflow.time_questions import on_unfinished

_FALSE_WORSE, _FALSE_BETTER = 0.05, 0.01
_FOLLOWED = 0.995
_FEWEST_UNITS = 30


@dataclass(frozen=True)
class Monitoring:
    """The `verdict` is "as promised", "worse", "better" or "cannot tell". `followed` is a share of the log.

    Nothing is `earned` yet in a log that is younger than the window of its outcome.
    """

    verdict: str
    reason: str
    earned: Interval | None
    promised: Interval | None
    followed: float
    drifted: list[str]
    guardrails: dict[str, str]
    warnings: list[str]
    quantity: str

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        lines = [
            self.quantity,
            f"  Promised  {self.promised or 'nothing'}",
            f"  Earned    {self.earned or 'not yet known'}",
        ]
        lines.append(f"The log follows the policy in {self.followed:.0%} of its decisions.")
        lines += [f"Guardrail {name}: {state}." for name, state in self.guardrails.items()]
        lines.append(
            f"Drifted: {listed(self.drifted, 20)}." if self.drifted else "No column that it reads has drifted."
        )
        return "\n".join([*lines, f"{self.verdict.capitalize()}: {self.reason}."])


def monitoring_of(decider: Decider, judged: JudgedLog, tell: Callable[[str], None]) -> Monitoring:
    about = decider.about
    study, target = judged.study, judged.targets.of(decider)
    followed = float(target.taken(study.log).mean())
    (found,) = assess(study, [target])
    # Exploration and overrides are no fault of the policy, so its own value is judged.
    earned = value_interval(study, behaviour_value(study) if followed >= _FOLLOWED else found.value, LEVEL)
    # Here the log's own practice is the policy, so "today" is what it was in training.
    rails = [
        rail if rail.today is None else Guardrail(rail.outcome, rail.today, rail.is_upper) for rail in about.guardrails
    ]
    further = Further.of(study, judged.spec.outcome, rails, target, None, LEVEL)
    young = next((finding for finding in judged.experience.findings if finding.code == YOUNG_LOG), None)
    if young:
        verdict, reason = "cannot tell", young.message
    elif _terms(judged.spec) != _terms(for_opening(about.columns)):
        verdict, reason = "cannot tell", "the promise was made for another --within, --measure or --per"
    elif about.promise is None:
        verdict, reason = "cannot tell", "the policy's file holds no promise; fit it again on a log, with --report"
    elif judged.has_trained(decider):
        verdict, reason = (
            "cannot tell",
            "many of these rows trained the policy; give the log that it has produced since",
        )
    elif study.episodes.n_units < _FEWEST_UNITS:
        verdict, reason = "cannot tell", f"the log has fewer than {_FEWEST_UNITS} independent episodes"
    else:
        verdict, reason = _verdict(earned, about.promise)
    if further.findings:
        verdict, reason = "worse", further.findings[0].message
    promise = about.promise
    promised = Interval(promise.value, promise.low, promise.high) if promise else None
    if judged.spec.minimise:
        earned, promised = earned.negated(), promised and promised.negated()
    drifted = about.profile.drifted(judged.targets.as_seen_by(decider).states) if about.profile else []
    warnings = texts_of(judged.findings([decider]) + ([] if followed >= _FOLLOWED else found.findings("the policy")))
    if verdict == "worse" and (question := on_unfinished(judged.as_read)):
        warnings.append(
            f"{question.evidence} If rewards take time to come in, fit and monitor with --time and --within"
        )
    for warning in warnings:
        tell(f"warning: {warning}")
    return Monitoring(
        verdict=verdict,
        reason=reason,
        earned=None if young else earned,
        promised=promised,
        followed=followed,
        drifted=[about.schema.names[i] for i in drifted if i != about.schema.step_column],
        guardrails=further.guardrails,
        warnings=warnings,
        quantity=quantity(judged.gamma, judged.spec.minimise, study.is_one_decision, judged.spec.meaning),
    )


def _terms(spec: Spec) -> tuple[float | bool | None, ...]:
    """Those on time, such that 2w and 14d are the same."""
    return *(span.days if span else None for span in (spec.window, spec.period)), spec.measure == "chance"


def _verdict(earned: Interval, promise: Promise) -> tuple[str, str]:
    """Tests two independent estimates by the facing halves of their intervals (Zou and Donner, 2008)."""
    gap = earned.estimate - promise.value
    upward = math.hypot(earned.ci_high - earned.estimate, promise.value - promise.low)
    downward = math.hypot(earned.estimate - earned.ci_low, promise.high - promise.value)
    z = ndtri((1 - LEVEL) / 2)
    rounding = 1e-9 * abs(promise.value)
    if gap < -upward * ndtri(_FALSE_WORSE) / z - rounding:
        return "worse", "it earns less than was promised, by more than chance explains"
    if gap > downward * ndtri(_FALSE_BETTER) / z + rounding:
        return "better", "it earns more than was promised, by more than chance explains"
    margin = (earned.ci_high - earned.ci_low) / 2
    if margin > max(promise.value - promise.today, promise.high - promise.low):
        return "cannot tell", "the log is too short, or follows the policy too seldom, to show a loss of all its gain"
    return "as promised", "what it earns differs from the promise by no more than chance explains"
