"""One policy's whole evaluation: its value, its rivals, the verdict and the warnings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rled.ope.evaluator import DOUBLY_ROBUST, Assessment, Evaluator
from rled.ope.results import Evaluation, Interval, Verdict
from rled.ope.targets import Target

_MOST_CONSTANTS = 10
_FEW_EPISODES = 10

FLATTERED = "these rows trained it"
LEAKY = "a state column may be known only after the decision"


def evaluation_of(
    evaluator: Evaluator, target: Target, level: float, against: Target | None = None, reason: str = ""
) -> Evaluation:
    """A `reason` for doubt from outside the estimates, such as LEAKY, withholds the verdict "better"."""
    logged, labels = evaluator.logged, evaluator.logged.schema.actions
    counts = np.bincount(logged.log.actions, logged.weights)
    actions = np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_CONSTANTS, np.count_nonzero(counts))])
    always = [Target.constant(action, logged.log, len(labels)) for action in actions]
    own, *others = evaluator.assess([target, *always, *filter(None, [against])])
    constants = {labels[action]: found for action, found in zip(actions, others, strict=False)}
    rival = others[-1] if against else None
    best = max(
        (label for label in constants if not constants[label].doubt()),
        key=lambda label: constants[label].value.value,
        default=None,
    )

    value, behaviour = (evaluator.value_interval(each, level) for each in (own.value, evaluator.behaviour))
    gain = evaluator.gain_interval(own.gain, level) if rival is None else paired_gain(evaluator, own, rival, level)
    if reason == FLATTERED:  # it may have learned nothing but their noise
        value, gain = (
            replace(value, ci_low=min(value.ci_low, behaviour.ci_low)),
            replace(gain, ci_low=min(gain.ci_low, 0)),
        )
    doubt = own.doubt() or (rival.doubt().replace("the policy", "the other policy") if rival else "")
    estimators = {name: evaluator.value_interval(each, level) for name, each in own.estimators.items()}
    return Evaluation(
        value.estimate,
        value.ci_low,
        value.ci_high,
        level,
        gamma=logged.gamma,
        method=own.method,
        n_episodes=len(logged.starts),
        warnings=warnings_on(evaluator, [own, *filter(None, [rival])]),
        behaviour=behaviour,
        gain=gain,
        doubly_robust=estimators.get(DOUBLY_ROBUST),
        unsupported=own.unsupported,
        verdict=Verdict.of(gain, "the other policy" if rival else "the logged behaviour", reason or doubt),
        against=evaluator.value_interval(rival.value, level) if rival else None,
        constants={label: evaluator.value_interval(found.value, level) for label, found in constants.items()},
        best_constant=best,
        gain_over_constant=None if best is None else paired_gain(evaluator, own, constants[best], level),
        estimators=estimators,
        is_one_decision=logged.is_one_decision,
        effective_sample_size=own.effective_rows,
    )


def paired_gain(evaluator: Evaluator, first: Assessment, second: Assessment, level: float) -> Interval:
    if np.array_equal(first.target.chances, second.target.chances):
        return Interval(0.0, 0.0, 0.0, level)
    return evaluator.gain_interval(first.minus(second), level)


def warnings_on(evaluator: Evaluator, assessments: Sequence[Assessment]) -> list[str]:
    warnings = []
    for whose, found in zip(("the policy", "the other policy"), assessments, strict=False):
        if doubt := found.doubt():
            warnings.append(
                f"the log does not support {whose}: {doubt}. The interval allows anything there from the worst return "
                "to the best"
            )
        if found.dissenters:
            warnings.append(
                f"on {whose}, {found.method} and {' and '.join(found.dissenters)} clearly disagree; the state may lack "
                "something that matters, or the action probabilities may be wrong"
            )
    if (count := len(evaluator.logged.starts)) < _FEW_EPISODES:
        warnings.append(f"too few episodes ({count}) to tell how much others would differ")
    return warnings
