"""What a policy does to outcomes other than the reward, and whether it keeps its guardrails."""

from collections.abc import Sequence
from dataclasses import dataclass

from rled.arrays import Floats
from rled.data.findings import Finding, Severity
from rled.data.terms import Guardrail
from rled.ope.evaluator import Evaluator
from rled.ope.results import Outcome
from rled.ope.targets import Target
from rled.ope.verdicts import Contest


def outcome_of(evaluator: Evaluator, values: Floats, target: Target, against: Target | None, level: float) -> Outcome:
    """With the `values` (N,) in place of the rewards."""
    evaluator = evaluator.with_rewards(values)
    own, *others = evaluator.assess([target, *filter(None, [against])])
    gain = Contest.of(evaluator, own, others[0] if others else None, level).gain
    return Outcome(
        evaluator.value_interval(own.value, level), gain, evaluator.value_interval(evaluator.behaviour, level)
    )


@dataclass(frozen=True)
class Further:
    """Each guardrail is "kept", "broken" or, where the interval holds its bound, "within the error of its bound"."""

    outcomes: dict[str, Outcome]
    charges: Outcome | None
    guardrails: dict[str, str]

    @classmethod
    def of(
        cls,
        evaluator: Evaluator,
        names: Sequence[str],
        guardrails: Sequence[Guardrail],
        target: Target,
        against: Target | None,
        level: float,
    ) -> "Further":
        log = evaluator.log
        columns = dict(zip(names, () if log.outcomes is None else log.outcomes.T, strict=False))
        outcomes = {name: outcome_of(evaluator, values, target, against, level) for name, values in columns.items()}
        states = {}
        for rail in guardrails:
            states[str(rail)] = "not checked, since the log lacks its column"
            if rail.outcome in columns:
                found = (
                    outcome_of(evaluator, columns[rail.outcome], target, None, level)
                    if against
                    else outcomes[rail.outcome]
                )
                states[str(rail)] = _state_of(rail, found)
        charges = None if log.charges is None else outcome_of(evaluator, log.charges, target, against, level)
        return cls(outcomes, charges, states)

    @property
    def findings(self) -> list[Finding]:
        return [
            Finding("guardrail", Severity.WITHHOLDS_BETTER, "the policy", f"the policy breaks its guardrail, {name}")
            for name, state in self.guardrails.items()
            if state == "broken"
        ]


def _state_of(rail: Guardrail, outcome: Outcome) -> str:
    interval, bound = (outcome.gain, 0.0) if rail.bound is None else (outcome.value, rail.bound)
    excesses = [rail.sign * (end - bound) for end in (interval.ci_low, interval.ci_high)]
    return "kept" if max(excesses) <= 0 else "broken" if min(excesses) > 0 else "within the error of its bound"
