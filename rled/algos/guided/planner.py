"""Value iteration on the estimated model, in which the expert's evidence corrects each backup."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from rled.algos.guided.dynamics import Model
from rled.algos.guided.rewards import Rewards
from rled.algos.guided.tally import Tally
from rled.arrays import Bools, Floats

_MAX_SWEEPS = 2000
_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Planner:
    tally: Tally
    model: Model
    rewards: Rewards
    gamma: float

    def solve(self, values: Floats, correct: Callable[[Floats], Floats] = lambda q: q) -> tuple[Floats, Floats]:
        tally, scale = self.tally, self.tally.rewards.std() or 1
        for _ in range(_MAX_SWEEPS):
            q: Floats = self.rewards.of_pairs + self.model.expect(self._worth(values))
            q = correct(q.reshape(tally.shown.shape))
            best = tally.offer_chances @ np.where(tally.offers, q[tally.offer_states], -np.inf).max(axis=1)
            changes, values = np.where(tally.terminal, 0, best - values), np.where(tally.terminal, 0, best)
            if np.ptp(np.append(changes, [0] * self.ends)) <= _TOLERANCE * scale:
                break
        return values, q

    @property
    def ends(self) -> int:
        return int((self.tally.outcomes == self.tally.n_states).any())

    def errors(self, values: Floats) -> Floats:
        """The standard error (S, A) of each Q."""
        worth = self._worth(values)
        worth -= worth.mean()
        spread = (self.model.expect(worth**2) - self.model.expect(worth) ** 2).clip(0)
        return np.sqrt(spread * self.model.doubt + self.rewards.variances).reshape(self.tally.shown.shape)

    def _worth(self, values: Floats) -> Floats:
        return self.rewards.of_outcomes + self.gamma * np.append(values, 0)


def given_evidence(q: Floats, temperatures: Floats, evidence: Floats, allowed: Bools) -> Floats:
    logs = special.log_softmax(np.where(allowed, q / temperatures, -np.inf), axis=1).clip(-50, -1e-9)
    before = np.exp(logs)
    after = before * evidence
    after /= after.sum(axis=1, keepdims=True)
    return q + temperatures * (after - before) * logs / np.expm1(logs)
