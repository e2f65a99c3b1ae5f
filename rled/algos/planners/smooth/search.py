"""Improving linear rules in the learned simulator, by keeping the best and breeding from them."""

from dataclasses import replace

import numpy as np

from rled.algos.planners.smooth.rollouts import Rollouts
from rled.arrays import Floats, Ints
from rled.policies.votes import VoteScores

_N_KEPT = 8
_N_BRED = 56
_N_EPISODES = 6
_N_GENERATIONS = 2


def keep_best(rules: VoteScores, trials: Rollouts, rng: np.random.Generator) -> VoteScores:
    """The committee of the rules with the highest cautious returns."""

    def team(numbers: Ints, states: Floats) -> Floats:
        return np.einsum("nf,nfa->na", rules.features(states), rules.weights[numbers]) + rules.offsets[numbers]

    returns = trials.run(team, len(rules.weights), _N_EPISODES, rng).cautious.mean(axis=1)
    best = np.argsort(-returns, kind="stable")[:_N_KEPT]
    return replace(rules, weights=rules.weights[best], offsets=rules.offsets[best])


def evolve(rules: VoteScores, trials: Rollouts, rng: np.random.Generator) -> VoteScores:
    """Descendants of `rules`, which answer to the simulator alone. With demonstrations they earn nothing."""
    for _ in range(_N_GENERATIONS):
        rules = keep_best(_breed(rules, rng), trials, rng)
    return rules


def _breed(parents: VoteScores, rng: np.random.Generator) -> VoteScores:
    """The parents, then children of the same length: a blend of two of them, with a small or a large mutation."""
    genes = np.concatenate([parents.weights, parents.offsets[:, None]], axis=1)
    mothers, fathers = genes[rng.integers(len(genes), size=(2, _N_BRED))]
    mutations = rng.normal(size=mothers.shape) * (rng.random((*mothers.shape[:2], 1)) < 0.5)
    sizes = 10 ** rng.uniform(-1.2, 0, size=(_N_BRED, 1, 1))
    children = _unit(_unit(mothers + fathers) + sizes * _unit(mutations - mutations.mean(axis=2, keepdims=True)))
    genes = np.concatenate([genes, children * np.linalg.norm(genes[0])])
    return replace(parents, weights=genes[:, :-1], offsets=genes[:, -1])


def join(committees: list[VoteScores]) -> VoteScores:
    """One committee of all the rules, which must share their features."""
    weights, offsets = zip(*((rules.weights, rules.offsets) for rules in committees), strict=True)
    return replace(committees[0], weights=np.concatenate(weights), offsets=np.concatenate(offsets))


def _unit(genes: Floats) -> Floats:
    return genes / (np.linalg.norm(genes, axis=(1, 2), keepdims=True) + 1e-9)
