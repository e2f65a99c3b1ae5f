"""Both tables as counts over numbered states.

Notation: S states, A actions; a pair (s, a) has the number s·A + a. An outcome is a next state or, with the number
S, the end of the episode. A state that only ever ends episodes is an outcome of its own, since it may pay.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from rled.arrays import Bools, Floats, Ints
from rled.data.index import Situations, StateIndex, distinct
from rled.data.records import Demonstrations, Transitions
from rled.data.schema import Schema

MAX_EMPIRICAL_GAMMA = 0.999  # a pair that was never tried stays where it is, which has no value at γ = 1
_MAX_UNSEEN_PAIRS = 25_000
_MAX_GRID_RATIO = 30


@dataclass(frozen=True, eq=False)
class Tally:
    """`states` (S, D) are those of the tables, which `appearances` (S,) counts, and others that may exist.

    `pairs`, `outcomes` and `rewards` describe the log's rows, with rewards in units of their standard deviation.
    `moves` (S·A, S+1) counts the outcomes of each pair, the demonstrations' steps included, and
    `demonstrated` (S, A) the expert's actions. State s offers the actions `offers[u]` (U, A) with the chance
    `offer_chances[s, u]`; `offer_states` (U,) names the state of each offer, and `arrivals` (S·A, U) counts those that
    followed each pair.
    """

    schema: Schema
    states: Floats
    appearances: Ints
    terminal: Bools
    pairs: Ints
    outcomes: Ints
    rewards: Floats
    moves: sparse.csr_array
    demonstrated: Floats
    offers: Bools
    offer_states: Ints
    offer_chances: sparse.csr_array
    arrivals: sparse.csr_array

    @classmethod
    def of(
        cls,
        schema: Schema,
        demonstrations: Demonstrations,
        log: Transitions,
        listed_states: Floats | None = None,
        with_unseen: bool = True,
    ) -> "Tally":
        n_actions = schema.n_actions
        situations = Situations.of(demonstrations, log, n_actions)
        seen = distinct(situations.states)[0]
        states = (
            distinct(np.concatenate([seen, _possible_states(seen, listed_states, n_actions)]))[0]
            if with_unseen
            else seen
        )
        n_states, numbers = len(states), StateIndex.of(states).find(situations.states)
        demonstrated, origins = numbers[situations.demonstrated], numbers[situations.origins]
        successors = numbers[situations.successors]

        alive = np.concatenate([situations.demonstrated, situations.origins, situations.successors[~log.terminated]])
        is_alive = np.bincount(numbers[alive], minlength=n_states) > 0
        is_new = ~np.roll(log.continues(), 1)  # the other rows start where the row before them ended
        appearances = np.bincount(np.concatenate([demonstrated, origins[is_new], successors]), minlength=n_states)
        pairs = origins * n_actions + log.actions
        outcomes = np.where(log.terminated & is_alive[successors], n_states, successors)

        shape, shown_pairs = (n_states * n_actions, n_states + 1), demonstrated * n_actions + demonstrations.actions
        steps = np.flatnonzero(demonstrations.continues())
        moves, shown_moves = count(pairs, outcomes, shape), count(shown_pairs[steps], demonstrated[steps + 1], shape)
        if not holds_all(moves, shown_moves):
            moves = moves + shown_moves

        # A row that lists its allowed actions knows more than a mere mention of the state.
        tables = (demonstrations, situations.demonstrated), (log, situations.origins)
        listed = np.concatenate([rows[: 0 if table.allowed is None else None] for table, rows in tables])
        telling = _tells_next_offer(situations, numbers, log)
        listed = np.append(listed, situations.successors[telling])
        mentioned = alive[~np.isin(numbers[alive], numbers[listed])]
        used, uses = np.unique(np.append(listed, mentioned), return_counts=True)
        offer_states = np.concatenate([numbers[used], np.flatnonzero(~is_alive)])
        uses = np.append(uses, np.ones((~is_alive).sum()))
        probabilities = uses / np.bincount(offer_states, uses)[offer_states]
        return cls(
            schema,
            states,
            appearances,
            (appearances > 0) & ~is_alive,
            pairs,
            outcomes,
            _standardised(log),
            moves,
            np.bincount(shown_pairs, minlength=shape[0]).reshape(n_states, n_actions).astype(float),
            np.concatenate([situations.allowed[used], np.ones(((~is_alive).sum(), n_actions), dtype=bool)]),
            offer_states,
            sparse.csr_array((probabilities, (offer_states, np.arange(len(uses)))), (n_states, len(uses))),
            count(pairs[telling], np.searchsorted(used, situations.successors[telling]), (shape[0], len(uses))),
        )

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return self.schema.n_actions

    @cached_property
    def has_endings(self) -> bool:
        return bool(np.append(self.terminal, True)[self.outcomes].any())

    @cached_property
    def allowed(self) -> Bools:
        """The actions (S, A) that each state has ever offered."""
        return self.offer_chances @ self.offers > 0

    @cached_property
    def is_shown(self) -> Bools:
        """Whether (S,) the expert was seen in each state."""
        return self.demonstrated.sum(axis=1) > 0

    @cached_property
    def logged(self) -> Floats:
        """How often (S, A) the log holds each pair."""
        return np.bincount(self.pairs, minlength=self.demonstrated.size).reshape(self.demonstrated.shape).astype(float)

    @cached_property
    def mean_rewards(self) -> Floats:
        """Each pair's (S, A), or the log's where it lacks the pair."""
        sums = np.bincount(self.pairs, self.rewards, self.demonstrated.size).reshape(self.demonstrated.shape)
        return np.where(self.logged > 0, sums / self.logged.clip(1), self.rewards.mean())

    @cached_property
    def empirical_moves(self) -> sparse.csr_array:
        """The share (S·A, S) of each pair's moves that go on in each state. A pair with none stays in its own."""
        visits = self.moves.sum(axis=1)
        stays = sparse.kron(sparse.eye_array(self.n_states), np.ones((self.n_actions, 1)), format="csr")
        probabilities = self.moves[:, :-1] / visits.clip(1)[:, None] + stays * (visits == 0)[:, None]
        return sparse.csr_array(probabilities * ~self.terminal)

    @cached_property
    def inputs(self) -> Floats:
        """The states as inputs (S, F) for trees."""
        return self.schema.inputs(self.states)

    def pair_inputs(self, pairs: Ints) -> Floats:
        """The state's inputs, then the action as a number, in case its order means something, and as indicators."""
        states, actions = np.divmod(pairs, self.n_actions)
        indicators = actions[:, None] == np.arange(1, min(self.n_actions - 1, 32))
        return np.column_stack([self.inputs[states], actions, indicators])


def count(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)


def holds_all(logged: sparse.csr_array, demonstrated: sparse.csr_array) -> bool:
    """Whether the `demonstrated` moves are among the `logged`, as when demonstrations are marked rows of the log."""
    return not (demonstrated > logged).nnz


def _tells_next_offer(situations: Situations, numbers: Ints, log: Transitions) -> Bools:
    """The rows (N,) whose next state is, here or in another row, entered with less than all that it ever offers.

    Elsewhere the next offer may be a guess of the table's reader, and the state's own rows know better.
    """
    ever = count(numbers, np.arange(len(numbers)), (numbers.max() + 1, len(numbers))) @ situations.allowed > 0
    is_narrow = (situations.allowed != ever[numbers]).any(axis=1)[situations.successors] & ~log.terminated
    successors = numbers[situations.successors]
    return np.isin(successors, successors[is_narrow]) & ~log.terminated


def _standardised(log: Transitions) -> Floats:
    """The rewards at a unit spread. They are centred unless an episode ends, since a shift would then matter."""
    if not log.rewards.any():
        return log.rewards
    rewards = log.rewards / np.abs(log.rewards).max()  # so that squares neither overflow nor vanish
    if not np.ptp(rewards):
        return rewards * log.terminated.any()
    return (rewards if log.terminated.any() else rewards - rewards.mean()) / rewards.std()


def _possible_states(seen: Floats, listed: Floats | None, n_actions: int) -> Floats:
    """The `listed` states or else every combination of the columns' values, unless there are too many."""
    limit = len(seen) + _MAX_UNSEEN_PAIRS // n_actions
    if listed is not None and len(listed) <= limit:
        return listed
    levels = [np.unique(column) for column in seen.T]
    if math.prod(map(len, levels)) > min(limit, _MAX_GRID_RATIO * len(seen)):
        return seen
    varying = [i for i, values in enumerate(levels) if len(values) > 1]
    grid = seen[:1].repeat(math.prod(map(len, levels)), axis=0)
    for i, values in zip(varying, np.meshgrid(*[levels[i] for i in varying]), strict=True):
        grid[:, i] = values.ravel()
    return grid
