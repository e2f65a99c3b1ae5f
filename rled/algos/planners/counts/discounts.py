"""Discounts that differ between rows, as where γ counts days and actions set the pace."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rled.arrays import Floats, total_by
from rled.nuisance.counts import Tally

_LARGEST = 0.999  # an estimated model may hold a loop that never ends, which has no value at γ = 1


@dataclass(frozen=True, eq=False)
class Discounts:
    """E[γ^Δ·V(s′) | s, a] = `of_pairs`·E[V(s′) | s, a] + `excesses`·V.

    `of_pairs` (S·A,) leans on its action's mean as on one more row. `excesses` (S·A, S+1) holds the covariance of the
    discount with each outcome, since a long wait may well lead elsewhere.
    """

    of_pairs: Floats
    excesses: sparse.csr_array

    @classmethod
    def of(cls, tally: Tally, discounts: Floats | float) -> "Discounts":
        """From each logged row's (N,), or one for all."""
        own = np.broadcast_to(np.minimum(discounts, _LARGEST), tally.pairs.shape)
        actions, n_rows = tally.pairs % tally.n_actions, 1 + tally.logged.ravel()
        of_actions = (total_by(actions, own, tally.n_actions) + own.mean()) / (1 + tally.logged.sum(axis=0))
        of_pairs = (total_by(tally.pairs, own, len(n_rows)) + np.tile(of_actions, tally.n_states)) / n_rows
        excesses = (own - of_pairs[tally.pairs]) / n_rows[tally.pairs]
        return cls(of_pairs, sparse.csr_array((excesses, (tally.pairs, tally.outcomes)), tally.moves.shape))

    @property
    def usual(self) -> float:
        return float(self.of_pairs.mean())
