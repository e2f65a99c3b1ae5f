"""Whether one policy beats another, and every reason not to say so."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rled.data.findings import Finding, Severity
from rled.errors import count_of
from rled.ope.assessment import Assessment
from rled.ope.estimators import assess, gain_interval
from rled.ope.model_fits import findings_on_models
from rled.ope.results import Interval, Verdict
from rled.ope.sensitivity import bias_scale, column_strengths, robustness_value
from rled.study.study import Study

_FEW_UNITS = 10
_CLEAR_SHIFT = 3.0  # standard errors
_NOTABLE_IN_ACTION, _NOTABLE_IN_OUTCOME = 0.01, 0.002  # shares of the residual variance
_TO_SETTLE = (
    "If it was known before the decision, name it in --adjust; if it came afterwards, leave it out with --ignore"
)


@dataclass(frozen=True)
class Contest:
    """A policy's `gain` over its rival, and the `findings` on it. `robustness` is None if probabilities were logged."""

    gain: Interval
    robustness: float | None
    findings: list[Finding]

    @classmethod
    def of(cls, study: Study, assessment: Assessment, rival: Assessment | None, level: float) -> "Contest":
        """With no `rival`, it is the logged behaviour."""
        gain = paired_gain(study, assessment, rival, level)
        gain, findings = _with_columns_in_doubt(study, assessment, rival, gain)
        if study.log.has_probability.all():
            return cls(gain, None, findings)
        scale = bias_scale(study.episodes, assessment.extrapolated_gain(rival), assessment.residuals)
        return cls(gain, robustness_value(gain.estimate, scale), findings)


def paired_gain(study: Study, assessment: Assessment, rival: Assessment | None, level: float) -> Interval:
    if rival is not None and np.array_equal(assessment.target.probabilities, rival.target.probabilities):
        return Interval(0.0, 0.0, 0.0, level)
    return gain_interval(study, assessment.gain_over(rival), level)


def findings_on_log(study: Study) -> list[Finding]:
    """Those that hold whatever the policy is."""
    findings = study.groups.findings() + findings_on_models(study) + _informed_deciders(study)
    if study.schema.has_amounts and (fixed := study.behaviour.propensity.fixed_levers):
        message = f"{fixed[0]!r} (all but) follows a fixed rule of the columns, so the log cannot show what others do"
        findings.append(Finding("fixed_rule", Severity.WITHHOLDS_VERDICT, "the log", message, "Let it vary at random"))
    n_units = study.episodes.n_units
    if n_units < _FEW_UNITS:
        noun = "episodes" if study.groups.unit is None else "units"
        message = f"too few {noun} ({n_units}) to tell how much others would differ"
        findings.append(Finding("few_units", Severity.WARNS, "the log", message))
    return findings


def _informed_deciders(study: Study) -> list[Finding]:
    """If an episode's past foretells both the action and its outcome, something that lasts is missing from the state.

    The history is only a blurred image of that, so adjusting for it removes only part of the bias. That bias
    may have either sign: a cure that goes to the sickest looks harmful.
    """
    action_predictors, outcome_predictors = study.adjustment.action_predictors, study.adjustment.outcome_predictors
    if sum(action_predictors.values()) < _NOTABLE_IN_ACTION or sum(outcome_predictors.values()) < _NOTABLE_IN_OUTCOME:
        return []
    clue = max(action_predictors, key=action_predictors.__getitem__)
    message = (
        f"those who decided knew more than the columns do: an episode's history, such as {clue}, foretells both "
        "their action and its outcome"
    )
    advice = (
        "The estimate adjusts for the history, but not for what else they saw. Add the columns that they acted on, "
        "or log each action's probability"
    )
    return [Finding("informed_deciders", Severity.WITHHOLDS_VERDICT, "the log", message, advice)]


def _with_columns_in_doubt(
    study: Study, assessment: Assessment, rival: Assessment | None, gain: Interval
) -> tuple[Interval, list[Finding]]:
    """No data can tell whether such a column came before the decision, so the interval must hold either way."""
    checker, in_doubt = study.with_columns_in_doubt, study.log.in_doubt
    if checker is None or in_doubt is None:
        return gain, []
    checked, *others = assess(checker, [each.target for each in (assessment, rival) if each])
    checked_gain = paired_gain(checker, checked, others[0] if others else None, gain.level)
    changes_verdict = _sign(checked_gain) != _sign(gain)
    shift = abs(checked_gain.estimate - gain.estimate)
    if not (changes_verdict or shift > _CLEAR_SHIFT * assessment.extrapolated_gain(rival).standard_error):
        return gain, []
    column = _strongest(column_strengths(checker.episodes), in_doubt.names)
    n_others = len(in_doubt.names) - 1
    them = f"it and {count_of(n_others, 'other column')} in doubt" if n_others else "it"
    message = (
        f"the answer depends on whether {column!r} was known before the decision: the gain is {gain} without {them}, "
        f"and {checked_gain} with"
    )
    severity = Severity.WITHHOLDS_VERDICT if changes_verdict else Severity.WARNS
    both = replace(gain, ci_low=min(gain.ci_low, checked_gain.ci_low), ci_high=max(gain.ci_high, checked_gain.ci_high))
    return both, [Finding("in_doubt", severity, column, message, _TO_SETTLE)]


def _sign(gain: Interval) -> str:
    return str(Verdict.of(gain, ""))


def _strongest(strengths: dict[str, float], names: Sequence[str]) -> str:
    return max(names, key=lambda name: max(strengths.get(name, 0), strengths.get(f"{name} is missing", 0)))
