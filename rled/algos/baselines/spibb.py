"""Safe policy improvement with baseline bootstrapping (Laroche, Trichelair and Tachet des Combes, 2019)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rled.algos.base import Algorithm, Fit, Need, Problem
from rled.arrays import Bools, Floats
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.errors import RledError
from rled.mdp.planning import evaluate_policy
from rled.nuisance.cloners import fit_forest
from rled.nuisance.counts import MAX_EMPIRICAL_GAMMA, Tally
from rled.policies.kinds import StochasticPolicy
from rled.policies.scorers import TableScores
from rled.settings import Count, Positive
from rled.streams import draw_seed

_MAX_ITERATIONS = 200
_N_TREES = 20


@dataclass(frozen=True)
class SPIBB(Algorithm):
    """Policy iteration in the empirical MDP, over the policies that follow the baseline π_b on rare pairs.

    A pair is rare if the log holds it under N_∧ = `min_count` times. There π(a|s) is `equal` to π_b(a|s), or `at_most`
    that: the paper's Π_b and Π_≤b. The paper is given π_b. Here it is estimated from counts (Simão et al., 2020), with
    a demonstration worth `expert_weight` rows of the log. In a state where no action was seen, a forest imitates π.
    """

    min_count: Count = 1
    rare_pairs: Literal["equal", "at_most"] = "at_most"
    expert_weight: Positive = 100.0

    needs = Need.TRANSITIONS
    uses = Need.DEMONSTRATIONS
    groups_categories = True

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        tally = Tally.of(problem.schema, *problem.tables(), problem.states)
        masses = tally.logged + self.expert_weight * tally.demonstrated
        known = masses.any(axis=1)
        masses[~known] = tally.allowed[~known]
        policy = baseline = masses / masses.sum(axis=1, keepdims=True)
        gamma, is_rare = min(problem.gamma, MAX_EMPIRICAL_GAMMA), tally.logged < self.min_count
        for _ in range(_MAX_ITERATIONS):
            values = evaluate_policy(tally.empirical_moves, tally.mean_rewards, gamma, policy)
            q = tally.mean_rewards + gamma * (tally.empirical_moves @ values).reshape(policy.shape)
            improved = greedy_projection(q, baseline, is_rare, self.rare_pairs == "equal")
            is_better = ((improved - policy) * q).sum(axis=1) > 1e-9 * np.abs(q).max()
            if not is_better.any():
                break
            policy = np.where(is_better[:, None], improved, policy)

        states, seed = tally.states[known], draw_seed(rng)
        likeliest = Decisions(states=states, actions=policy[known].argmax(axis=1))
        scores = TableScores.of(states, policy[known], fit_forest(problem.schema, likeliest, seed, _N_TREES))
        return Fit(StochasticPolicy(scores, seed))

    def check(self, schema: Schema) -> None:
        if not schema.finite:
            raise RledError("spibb counts visits, so it needs states that recur; try guided or fqi")


def greedy_projection(q: Floats, baseline: Floats, is_rare: Bools, keeps_rare: bool) -> Floats:
    """The π (S, A) with the largest Σ_a π·Q in each state, where π ≤ π_b on rare pairs, or π = π_b if it `keeps_rare`.

    The free probability goes to the actions in the order of Q, each taking as much as it may.
    """
    fixed = baseline * is_rare * keeps_rare
    order = np.argsort(-q, axis=1, kind="stable")
    room = np.take_along_axis(np.where(is_rare, baseline - fixed, 1.0), order, axis=1)
    given = np.minimum(room.cumsum(axis=1), (1 - fixed.sum(axis=1, keepdims=True)).clip(0))
    return fixed + np.take_along_axis(np.diff(given, axis=1, prepend=0), order.argsort(axis=1), axis=1)
