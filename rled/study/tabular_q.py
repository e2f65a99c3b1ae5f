"""V^π where states recur: the model that counts give.

V(s) = Σ_a π(a|s)·mean(r + γ·V(s′)) over the rows of each pair, weighted by one over their logged probabilities. A
pair that has none takes the mean over all of its state's rows, and a state that has none the mean V at its step.
Where outcomes are random, a pair of one or two rows leans a little on its state's others too, or a chance loop among
such pairs would last for ever.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from rled.arrays import Bools, Floats, Ints, centred_by, total_by
from rled.data.folds import renumbered
from rled.data.index import distinct
from rled.data.records import Transitions
from rled.data.recurrence import VISITS
from rled.mdp.planning import discounted_sum
from rled.nuisance.cross_fit import cross_fit
from rled.nuisance.nuisances import Nuisances
from rled.nuisance.tried import tried_exactly
from rled.study.episodes import Episodes
from rled.study.target import Target
from rled.study.values import FittedValues, Values

_SMOOTHING = 0.4
_ROUNDING = 1e-9
_LARGEST_GAMMA = 1 - 1e-6  # a counted chain can hold a loop that the task does not, which has no value at γ = 1


@dataclass(frozen=True, eq=False)
class _Shares:
    """Each row's share (N,) in its state's V `under_policy` and `under_behaviour`, and each state's `guessed` (S,).

    `smoothed` (N,) is what leaning on other actions' rows adds to `under_policy`, where the pair has rows of its own.
    """

    under_policy: Floats
    under_behaviour: Floats
    guessed: Floats
    smoothed: Floats


class TabularQ:
    """A state is the values of the given `columns`."""

    def __init__(self, episodes: Episodes, nuisances: Nuisances, columns: Sequence[int]) -> None:
        self._episodes, self._nuisances, log = episodes, nuisances, episodes.log
        self.columns = columns
        states, numbers = _distinct_states(log, columns)
        self._origins, self._successors = np.split(numbers, 2)
        self._pairs = self._origins * episodes.schema.n_actions + log.actions
        position = episodes.schema.step_column
        steps = np.zeros(len(states)) if position is None else states[:, list(columns).index(position)]
        self._steps = np.unique(steps, return_inverse=True)[1]
        self._discounts = episodes.discounts.clip(max=_LARGEST_GAMMA)
        self._gamma = float(self._discounts.max()) or _LARGEST_GAMMA  # the chain holds each row's discount over this

    @cached_property
    def is_tried(self) -> Bools:
        return tried_exactly(self._origins, self._episodes.log, self._episodes.schema.n_actions)

    @cached_property
    def of_behaviour(self) -> FittedValues:
        return self._fit(None, self._episodes.weights)

    @property
    def strata(self) -> Ints:
        return self._origins

    @property
    def propensities(self) -> Floats:
        """Each action's share (N, A) of the other episodes' rows in each row's state, or else of all the rows.

        With its own among them, an episode's earlier actions would seem to foretell its later ones.
        """
        log = self._episodes.log
        taken = log.actions[:, None] == np.arange(self._episodes.schema.n_actions)
        own = renumbered(self._episodes.numbers * len(self._steps) + self._origins)
        counts = np.column_stack(
            [total_by(self._origins, each)[self._origins] - total_by(own, each)[own] for each in taken.T]
        )
        totals = counts.sum(axis=1, keepdims=True)
        return np.where(totals > 0, counts / totals.clip(1), taken.mean(axis=0))

    def on(self, episodes: Episodes, nuisances: Nuisances) -> "TabularQ":
        return TabularQ(episodes, nuisances, self.columns)

    def fit(self, parts: Sequence[tuple[Target, Bools]]) -> list[FittedValues]:
        return [self._fit(target, self._episodes.weights * rows) for target, rows in parts]

    def advantages(self, residuals: Floats) -> Floats:
        n_actions = self._episodes.schema.n_actions

        def means(rows: Bools) -> Floats:
            shares = _normalised(self._episodes.weights * rows * self._inverse_probabilities, self._pairs)
            return total_by(self._pairs, shares * residuals, len(self._steps) * n_actions).reshape(-1, n_actions)

        return cross_fit(means, self._nuisances.folds).held_out(lambda table, rows: table[self._origins[rows]])

    def innovations(self, residuals: Floats) -> Floats:
        centred = centred_by(self._pairs, residuals)
        is_rounding = np.abs(centred) <= _ROUNDING * np.abs(self._episodes.log.rewards).max()
        return np.where(is_rounding, 0.0, centred)

    def _fit(self, target: Target | None, masses: Floats) -> FittedValues:
        episodes, origins, n_states = self._episodes, self._origins, len(self._steps)
        masses = masses / masses[episodes.starts].sum()
        shares = self._shares(target, masses)
        values, chain = self._solve(shares.under_policy)
        start = total_by(origins[episodes.starts], masses[episodes.starts], chain.shape[0])
        visits, strays = np.split(discounted_sum(chain.T.tocsr(), start, self._gamma), [n_states])
        # A state with no rows stands for all those of its step alike.
        is_known = total_by(origins, masses, n_states) > 0
        visits += is_known * (strays / total_by(self._steps, is_known, len(strays)).clip(1))[self._steps]
        state_weights = visits[origins] * shares.under_behaviour
        ratios = shares.under_policy / shares.under_behaviour.clip(1e-300)

        on_all = self._values(values)
        noise, terms = self._errors(on_all.residuals, state_weights * ratios, shares, visits, strays.sum())
        untried = state_weights * shares.guessed[origins] + strays.sum() * masses / masses.sum()
        untried /= max(visits.sum(), untried.sum())
        return FittedValues(
            on_all, self._held_out(target, masses, on_all), state_weights, ratios, noise, terms, untried
        )

    def _held_out(self, target: Target | None, masses: Floats, on_all: Values) -> Values:
        """Only the doubly robust estimator needs these, and it needs whole episodes."""
        folds = self._nuisances.folds
        if not (folds.any() and self._episodes.is_nearly_complete):
            return on_all
        fits = cross_fit(
            lambda rows: self._values(self._solve(self._shares(target, masses * rows).under_policy)[0]), folds
        )
        return Values(
            fits.held_out(lambda fit, rows: fit.values[rows]), fits.held_out(lambda fit, rows: fit.residuals[rows])
        )

    def _errors(
        self, residuals: Floats, weights: Floats, shares: _Shares, visits: Floats, stray_visits: float
    ) -> tuple[Floats, dict[str, Floats]]:
        """δ at its true size, and the errors that it cannot show.

        n rows of a state show (n − 1)/n of their variance, so δ grows by √(n/(n − 1)). A lone row shows none, and errs
        as the other rows that the policy leans on do. A guess errs as another action's row does, and smoothing by as
        much as it moves the value.
        """
        origins = self._origins
        is_own = (
            (shares.guessed[origins] == 0)
            & (shares.under_policy >= shares.under_behaviour * (1 - 1e-9))
            & (weights > 0)
        )
        counts = total_by(origins, is_own, len(visits))[origins]
        noise = residuals * np.sqrt(counts.clip(2) / (counts.clip(2) - 1))
        shows_variance = is_own & (counts > 1)
        variance = residuals.var()
        if shows_variance.any():
            variance = np.average(noise[shows_variance] ** 2, weights=weights[shows_variance] ** 2 + 1e-300)
        terms = {
            "lone rows": np.sqrt(variance) * weights * is_own * (counts == 1),
            "smoothing": np.array([(visits[origins] * shares.smoothed) @ residuals]),
            "untried actions": residuals.std() * np.append(visits * shares.guessed, stray_visits),
        }
        return noise, terms

    def _shares(self, target: Target | None, masses: Floats) -> _Shares:
        n_states, origins = len(self._steps), self._origins
        of_all = _normalised(masses, origins)
        if target is None:
            return _Shares(of_all, of_all, np.zeros(n_states), 0 * of_all)
        log, n_actions = self._episodes.log, self._episodes.schema.n_actions
        within_pair = _normalised(masses * self._inverse_probabilities, self._pairs)
        following = _normalised(within_pair * target.taken(log) + of_all * target.deferred, origins)
        has_rows = total_by(self._pairs, masses, n_states * n_actions).reshape(-1, n_actions)[origins] > 0
        known = (target.probabilities * has_rows * self.is_tried).sum(axis=1)
        guessed = total_by(origins, of_all * (1 - known).round(9), n_states)
        guessed[(total_by(origins, following, n_states) == 0) & (total_by(origins, masses, n_states) > 0)] = 1
        counts = total_by(origins, following > 0, n_states)
        borrowed = np.maximum(guessed, _SMOOTHING * self._randomness / counts.clip(1) ** 2)
        others = of_all - following
        return _Shares(following + borrowed[origins] * others, of_all, guessed, (borrowed - guessed)[origins] * others)

    @cached_property
    def _inverse_probabilities(self) -> Floats:
        """Within a pair they are all equal, unless they hold what the state does not."""
        if self._episodes.log.action_probabilities is None:
            return np.ones(len(self._origins))
        return 1 / self._nuisances.behaviour.action_probabilities

    @cached_property
    def _randomness(self) -> float:
        """The share of the behaviour's residual variance that the action does not explain."""
        residuals = self._values(self._solve(self._shares(None, self._episodes.weights).under_policy)[0]).residuals
        within_pairs, within_states = (
            (centred_by(groups, residuals) ** 2).sum() / max(len(groups) - len(np.unique(groups)), 1)
            for groups in (self._pairs, self._origins)
        )
        return float(min(within_pairs / (within_states or 1), 1))

    def _solve(self, shares: Floats) -> tuple[Floats, sparse.csr_array]:
        """V (S,), and the chain over the states and then a node for the unknown ones of each step."""
        log, n_states, steps = self._episodes.log, len(self._steps), self._steps[self._origins]
        nodes = np.where(total_by(self._origins, shares, n_states) > 0, np.arange(n_states), n_states + self._steps)
        size = n_states + self._steps.max() + 1
        sources = np.append(self._origins, n_states + steps)
        masses = np.append(shares, _normalised(shares, steps))
        moves = masses * np.tile(self._discounts / self._gamma, 2)
        chain = sparse.csr_array((moves, (sources, np.tile(nodes[self._successors], 2))), (size, size))
        chain.eliminate_zeros()
        rewards = total_by(sources, masses * np.tile(log.rewards, 2), size)
        return discounted_sum(chain, rewards, self._gamma)[nodes], chain

    def _values(self, values: Floats) -> Values:
        log = self._episodes.log
        here = values[self._origins]
        return Values(here, log.rewards + self._discounts * values[self._successors] - here)


def _distinct_states(log: Transitions, columns: Sequence[int]) -> tuple[Floats, Ints]:
    """Among the states and then the next states. What is on offer is part of a state, if states recur even so."""
    states = np.concatenate([log.states[:, columns], log.next_states[:, columns]])
    if log.allowed is not None and log.next_allowed is not None:
        finer = distinct(np.hstack([states, np.concatenate([log.allowed, log.next_allowed])]))
        if VISITS * len(finer[0]) <= len(log):
            return finer
    return distinct(states)


def _normalised(masses: Floats, groups: Ints) -> Floats:
    return masses / total_by(groups, masses)[groups].clip(1e-300)
