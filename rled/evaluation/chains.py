"""The Markov chain that a policy makes of a log, and its value under a Bayesian bootstrap of the rows.

A node is a set of states that are treated alike. Its rows are those in which the log acted as the policy would.
With K such nodes, the number K stands for all that the log knows nothing about, and K + 1 for an episode's end.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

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


class _Model(NamedTuple):
    """The transposed chances (K, K) of moving, the mean `rewards` (K,), and the chances (K,) of reaching node K."""

    arrivals: sparse.csr_array
    rewards: Floats
    leaks: Floats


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
        model = self._mean_model(weights)
        has_rows = np.bincount(self._nodes, weights, self.n_nodes) > 0
        payoffs = np.where(has_rows, model.rewards + self.gamma * unknown * model.leaks, unknown)
        return np.append(discounted_sum(model.arrivals.T.tocsr(), payoffs, self.gamma), [unknown, 0])

    def plain(self, starts: Ints) -> tuple[float, float]:
        """From the rows `starts`: the reward gathered among known nodes, and the discounted chance of leaving them."""
        return self._outcome(self._mean_model(np.ones(len(self.rows))), starts, np.ones(len(starts)))

    def flows(self, starts: Ints) -> tuple[Floats, Floats]:
        """For each row (N,): the discounted visits that leave its state less those that start there, and those that
        reach its next state. Were the states of a node all the same, the two would balance in every state.
        """
        leaving, known_starts = np.zeros(len(self.origins)), starts[self.origins[starts] < self.n_nodes]
        start = np.bincount(self.origins[known_starts], minlength=self.n_nodes) / len(starts)
        visits = discounted_sum(self._mean_model(np.ones(len(self.rows))).arrivals, start, self.gamma)
        leaving[self.rows] = (visits / self._sizes)[self._nodes]
        reaching = self.gamma * leaving * (self.successors < self.n_nodes)
        leaving[known_starts] -= 1 / len(starts)
        return leaving, reaching

    def redrawn(self, starts: Ints, seed: int) -> tuple[float, float]:
        """`plain` in one of the worlds that the log leaves possible.

        A row's weight depends on the seed and its number alone, so that two policies meet the same worlds. A
        bootstrap knows only the outcomes that it has seen, so a node may get an end, or else an outcome borrowed
        from any row. Its reward gets the variance σ²·2/(n(n+1)) by which a bootstrap of n rows falls short of σ²/n.
        """
        (weights,), (start_weights,) = -np.log(_uniforms(self.rows, seed, [0])), -np.log(_uniforms(starts, seed, [1]))
        chance, size, donor, noise = _uniforms(self._first_rows, seed, [2, 3, 4, 5])
        ends, borrows = chance < self._unseen_ends, chance > 1 - self._novelty
        borrowed = self.successors[self.rows[(donor * len(self.rows)).astype(int)]]
        model = self._model(weights, -np.log(size) * (ends | borrows), np.where(ends, self.n_nodes + 1, borrowed))
        spread = np.sqrt(self._reward_variance * 2 / (self._sizes * (self._sizes + 1)))
        return self._outcome(
            model._replace(rewards=model.rewards + special.ndtri(noise) * spread), starts, start_weights
        )

    def _mean_model(self, weights: Floats) -> _Model:
        return self._model(weights, self._unseen_ends, np.full(self.n_nodes, self.n_nodes + 1))

    def _model(self, weights: Floats, extra_weights: Floats, extra_successors: Ints) -> _Model:
        """Beside its rows, each node has one extra outcome."""
        size, (sources, targets, edge_of_row) = self.n_nodes, self._edges
        masses = np.bincount(edge_of_row, weights, len(sources))
        totals = np.bincount(sources, masses, size)
        rewards = np.bincount(self._nodes, weights * self._rewards, size) / np.where(totals > 0, totals, 1)
        sources, targets = np.append(sources, np.arange(size)), np.append(targets, extra_successors)
        chances = np.append(masses, extra_weights) / np.where(totals > 0, totals + extra_weights, np.inf)[sources]
        stays = (targets < size) & (chances > 0)
        arrivals = sparse.csr_array((chances[stays], (targets[stays], sources[stays])), (size, size))
        return _Model(arrivals, rewards, np.bincount(sources, chances * (targets == size), size).astype(float))

    def _outcome(self, model: _Model, starts: Ints, weights: Floats) -> tuple[float, float]:
        start = np.bincount(self.origins[starts], weights, self.n_nodes + 1) / weights.sum()
        visits = discounted_sum(model.arrivals, start[:-1], self.gamma)
        return float(visits @ model.rewards), float(start[-1] + self.gamma * visits @ model.leaks)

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
    def _unseen_ends(self) -> Floats:
        """Where ends are rare, nodes that show none would make the chain too long-lived.

        They hide about as many as there are nodes that show one. Each gets its part, up to Jeffreys' prior of 1/2.
        """
        ends = np.bincount(self._nodes, self.successors[self.rows] > self.n_nodes, self.n_nodes)
        once = ((ends == 1) & (self._sizes > 1)).sum()
        sizes = self._sizes * (ends == 0)
        return np.minimum(once * sizes / max(sizes.sum(), 1), 1) / 2

    @cached_property
    def _reward_variance(self) -> float:
        means = np.bincount(self._nodes, self._rewards, self.n_nodes) / self._sizes
        squares = ((self._rewards - means[self._nodes]) ** 2).sum()
        return float((squares + self.rewards.var()) / (len(self.rows) - self.n_nodes + 1))


def _uniforms(rows: Ints, seed: int, purposes: list[int]) -> Floats:
    """For each purpose and row, a number strictly between 0 and 1 that does not depend on the other rows."""
    salts = scramble(np.array(purposes, dtype=np.uint64) + np.uint64(seed))
    return ((scramble(rows.astype(np.uint64) ^ salts[:, None]) >> np.uint64(12)) + 0.5) / 2**52
