"""One policy's whole evaluation: its value, its rivals, the verdict and the warnings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rled.arrays import Ints
from rled.data.findings import Finding, Severity, texts_of
from rled.features.actions import space_of
from rled.ope.assessment import DOUBLY_ROBUST, Assessment
from rled.ope.evaluator import Evaluator
from rled.ope.results import Evaluation, Interval, Verdict
from rled.ope.sensitivity import column_strengths
from rled.ope.targets import Target
from rled.ope.verdicts import Contest, findings_on_log, paired_gain

_MOST_CONSTANTS = 10
_WIDELY_TRIED = 0.05  # the share of rows in which it may lack support


def evaluation_of(
    evaluator: Evaluator, target: Target, level: float, against: Target | None = None, known: Sequence[Finding] = ()
) -> Evaluation:
    """`known` are the findings from outside the estimates, such as on reading the log."""
    logged, labels = evaluator.logged, evaluator.schema.actions
    counts = np.bincount(logged.log.actions, logged.weights)
    actions: Ints = np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_CONSTANTS, np.count_nonzero(counts))])
    if evaluator.schema.levers:
        actions = _best_single_actions(evaluator)
    always = [Target.constant(action, logged.log, len(labels)) for action in actions]
    own, *others = evaluator.assess([target, *always, *filter(None, [against])])
    constants = {labels[action]: found for action, found in zip(actions, others, strict=False)}
    rival = others[-1] if against else None
    supported = [label for label in constants if constants[label].is_supported]
    best = max(supported, key=lambda label: constants[label].value.value, default=None)

    contest = Contest.of(evaluator, own, rival, level)
    findings = [*known, *contest.findings, *own.findings("the policy")]
    findings += rival.findings("the other policy") if rival else []
    findings += findings_on_log(evaluator)
    value = evaluator.value_interval(own.value, level)
    behaviour = evaluator.value_interval(evaluator.behaviour, level)
    gain, where_supported = contest.gain, _gain_where_supported(evaluator, own, rival, contest.gain)
    if any(finding.code == "trained" and finding.severity > Severity.WARNS for finding in findings):
        # It may have learned nothing but these rows' noise.
        value = replace(value, ci_low=min(value.ci_low, behaviour.ci_low))
        gain, where_supported = (replace(each, ci_low=min(each.ci_low, 0)) for each in (gain, where_supported))
    shown, extrapolated_gain = own, None
    if not own.is_supported or (rival and not rival.is_supported):
        shown = own.as_supported()
        extrapolated_gain = evaluator.gain_interval(shown.extrapolated_gain(rival and rival.as_supported()), level)
    estimators = {name: evaluator.value_interval(each, level) for name, each in shown.estimators.items()}
    strengths = {} if contest.robustness is None else column_strengths(logged)
    strongest = max(strengths, key=strengths.__getitem__, default=None)
    return Evaluation(
        value.estimate,
        value.ci_low,
        value.ci_high,
        level,
        gamma=logged.gamma,
        method=own.method,
        n_episodes=len(logged.starts),
        n_units=int(logged.units.max()) + 1,
        warnings=texts_of(findings),
        behaviour=behaviour,
        gain=gain,
        gain_where_supported=where_supported,
        extrapolated_gain=extrapolated_gain,
        doubly_robust=estimators.get(DOUBLY_ROBUST),
        unsupported=own.unsupported,
        verdict=Verdict.of(gain, "the other policy" if rival else "the logged behaviour", findings),
        robustness=contest.robustness,
        strongest_column=strongest,
        strongest_column_strength=None if strongest is None else strengths[strongest],
        against=evaluator.value_interval(rival.value, level) if rival else None,
        constants={label: evaluator.value_interval(found.value, level) for label, found in constants.items()},
        best_constant=best,
        gain_over_constant=None if best is None else paired_gain(evaluator, own, constants[best], level),
        estimators=estimators,
        is_one_decision=logged.is_one_decision,
        effective_sample_size=own.effective_rows,
    )


def _best_single_actions(evaluator: Evaluator) -> Ints:
    """Those that the outcome's model rates best, among the anchors and the most widely tried."""
    residuals = evaluator.log.rewards if evaluator.logged.is_one_decision else evaluator.residuals(None)
    means = evaluator.nuisances.regress(residuals).mean(axis=0)
    lacks = (1 - evaluator.is_tried.mean(axis=0)).clip(_WIDELY_TRIED)
    order = np.lexsort([-means, lacks])
    anchors = order[np.isin(order, space_of(evaluator.schema).anchors)]
    return np.union1d(order[:1], anchors[: _MOST_CONSTANTS - 1])


def _gain_where_supported(evaluator: Evaluator, own: Assessment, rival: Assessment | None, gain: Interval) -> Interval:
    """Each policy leaves to the behaviour the decisions in which the log has not tried its action."""
    if not (own.unsupported or (rival and rival.unsupported)):
        return gain
    narrowed = evaluator.assess_where_supported(own.target)
    narrowed_rival = evaluator.assess_where_supported(rival.target) if rival else None
    return paired_gain(evaluator, narrowed, narrowed_rival, gain.level)
