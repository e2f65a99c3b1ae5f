"""What the demonstrations say about the best action, and how far to believe them.

The expert means to take the best action, except in a share of states where it is `mistaken`, and `slips` into a
random action on a share of its steps. Cloners guess what it means to do in the states where it was not seen.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from rled.algos.clone import fit_logistic
from rled.algos.guided.evidence_trees import FoldedForest, deal
from rled.algos.guided.knobs import K
from rled.algos.guided.tally import Tally
from rled.arrays import Bools, Floats, Ints
from rled.data.records import Decisions

_DRAWS = 1024
_MAX_CHECKED_PAIRS = 2000
_MAX_ROWS = 5000
_FULLY_GROWN = -1e3
CLONERS = ("forest", "linear", "log")


@dataclass(frozen=True, eq=False)
class Cloners:
    """The log chances (S, A, cloners) of each action: from all demonstrations, and without the state's own."""

    guesses: Floats
    held_out: Floats

    @classmethod
    def fit(cls, tally: Tally, rng: np.random.Generator) -> "Cloners":
        folds = np.zeros(tally.n_states, dtype=int)
        demonstrated = np.flatnonzero(tally.shown.any(axis=1))
        folds[demonstrated] = deal(len(demonstrated), rng)
        # A state counts once however long the expert stayed there.
        states, actions = _rows(np.ceil(tally.shown / tally.shown.max(axis=1, keepdims=True).clip(1) - 0.5), rng)
        forest = _forest(tally, states, actions, folds[states], _FULLY_GROWN, 8, rng)
        linear = np.zeros((2, *tally.shown.shape))
        decisions = Decisions(states=tally.states[states], actions=actions)
        for fold in np.unique(folds[states]):
            if (others := folds[states] != fold).any():
                chances = fit_logistic(tally.schema, decisions.take(others), 0)(tally.states)
                linear[0] += chances / len(np.unique(folds[states]))
                linear[1, folds == fold] = chances[folds == fold]
        guesses = [_chances(forest, tally, actions, None), linear[0]]
        held_out = [_chances(forest, tally, actions, folds), linear[1]]

        states, actions = _rows(tally.logged, rng)
        habits: Floats = np.zeros(tally.shown.shape)
        if len(states) and K.habit:
            habits = _chances(
                _forest(tally, states, actions, deal(len(states), rng), K.habit_cost, 2, rng), tally, actions, None
            )
            habits = (tally.logged + K.habit_n * habits) / (tally.logged.sum(axis=1, keepdims=True) + K.habit_n)
        return cls(
            *(np.log(np.stack([*part, habits], axis=-1) + K.floor / tally.n_actions) for part in (guesses, held_out))
        )


@dataclass(frozen=True, eq=False)
class Trust:
    """The posterior means of the expert's faults, of each cloner's weight and of a factor on the model's doubt."""

    slips: float
    mistaken: float
    weights: Floats
    doubt_factor: float

    @classmethod
    def fit(cls, tally: Tally, cloners: Cloners, logits: Floats, rng: np.random.Generator) -> "Trust":
        """Weighs draws from the prior by the likelihood of the demonstrations. `logits` (S, A) is the model's Q/τ."""
        states = rng.permutation(np.flatnonzero(tally.shown.any(axis=1)))[: _MAX_CHECKED_PAIRS // tally.n_actions + 1]
        shown, allowed = tally.shown[states], tally.allowed[states]
        levels = stats.qmc.Sobol(3 + len(CLONERS), seed=rng).random(_DRAWS).T
        slips, mistaken = (special.betaincinv(0.5, K.fault_b, level) for level in levels[:2])
        factors = np.exp(K.factor_sd * special.ndtri(levels[2]))
        weights = -np.log1p(-levels[3:].T) * K.weights

        cloned = np.where(allowed, np.einsum("sac,dc->dsa", cloners.held_out[states], weights), -np.inf)
        informed = special.softmax(cloned + logits[states] / factors[:, None, None], axis=-1)
        meant = informed + mistaken[:, None, None] * (special.softmax(cloned, axis=-1) - informed)
        likelihoods = _log_likelihoods(shown, allowed, slips[:, None, None])
        totals = special.logsumexp(likelihoods + np.log(meant + 1e-300), axis=-1).sum(axis=1)
        posterior = special.softmax(totals)
        return cls(posterior @ slips, posterior @ mistaken, posterior @ weights, np.exp(posterior @ np.log(factors)))

    def evidence(self, tally: Tally, cloners: Cloners) -> Floats:
        """The likelihood (S, A), up to a factor in each state, that an action is the best one."""
        guesses = np.where(tally.shown.sum(axis=1)[:, None, None] > 0, cloners.held_out, cloners.guesses)
        logits = K.clone_gain * guesses @ self.weights + _log_likelihoods(tally.shown, tally.allowed, self.slips)
        meant = special.softmax(np.where(tally.allowed, logits, -np.inf), axis=1)
        return (1 - self.mistaken) * meant + self.mistaken / tally.allowed.sum(axis=1, keepdims=True)


def _log_likelihoods(shown: Floats, allowed: Bools, slips: Floats | float) -> Floats:
    """log P(the actions shown in a state | the expert meant to take a), for each state and a."""
    by_chance = slips / allowed.sum(axis=1, keepdims=True)
    return shown * np.log(1 - slips + by_chance) + (shown.sum(axis=1, keepdims=True) - shown) * np.log(by_chance)


def _rows(counts: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    pairs = np.repeat(np.arange(counts.size), counts.ravel().astype(int))
    return np.divmod(rng.permutation(pairs)[:_MAX_ROWS], counts.shape[1])


def _forest(
    tally: Tally, states: Ints, actions: Ints, folds: Ints, split_cost: float, n_trees: int, rng: np.random.Generator
) -> FoldedForest:
    classes = np.unique(actions, return_inverse=True)[1]
    return FoldedForest.grow(tally.inputs[states], classes[None], folds, n_trees, split_cost, rng)


def _chances(forest: FoldedForest, tally: Tally, actions: Ints, folds: Ints | None) -> Floats:
    chances = np.zeros(tally.shown.shape)
    chances[:, np.unique(actions)] = forest.predict(tally.inputs, folds)
    return chances
