"""Which actions a table takes in which states, generalised to similar states."""

from dataclasses import replace

import numpy as np
from scipy import sparse, special

from rled.algos.planners.counts.dirichlet import log_evidence
from rled.algos.planners.counts.evidence_trees import N_FOLDS, FoldedForest
from rled.arrays import Floats, Ints
from rled.data.folds import deal
from rled.nuisance.counts import Tally
from rled.policies.scorers import ForestScores
from rled.trees.forest import Forest

_MAX_ROWS = 5000
_TREES = 2
_FOREST_WEIGHTS = 2.0 ** np.arange(-2, 11)


def behaviour_ratios(tally: Tally, rng: np.random.Generator) -> Floats:
    """The chance (S, A) of each action in the log, over its chance under random play: 1 everywhere in a random log."""
    states, actions = sample_rows(tally.logged, rng)
    guesses = imitate(tally, states, actions, rng)(tally.states) * tally.allowed + 1e-12
    guesses /= guesses.sum(axis=1, keepdims=True)
    masses = tally.logged + _weight_in_rows(guesses, tally.logged) * guesses
    return masses / masses.sum(axis=1, keepdims=True) * tally.allowed.sum(axis=1, keepdims=True)


def _weight_in_rows(guesses: Floats, counts: Floats) -> float:
    """α, if each state's chances are Dirichlet(α·guesses). It is large in a random log, whose gaps are mere luck."""
    seen = sparse.coo_array(counts)
    evidence = log_evidence(seen, guesses[seen.row, seen.col], _FOREST_WEIGHTS).sum(axis=0)
    return float(np.exp(special.softmax(evidence) @ np.log(_FOREST_WEIGHTS)))


def imitate(tally: Tally, states: Ints, actions: Ints, rng: np.random.Generator) -> ForestScores:
    """Trees that give the chance of each action. Where the states say nothing about it, they do not split."""
    taken, classes = np.unique(actions, return_inverse=True)
    folded = FoldedForest.grow(tally.inputs[states], classes[None], deal(len(states), N_FOLDS, rng), _TREES, 0.0, rng)
    forest = Forest.weighted_sum(folded.forests, [1 / len(folded.forests)] * len(folded.forests))
    return ForestScores(tally.schema, replace(forest, values=forest.values @ np.eye(tally.n_actions)[taken]))


def sample_rows(counts: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The states and actions of the rows that `counts` (S, A) stand for, or of a sample of them."""
    pairs = np.repeat(np.arange(counts.size), counts.ravel().astype(int))
    return np.divmod(rng.permutation(pairs)[:_MAX_ROWS], counts.shape[1])
