"""A simulator learned from the log: an ensemble that steps states forward and says where it is guessing."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from rled.algos.base import Problem
from rled.algos.planners.smooth.coverage import Coverage
from rled.algos.planners.smooth.ensemble_ridge import design
from rled.algos.planners.smooth.forecasts import Drift, Mean, Moves, Noise
from rled.algos.planners.smooth.halves import N_BLOCKS
from rled.arrays import Bools, Floats, Ints
from rled.data.folds import deal
from rled.data.records import Decisions, Demonstrations, Transitions
from rled.data.sampling import sample_rows
from rled.data.schema import Schema
from rled.data.weights import thinned
from rled.features.hinges import Hinges
from rled.streams import draw_seed
from rled.trees.forest import Forest

MIN_LOG_ROWS = 32
_N_HINGES = 128
_SAMPLE_ROWS = 50_000
_MAX_HORIZON = 200
_FEW_ENDINGS = 10


@dataclass(frozen=True, eq=False)
class Step:
    """What follows N decisions: a draw of the next state, the expected discount, and the expected reward.

    As the `doubts` grow from 0 to 1, the `cautious` reward moves to what the unknown is taken to pay.
    """

    next_states: Floats
    discounts: Floats
    rewards: Floats
    cautious: Floats
    doubts: Floats


class LearnedModel:
    """Rewards on the way and at an ending are modelled apart, so that a final prize cannot be earned at every step.

    It is `hopeful` if the unknown is taken to pay more than any logged step that goes on.
    """

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        demonstrations, log = problem.tables()
        going_on, ended = log.take(~log.terminated), log.take(log.terminated)
        self.schema, gamma = problem.schema, problem.gamma ** (going_on or log).gaps.mean()
        self.horizon = 1 if log.terminated.all() else int(np.ceil(2.5 / max(1 - gamma, 2.5 / _MAX_HORIZON)))
        self._lifetime = 1 / max(1 - gamma, 1 / _MAX_HORIZON)
        self.unknown_rate = unknown_rate(going_on.rewards, ended.rewards / self._lifetime)
        self.hopeful = bool(going_on and self.unknown_rate > going_on.rewards.max())

        sample = log.take(sample_rows(len(log), _SAMPLE_ROWS, rng))
        seen = _joined(sample, demonstrations.take(sample_rows(len(demonstrations), _SAMPLE_ROWS, rng)))
        hinges = Hinges.of(self.schema, seen.states, min(_N_HINGES, len(log) // 4), rng)
        # What the expert does is no disaster, so it is not doubted; but nor should it lose a hope's benefit.
        known = sample if self.hopeful else seen
        self._coverage = Coverage(design(hinges, known.states), known.actions, self.schema.n_actions)
        self._offers = _fit_offers(self.schema, sample, rng)

        # Episodes need not stay whole: given its state, a row's outcome is independent of the others.
        blocks = deal(len(log), N_BLOCKS, rng)
        moves = _moves(going_on, blocks[~log.terminated], demonstrations, rng)
        self._drift = Drift(hinges, moves)
        self._noise = Noise(self._drift, moves, rng)
        forecasts = [
            (going_on, going_on.rewards, blocks[~log.terminated]),
            (ended, ended.rewards, blocks[log.terminated]),
            (log, log.terminated.astype(float), blocks),
            (going_on, going_on.discounts(problem.gamma), blocks[~log.terminated]),
        ]
        self._reward, self._final_reward, self._ending, self._discount = (
            Mean(self._drift, rows, targets, own_blocks, rng)
            for rows, targets, own_blocks in problem.progress(forecasts, "learning the simulator")
        )

    def reward_variance_explained(self) -> float:
        """On held-out rows, by the worse of the two models of the reward."""
        return min(self._reward.explained, self._final_reward.explained)

    def allowed(self, states: Floats) -> Bools:
        """The actions (N, A) that the log suggests are on offer."""
        if self._offers is None:
            return np.ones((len(states), self.schema.n_actions), dtype=bool)
        shares = self._offers.predict(self.schema.inputs(states))
        return shares >= shares.max(axis=1, keepdims=True) / 2

    def step(self, member: int, states: Floats, actions: Ints, luck: Floats) -> Step:
        """One member's forecast. `luck` (N,), in [0, 1), picks the noise."""
        query = self._drift.query(member, states, actions)
        endings, doubts = self._ending(query), self._coverage.doubts(query.features, actions)
        rewards = (1 - endings) * self._reward(query) + endings * self._final_reward(query)
        unknown = self.unknown_rate * (1 - endings + endings * self._lifetime)
        discounts = (1 - endings) * self._discount(query)
        return Step(self._noise(query, luck), discounts, rewards, rewards + doubts * (unknown - rewards), doubts)


def unweighted(problem: Problem, rng: np.random.Generator) -> Problem:
    """With each table thinned by its weights, which a `LearnedModel` does not read."""
    demonstrations, log = problem.tables()
    demonstrations, log = thinned(demonstrations, 0 * demonstrations.actions, rng), thinned(log, 0 * log.actions, rng)
    return replace(problem, demonstrations=demonstrations or None, transitions=log or None)


def unknown_rate(rewards: Floats, ending_rates: Floats) -> float:
    """The reward of a step that the log knows nothing of: the worst on record.

    An ending counts as its reward spread over a lifetime. If all other steps pay the same, only the time of the
    ending matters; and if the log has hardly seen one, it must lie in the unknown, which is then worth an ending.
    """
    if len(rewards) and np.ptp(rewards) == 0 and len(ending_rates) < _FEW_ENDINGS:
        return float(min(ending_rates, default=0.0))
    return float(np.append(rewards, ending_rates).min())


def _joined(first: Decisions, second: Decisions) -> Decisions:
    return Decisions(states=np.vstack([first.states, second.states]), actions=np.append(first.actions, second.actions))


def _moves(going_on: Transitions, blocks: Ints, demonstrations: Demonstrations, rng: np.random.Generator) -> Moves:
    """Consecutive demonstrations show the dynamics too, often where the log does not go."""
    steps = np.flatnonzero(demonstrations.continues())
    next_states = np.vstack([going_on.next_states, demonstrations.states[steps + 1]])
    return Moves(
        _joined(going_on, demonstrations.take(steps)), next_states, np.append(blocks, deal(len(steps), N_BLOCKS, rng))
    )


def _fit_offers(schema: Schema, log: Transitions, rng: np.random.Generator) -> Forest | None:
    if log.allowed is None:
        return None
    model = DecisionTreeRegressor(min_samples_leaf=3, max_leaf_nodes=256, random_state=draw_seed(rng))
    return Forest.from_sklearn(model.fit(schema.inputs(log.states), log.allowed))
