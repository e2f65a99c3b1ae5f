"""V^π where states recur: the model that counts give.

V(s) = Σ_a π(a|s)·mean(r + γ·V(s′)) over the rows of each pair. A pair that has none takes the mean over all of its
state's rows, and a state that has none the mean V at its step. Where outcomes are random, a pair of one or two
rows leans a little on its state's others too, or a chance loop among such pairs would last for ever.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from rled.arrays import Floats, Ints, total_by
from rled.data.index import distinct
from rled.mdp.planning import discounted_sum
from rled.ope.fitted_q import FittedQ, Values
from rled.ope.logged import Logged
from rled.ope.targets import Target

_SMOOTHING = 0.4
_LARGEST_GAMMA = 1 - 1e-6  # a counted chain can hold a loop that the task does not, which has no value at γ = 1


class TabularQ:
    def __init__(self, logged: Logged) -> None:
        self._logged, log = logged, logged.log
        states, numbers = distinct(np.concatenate([log.states, log.next_states]))
        self._origins, self._successors = np.split(numbers, 2)
        self._pairs = self._origins * logged.schema.n_actions + log.actions
        position = logged.schema.step_column
        self._steps = np.unique(
            np.zeros(len(states)) if position is None else states[:, position], return_inverse=True
        )[1]
        self._gamma = min(logged.gamma, _LARGEST_GAMMA)

    def fit(self, target: Target | None) -> FittedQ:
        """None stands for the logged behaviour."""
        logged, n_states = self._logged, len(self._steps)
        shares, guessed = self._shares(target, logged.weights)
        values, chain = self._solve(shares)
        start = total_by(self._origins[logged.starts], logged.weights[logged.starts], chain.shape[0])
        visits = discounted_sum(chain.T.tocsr(), start, self._gamma)
        weights = visits[self._origins] * shares + visits[n_states + self._steps[self._origins]] * self._step_shares(
            shares
        )
        on_all, held_out = self._values(values), self._values(values)
        for fold in np.unique(logged.folds) if logged.folds.any() and logged.is_nearly_complete else ():
            rows = logged.folds == fold
            others = self._values(self._solve(self._shares(target, logged.weights * ~rows)[0])[0])
            held_out.values[rows], held_out.residuals[rows] = others.values[rows], others.residuals[rows]

        # n rows show only (n − 1)/n of their own variance. A guess errs as another action's row does.
        is_tried = (guessed[self._origins] == 0) & (True if target is None else target.taken(logged.log) > 0)
        counts, guesses = total_by(self._origins, is_tried, n_states), visits[:n_states] * guessed
        freedom = is_tried.sum() - np.count_nonzero(counts)
        own = (on_all.residuals[is_tried] ** 2).sum() / freedom if freedom else on_all.residuals.var()
        unseen = own * (weights**2 / counts.clip(1)[self._origins]).sum()
        unseen += on_all.residuals.var() * (guesses @ guesses + visits[n_states:].sum() ** 2)
        return FittedQ(on_all, held_out, weights, unseen, (guesses.sum() + visits[n_states:].sum()) / visits.sum())

    def _shares(self, target: Target | None, masses: Floats) -> tuple[Floats, Floats]:
        """Each row's share (N,) in its state's V, and the share (S,) of each state's V that is a guess."""
        n_states, origins = len(self._steps), self._origins
        of_all = _normalised(masses, origins)
        if target is None:
            return of_all, np.zeros(n_states)
        n_actions = target.chances.shape[1]
        following = _normalised(_normalised(masses, self._pairs) * target.taken(self._logged.log), origins)
        is_untried = total_by(self._pairs, masses, n_states * n_actions).reshape(-1, n_actions) == 0
        guessed = total_by(
            origins, of_all * (1 - (target.chances * ~is_untried[origins]).sum(axis=1)).round(12), n_states
        )
        guessed[(total_by(origins, following, n_states) == 0) & (total_by(origins, masses, n_states) > 0)] = 1
        counts = total_by(origins, following > 0, n_states)
        borrowed = np.maximum(guessed, _SMOOTHING * self._randomness / counts.clip(1) ** 2)
        return following + borrowed[origins] * (of_all - following), guessed

    @cached_property
    def _randomness(self) -> float:
        """The share of the behaviour's residual variance that the action does not explain."""
        residuals = self._values(self._solve(self._shares(None, self._logged.weights)[0])[0]).residuals
        within = []
        for groups in (self._pairs, self._origins):
            means = total_by(groups, _normalised(np.ones(len(groups)), groups) * residuals)
            within.append(((residuals - means[groups]) ** 2).sum() / max(len(groups) - len(np.unique(groups)), 1))
        return float(min(within[0] / (within[1] or 1), 1))

    def _step_shares(self, shares: Floats) -> Floats:
        return _normalised(shares, self._steps[self._origins])

    def _solve(self, shares: Floats) -> tuple[Floats, sparse.csr_array]:
        """V (S,), and the chain over the states and then a node for the unknown ones of each step."""
        log, n_states = self._logged.log, len(self._steps)
        nodes = np.where(total_by(self._origins, shares, n_states) > 0, np.arange(n_states), n_states + self._steps)
        size = n_states + self._steps.max() + 1
        sources = np.append(self._origins, n_states + self._steps[self._origins])
        masses = np.append(shares, self._step_shares(shares))
        moves = masses * np.tile(~log.terminated, 2)
        chain = sparse.csr_array((moves, (sources, np.tile(nodes[self._successors], 2))), (size, size))
        chain.eliminate_zeros()
        return discounted_sum(chain, total_by(sources, masses * np.tile(log.rewards, 2), size), self._gamma)[
            nodes
        ], chain

    def _values(self, values: Floats) -> Values:
        log = self._logged.log
        here = values[self._origins]
        return Values(here, log.rewards + self._gamma * ~log.terminated * values[self._successors] - here)


def _normalised(masses: Floats, groups: Ints) -> Floats:
    return masses / total_by(groups, masses)[groups].clip(1e-300)
