"""How good a teacher is, as far as a log can tell.

The teacher means argmax(Q + σ·noise), and slips into a random action on some steps. The log gives Q̂ with the standard
error τ, so it expects the teacher to mean a with the chance softmax(Q̂/√(τ² + σ²)). No clone enters that likelihood:
a teacher who is consistent need not be good.

Q̂'s errors are alike in all states, so many demonstrations can seem to disagree with what is only one fluke. Hence one
more hypothesis: that Q̂ is worthless, and expects nothing of the teacher.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from rled.arrays import Bools, Floats, among_allowed
from rled.data.sampling import sample_rows

_ERRORS = np.r_[0, 0.1 * 2.0 ** np.arange(7)]  # σ, in the usual spread of Q between a state's actions
_ERROR_PRIOR = np.r_[0.5, np.full(7, 0.5 / 7)]
_SLIP_RATES, _SLIP_PRIOR = np.array([0.01, 0.1, 0.3]), np.array([0.6, 0.25, 0.15])
_MISJUDGED = 0.1  # the share of states in which Q̂ errs by far more than τ
_MOST_STATES = 2000


@dataclass(frozen=True)
class Grade:
    """The posterior means of σ as the `error`, in spreads of Q, and of τ²/(τ² + σ²), whose square is the `trust`.

    So a flawless teacher has the trust 1, and any other fades as the log grows.
    """

    error: float
    trust: float

    @classmethod
    def of(cls, counts: Floats, allowed: Bools, q: Floats, errors: Floats, worthless: float = 0.0) -> "Grade":
        """From the teacher's `counts` (S, A) of actions in some states, and the log's `q` (S, A) and τ (S, 1) there.

        `worthless` is the chance, given the log alone, that Q̂ is no more than noise.
        """
        rows = sample_rows(len(counts), _MOST_STATES)
        counts, allowed, q, errors = counts[rows], allowed[rows], q[rows], errors[rows] + 1e-12
        spread = np.sqrt((q.var(axis=1, where=allowed, keepdims=True) + errors**2).mean())
        variances = errors**2 + (spread * _ERRORS[:, None, None]) ** 2
        logits = among_allowed(q / np.sqrt(variances), allowed)
        by_chance = allowed / allowed.sum(axis=1, keepdims=True)
        meant = np.log((1 - _MISJUDGED) * softmax(logits, axis=-1) + _MISJUDGED * by_chance + 1e-300)
        given_meant = log_likelihoods(counts, allowed, _SLIP_RATES[:, None, None, None])
        likelihoods = logsumexp(meant + given_meant, axis=-1).sum(axis=-1)
        by_error = logsumexp(likelihoods, axis=0, b=_SLIP_PRIOR[:, None]) + np.log(_ERROR_PRIOR)
        posterior = softmax(by_error)
        trust = float(posterior @ (errors**2 / variances).mean(axis=(1, 2))) ** 2
        if_worthless = logsumexp(logsumexp(given_meant, axis=-1, b=by_chance).sum(axis=-1)[:, 0], b=_SLIP_PRIOR)
        is_worthless = float(expit(logit(worthless) + if_worthless - logsumexp(by_error)))
        return cls(float(posterior @ _ERRORS), is_worthless + (1 - is_worthless) * trust)

    def diagnostics(self) -> dict[str, float]:
        return {"teacher_error": self.error, "teacher_trust": self.trust}


def log_likelihoods(counts: Floats, allowed: Bools, slips: Floats | float) -> Floats:
    """log P(the actions shown in a state | the teacher meant to take a), for each state and a."""
    by_chance = slips / allowed.sum(axis=1, keepdims=True)
    return counts * np.log(1 - slips + by_chance) + (counts.sum(axis=1, keepdims=True) - counts) * np.log(by_chance)
