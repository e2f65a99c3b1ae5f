"""The Markov chain that a policy makes of a log, and its value under a Bayesian bootstrap of the rows.

A node is a set of states that are treated alike. Its rows are those in which the log acted as the policy would.
With K such nodes, the number K stands for all that the log knows nothing about, and K + 1 for an episode's end.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from rled.arrays import Bools, Floats, Ints
from rled.data.index import scramble
from rled.data.records import Transitions
from rled.mdp.planning import discounted_sum

NOWHERE = -1
"""The label of a state about which the log says nothing."""

# A chain counted from a log can hold a loop that the real task does not, which would have no value at γ = 1.
_LARGEST_GAMMA = 1 - 1e-6
_POOLED_ROWS = 3


@dataclass(frozen=True, eq=False)
class Chain:
    """`origins` and `successors` (N,) give each row's two nodes, and `rows` those that are counted."""

    origins: Ints
    successors: Ints
    rows: Ints
    rewards: Floats
    n_nodes: int
    gamma: float

    @classmethod
    def of(cls, labels: Ints, next_labels: Ints, counts: Bools, log: Transitions, gamma: float) -> "Chain":
        """States that share a label share a node, if any of their rows `counts`."""
        rows = np.flatnonzero(counts & (labels != NOWHERE))
        known = np.unique(labels[rows])

        def nodes(some: Ints) -> Ints:
            return np.where(np.isin(some, known), np.searchsorted(known, some), len(known))

        successors = np.where(log.terminated, len(known) + 1, nodes(next_labels))
        return cls(nodes(labels), successors, rows, log.rewards, len(known), min(gamma, _LARGEST_GAMMA))

    def values(self, weights: Floats, unknown: float) -> Floats:
        """The value (K + 2,) of each node, with `weights` on the counted rows. A node without weight is `unknown`."""
        moves, rewards, totals = self._model(weights)
        payoffs = np.where(totals > 0, rewards + self.gamma * unknown * moves[:, [self.n_nodes]].sum(axis=1), unknown)
        return np.append(discounted_sum(moves[:, : self.n_nodes], payoffs, self.gamma), [unknown, 0])

    def plain(self, starts: Ints) -> tuple[float, float]:
        """From the rows `starts`: the reward gathered among known nodes, and the discounted chance of leaving them."""
        moves, rewards, _ = self._model(np.ones(len(self.rows)))
        return self._outcome(moves, rewards, starts, np.ones(len(starts)))

    def redrawn(self, starts: Ints, seed: int) -> tuple[float, float]:
        """`plain` in one of the worlds that the log leaves possible.

        A row's weight depends on the seed and its number alone, so that two policies meet the same worlds. A
        bootstrap knows only the outcomes that it has seen, so a node may get one more, borrowed from any row, and
        its reward gets the variance σ²·2/(n(n+1)) by which a bootstrap of n rows falls short of σ²/n.
        """
        weights = -np.log(_uniforms(self.rows, seed, 0))
        chance, size, donor, noise = (_uniforms(self._first_rows, seed, purpose) for purpose in (1, 2, 3, 4))
        donors = self.successors[self.rows[(donor * len(self.rows)).astype(int)]]
        moves, rewards, _ = self._model(weights, (-np.log(size) * (chance < self._novelty), donors))
        rewards += special.ndtri(noise) * np.sqrt(self._reward_variance * 2 / (self._sizes * (self._sizes + 1)))
        return self._outcome(moves, rewards, starts, -np.log(_uniforms(starts, seed, 5)))

    def _model(
        self, weights: Floats, extra: tuple[Floats, Ints] | None = None
    ) -> tuple[sparse.csr_array, Floats, Floats]:
        """The chances (K, K + 2) of moving, the mean rewards (K,) and the total weights (K,)."""
        sources, targets, edge_of_row = self._edges
        masses = np.bincount(edge_of_row, weights, len(sources))
        totals = np.bincount(sources, masses, self.n_nodes).astype(float)
        rewards = np.bincount(self._nodes, weights * self._rewards, self.n_nodes) / np.where(totals > 0, totals, 1)
        if extra is not None:
            sources, targets = np.append(sources, np.arange(self.n_nodes)), np.append(targets, extra[1])
            masses, totals = np.append(masses, extra[0]), totals + extra[0]
        chances = masses / np.where(totals > 0, totals, 1)[sources]
        return sparse.csr_array((chances, (sources, targets)), (self.n_nodes, self.n_nodes + 2)), rewards, totals

    def _outcome(self, moves: sparse.csr_array, rewards: Floats, starts: Ints, weights: Floats) -> tuple[float, float]:
        start = np.bincount(self.origins[starts], weights, self.n_nodes + 1) / weights.sum()
        visits = discounted_sum(moves[:, : self.n_nodes].T.tocsr(), start[:-1], self.gamma)
        return float(visits @ rewards), float(start[-1] + self.gamma * (visits @ moves)[self.n_nodes])

    @cached_property
    def _nodes(self) -> Ints:
        return self.origins[self.rows]

    @cached_property
    def _rewards(self) -> Floats:
        return self.rewards[self.rows]

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self._nodes, minlength=self.n_nodes)

    @cached_property
    def _first_rows(self) -> Ints:
        return self.rows[np.unique(self._nodes, return_index=True)[1]]

    @cached_property
    def _edges(self) -> tuple[Ints, Ints, Ints]:
        width = self.n_nodes + 2
        edges, edge_of_row = np.unique(self._nodes * width + self.successors[self.rows], return_inverse=True)
        return edges // width, edges % width, edge_of_row

    @cached_property
    def _novelty(self) -> Floats:
        """Outcomes seen once tell how likely unseen ones are (Good, 1953). Small nodes lean on the others."""
        sources, _, edge_of_row = self._edges
        once = np.bincount(sources, np.bincount(edge_of_row, minlength=len(sources)) == 1, self.n_nodes)
        once, repeats = np.minimum(once, 1), self._sizes - 1
        pooled = (once[repeats > 0].sum() + 1) / ((repeats > 0).sum() + 1)
        return (once * repeats + pooled * _POOLED_ROWS) / (repeats + _POOLED_ROWS)

    @cached_property
    def _reward_variance(self) -> float:
        means = np.bincount(self._nodes, self._rewards, self.n_nodes) / self._sizes
        squares = ((self._rewards - means[self._nodes]) ** 2).sum()
        return float((squares + self.rewards.var()) / (len(self.rows) - self.n_nodes + 1))


def _uniforms(rows: Ints, seed: int, purpose: int) -> Floats:
    """A number strictly between 0 and 1 for each row, the same whichever other rows are asked about."""
    salt = scramble(scramble(np.array([seed], dtype=np.uint64)) + np.uint64(purpose))
    return ((scramble(rows.astype(np.uint64) ^ salt) >> np.uint64(12)) + 0.5) / 2**52
