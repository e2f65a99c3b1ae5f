"""How the expert's evidence corrects the model's Q: by much where the model is unsure, by little where it is sure."""

from dataclasses import dataclass

import numpy as np

from rled.algos.planners.counts.expert import CLONERS, Cloners, Trust
from rled.arrays import Bools, Floats, among_allowed, greedy
from rled.nuisance.counts import Tally
from rled.nuisance.teacher import Grade


@dataclass(frozen=True, eq=False)
class Guide:
    """`evidence` (S, A) is the likelihood that an action is the best, and `temperatures` (S, 1) the error of Q."""

    tally: Tally
    grade: Grade
    trust: Trust
    evidence: Floats
    temperatures: Floats

    @classmethod
    def fit(cls, tally: Tally, habits: Floats, q: Floats, errors: Floats, rng: np.random.Generator) -> "Guide":
        cloners = Cloners.fit(tally, habits, rng)
        units = np.sqrt((errors**2).mean(axis=1, keepdims=True, where=tally.allowed))
        trust = Trust.fit(tally, cloners, q / units, errors / units, rng)
        is_shown = tally.is_shown
        grade = Grade.of(tally.demonstrated[is_shown], tally.allowed[is_shown], q[is_shown], units[is_shown])
        return cls(tally, grade, trust, trust.evidence(tally, cloners), units * trust.error_factor)

    def correct(self, q: Floats) -> tuple[Floats, Floats]:
        """The scores that choose actions, and the values to back up.

        A cloner's guess only chooses. Its errors are alike in nearby states, so backups would count them many times.
        """
        shifts = self.grade.trust * given_evidence(q, self.temperatures, self.evidence, self.tally.allowed)
        return q + shifts, q + shifts * self.tally.is_shown[:, None]

    def diagnostics(self, scores: Floats) -> dict[str, float]:
        tally, trust = self.tally, self.trust
        chosen = greedy(scores, tally.allowed)[:, None]
        is_overruled = np.take_along_axis(tally.demonstrated, chosen, axis=1)[:, 0] < tally.demonstrated.max(axis=1)
        return {
            **self.grade.diagnostics(),
            "model_error_factor": float(trust.error_factor),
            "expert_slip_rate": float(trust.slips),
            "expert_mistake_rate": float(trust.mistaken),
            **{f"{name}_cloner_weight": float(weight) for name, weight in zip(CLONERS, trust.weights, strict=True)},
            "states_demonstrated": int(tally.is_shown.sum()),
            "teacher_overruled": float(is_overruled[tally.is_shown].mean()),
            "states_where_expert_is_overruled": int(is_overruled.sum()),
        }


def given_evidence(q: Floats, temperatures: Floats, evidence: Floats, allowed: Bools) -> Floats:
    """How far (S, A) the mean of each Q moves, given the likelihood `evidence` that its action is the best.

    If the true Q is `q` plus Gumbel noise of the scale τ, action a is the best with the chance p = softmax(q/τ)ₐ,
    and its noise then has the mean −τ·log p. Once the evidence has turned p into p′, the mean is
    τ·(p′ − p)·log p/(p − 1).
    """
    logs = among_allowed(q / temperatures, allowed)
    logs -= logs.max(axis=1, keepdims=True)
    logs = (logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))).clip(-50, -1e-9)
    before = np.exp(logs)
    after = before * evidence
    after /= after.sum(axis=1, keepdims=True)
    return temperatures * (after - before) * logs / np.expm1(logs)
