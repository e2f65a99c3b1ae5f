"""One policy's whole evaluation: its value, its rivals, the verdict and the warnings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rled.arrays import Ints
from rled.data.findings import Finding, Severity, superseded, texts_of
from rled.data.schema import Label
from rled.data.terms import Meaning
from rled.display.results import Deferred
from rled.display.tables import number
from rled.features.actions import space_of
from rled.ope.assessment import DOUBLY_ROBUST, Assessment
from rled.ope.estimators import assess, gain_interval, value_interval
from rled.ope.further import Further
from rled.ope.intervals import Interval
from rled.ope.model_fits import model_fits
from rled.ope.ratios import Term
from rled.ope.result_parts import Spend, Verdict
from rled.ope.results import AT_RANDOM, Evaluation
from rled.ope.sensitivity import column_strengths
from rled.ope.subgroups import Subgroups
from rled.ope.verdicts import Contest, findings_on_log, paired_gain
from rled.study.study import Study
from rled.study.target import Target, among

_MOST_CONSTANTS = 10
_NOTABLE_SHARE = 0.05
_NOTABLY_NARROWER = 0.85
_WIDELY_TRIED = 0.05  # the share of rows in which it may lack support


@dataclass(frozen=True)
class Headline:
    """The main figures, in rewards. `findings` say what they rest on, and replace any others with their codes."""

    value: Interval
    behaviour: Interval
    gain: Interval
    against: Interval | None
    n_episodes: int
    n_units: int
    effective_rows: float
    findings: Sequence[Finding] = ()


def evaluation_of(
    study: Study,
    target: Target,
    level: float,
    against: Target | None = None,
    *,
    known: Sequence[Finding] = (),
    further: Further | None = None,
    spend: Spend | None = None,
    subgroups: Subgroups | None = None,
    is_cost: bool = False,
    meaning: Meaning | None = None,
    rival_name: str = "the other policy",
    volume: float | None = None,
    charts: Deferred | None = None,
    whole_log: Callable[[], Headline | None] | None = None,
) -> Evaluation:
    """`known` are the findings from outside the estimates, such as on reading the log.

    If the rewards are negated costs, values are given as costs; gains stay as they are, and are savings. If the study
    is of a sample, `whole_log` gives the headline from all the rows. More rows cannot settle what withholds a verdict.
    """
    further = further or Further()
    found, *others = assess(study, [target, *filter(None, [against])])
    rival = others[0] if against else None

    contest = Contest.of(study, found, rival, level)
    findings = [*known, *further.findings, *found.findings("the policy")]
    findings += rival.findings(rival_name) if rival else []
    if against and np.array_equal(target.probabilities, against.probabilities):
        findings.append(Finding("same", Severity.WITHHOLDS_VERDICT, "the policy", "the two do the same in every row"))
    findings += findings_on_log(study, filter(None, [found, rival]))
    is_withheld = any(finding.severity > Severity.WARNS for finding in findings)
    pooled = whole_log() if whole_log and not is_withheld else None
    # The simple rivals come after the shards, so that the two never take memory at once.
    simple = simple_rivals(study)
    constants = dict(zip(simple, assess(study, list(simple.values())) if simple else [], strict=True))
    supported = [label for label in constants if constants[label].is_supported]
    best = max(supported, key=lambda label: constants[label].value.value, default=None)

    headline = pooled or _headline(study, found, rival, contest.gain)
    findings = superseded(findings, headline.findings)
    value, gain = headline.value, headline.gain
    where_supported = _gain_where_supported(study, found, rival, gain)
    by_group = subgroups.groups if subgroups else []
    if any(finding.code == "trained" and finding.severity > Severity.WARNS for finding in findings):
        # It may have learned nothing but these rows' noise.
        value = replace(value, ci_low=min(value.ci_low, headline.behaviour.ci_low))
        gain, where_supported = _down_to_zero(gain), where_supported and _down_to_zero(where_supported)
        by_group = [replace(group, gain=_down_to_zero(group.gain)) for group in by_group]
    change = found.gain_over(rival)
    base = Term(headline.against or headline.behaviour, rival.value if rival else found.behaviour)
    # The further outcomes are of the study's own rows, and so is the gain that they are set against.
    own_gain = Term(contest.gain if pooled else gain, change)

    def signed(interval: Interval) -> Interval:
        return interval.negated() if is_cost else interval

    textbook, extrapolated_gain = found, None
    if not found.is_supported or (rival and not rival.is_supported):
        other = rival
        if where_supported:  # otherwise the model has nothing to extrapolate from, and its guess keeps its error
            textbook, other = found.as_supported(), rival and rival.as_supported()
        extrapolated_gain = gain_interval(study, textbook.extrapolated_gain(other), level)
    estimators = {name: signed(value_interval(study, each, level)) for name, each in textbook.estimators.items()}
    strengths = {} if contest.robustness is None else column_strengths(study.episodes)
    strongest = max(strengths, key=strengths.__getitem__, default=None)
    return Evaluation(
        **vars(signed(value)),
        gamma=study.gamma,
        method=found.method,
        n_episodes=headline.n_episodes,
        n_units=headline.n_units,
        warnings=texts_of(findings),
        notes=[] if pooled else _on_vouching(study, found, rival, gain),
        behaviour=signed(headline.behaviour),
        gain=gain,
        relative_gain=Term(gain, change) / abs(base),
        yearly_gain=gain.times(volume) if volume else None,
        volume=volume,
        rival=rival_name if rival else None,
        charts=charts or Deferred(),
        gain_where_supported=where_supported,
        extrapolated_gain=extrapolated_gain,
        doubly_robust=signed(value) if pooled else estimators.get(DOUBLY_ROBUST),
        unsupported=found.unsupported,
        verdict=Verdict.of(gain, rival_name if rival else "the logged behaviour", findings),
        robustness=contest.robustness,
        strongest_column=strongest,
        strongest_column_strength=None if strongest is None else strengths[strongest],
        against=headline.against and signed(headline.against),
        constants={label: signed(value_interval(study, each.value, level)) for label, each in constants.items()},
        best_constant=best,
        gain_over_constant=None if best is None else paired_gain(study, found, constants[best], level),
        estimators=estimators,
        effective_sample_size=headline.effective_rows,
        is_cost=is_cost,
        meaning=meaning or Meaning(),
        is_one_decision=study.is_one_decision,
        outcomes={name: each.with_ratios(own_gain, further.charges) for name, each in further.outcomes.items()},
        guardrails=further.guardrails,
        charges=further.charges.outcome if further.charges else None,
        spend=spend,
        models=model_fits(study),
        by_group=[replace(group, value=-group.value) if is_cost else group for group in by_group],
        groups_p_value=subgroups.p_value if subgroups else None,
    )


def _headline(study: Study, found: Assessment, rival: Assessment | None, gain: Interval) -> Headline:
    return Headline(
        value=value_interval(study, found.value, gain.level),
        behaviour=value_interval(study, found.behaviour, gain.level),
        gain=gain,
        against=value_interval(study, rival.value, gain.level) if rival else None,
        n_episodes=len(study.episodes.starts),
        n_units=study.episodes.n_units,
        effective_rows=found.effective_rows,
    )


def _on_vouching(study: Study, found: Assessment, rival: Assessment | None, gain: Interval) -> list[str]:
    """How much narrower the gain's interval would be if the open columns were vouched for."""
    if found.other_reading is None:
        return []
    vouched = gain_interval(study, replace(found.gain_over(rival), other_reading=None), gain.level)
    if vouched.ci_high - vouched.ci_low >= _NOTABLY_NARROWER * (gain.ci_high - gain.ci_low):
        return []
    return [
        "The intervals allow that open columns which the policy does not read came after the decision. If all were "
        "known before it, give --other-columns before: the gain's interval is then "
        f"{number(vouched.ci_low)} to {number(vouched.ci_high)}."
    ]


def _down_to_zero(gain: Interval) -> Interval:
    return replace(gain, ci_low=min(gain.ci_low, 0))


def simple_rivals(study: Study) -> dict[Label, Target]:
    """The `single_actions` by their labels or, from a catalogue, a random candidate."""
    labels, log = study.schema.actions, study.log
    if study.schema.is_catalogue:
        return {AT_RANDOM: Target(among(np.ones((1, 1)), log.allowed))}
    return {labels[action]: Target.constant(action, log, len(labels)) for action in single_actions(study)}


def single_actions(study: Study) -> Ints:
    """The commonest or, where actions share evidence, the best rated among the anchors and the most widely tried."""
    space = space_of(study.schema)
    if study.schema.is_catalogue:
        return np.zeros(0, dtype=int)
    if not space.shares_evidence:
        counts = np.bincount(study.log.actions, study.episodes.weights)
        return np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_CONSTANTS, np.count_nonzero(counts))])
    means = study.nuisances.mean_rewards if study.is_one_decision else study.nuisances.regress(study.residuals(None))
    lacks = (1 - study.is_tried.mean(axis=0)).clip(_WIDELY_TRIED)
    order = np.lexsort([-means.mean(axis=0), lacks])
    anchors = order[np.isin(order, space.anchors)]
    return np.union1d(order[:1], anchors[: _MOST_CONSTANTS - 1])


def _gain_where_supported(study: Study, found: Assessment, rival: Assessment | None, gain: Interval) -> Interval | None:
    """In the decisions where the log has tried both policies' actions; all others are left to the behaviour.

    There is none if the two hardly differ there, beside the decisions that are left out.
    It would then be about 0 whatever the actions do.
    """
    if not (found.unsupported or (rival and rival.unsupported)):
        return gain
    targets = [each.target for each in (found, rival) if each]
    is_common = np.all([target.untried(study.is_tried) < _NOTABLE_SHARE for target in targets], axis=0)
    narrowed = [target.within(study.is_tried & is_common[:, None]) for target in targets]
    logged = study.log.actions[:, None] == np.arange(study.schema.n_actions)
    others = narrowed[1].probabilities if rival else logged * is_common[:, None]
    differences = np.abs(1.0 * narrowed[0].probabilities - others).sum(axis=1) / 2
    if differences.mean() < _NOTABLE_SHARE * (1 - is_common.mean()):
        return None
    first, *second = (each.as_supported() for each in assess(study, narrowed))
    if not all(each.is_supported for each in (first, *second)):
        return None
    return paired_gain(study, first, second[0] if rival else None, gain.level)
