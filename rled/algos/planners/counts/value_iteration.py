"""Value iteration on the estimated model, in which the expert's evidence corrects each backup."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rled.algos.planners.counts.discounts import Discounts
from rled.algos.planners.counts.dynamics import Model
from rled.algos.planners.counts.rewards import Rewards
from rled.arrays import Floats, among_allowed, greedy
from rled.nuisance.counts import Tally

Correction = Callable[[Floats], tuple[Floats, Floats]]

_MAX_SWEEPS = 1000
_MAX_CORRECTED_SWEEPS = 150  # a correction can keep two nearly tied actions swapping places
_TOLERANCE = 1e-3
_DAMPING = 0.8  # without it, values on a cycle of states would oscillate for ever


@dataclass(frozen=True, eq=False)
class ValueIteration:
    tally: Tally
    model: Model
    rewards: Rewards
    discounts: Discounts

    def solve(self, values: Floats, correct: Correction | None = None) -> tuple[Floats, Floats]:
        """From a guess at V (S,) to V and the actions' scores (S, A).

        `correct` turns Q into the scores that choose the action, and the values that are backed up. Those are capped by
        the best uncorrected Q: a correction that could lift a value would be earned again on each round of a loop.
        Where no
        episode ends, a shift of all values changes nothing, so only their differences have to settle.
        A pair that tends to lead to better or worse offers than its next states usually make gains the difference.
        """
        tally = self.tally
        discounts, gains = self.discounts, np.zeros(len(tally.offers))
        arrivals = tally.arrivals / (1 + tally.logged.reshape(-1, 1))
        rewards = self.rewards.of_pairs + self.model.expect(self.rewards.of_outcomes)
        for _ in range(_MAX_CORRECTED_SWEEPS if correct else _MAX_SWEEPS):
            following = np.append(values, 0)
            future = discounts.of_pairs * (self.model.expect(following) + arrivals @ gains)
            q: Floats = (rewards + future + discounts.excesses @ following).reshape(tally.demonstrated.shape)
            ceilings = among_allowed(q[tally.offer_states], tally.offers).max(axis=1)
            scores, q = correct(q) if correct else (q, q)
            chosen = greedy(scores[tally.offer_states], tally.offers)
            of_offers = np.minimum(q[tally.offer_states, chosen], ceilings)
            of_states = tally.offer_chances @ of_offers
            changes, gains = np.where(tally.terminal, 0, of_states - values), of_offers - of_states[tally.offer_states]
            values = values + _DAMPING * changes
            if np.ptp(np.append(changes, 0) if tally.has_endings else changes) <= _TOLERANCE:
                break
        return values, scores

    def variances(self, values: Floats) -> Floats:
        """The posterior variance (S, A) of each Q, given the next states' values."""
        worth = self.rewards.of_outcomes + self.discounts.usual * np.append(values, 0)
        worth -= worth.mean()
        spread = (self.model.expect(worth**2) - self.model.expect(worth) ** 2).clip(0)
        return (spread * self.model.doubt + self.rewards.variances).reshape(self.tally.demonstrated.shape)
