"""What the demonstrations say about the best action, and how far to believe them and the model.

The expert means to take the best action, except in a share of states where it is `mistaken`, and `slips` into a
random action on a share of its steps. Cloners guess what it means to do in the states where it was not seen.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from rled.algos.planners.counts.behaviour import sample_rows
from rled.algos.planners.counts.evidence_trees import N_FOLDS, FoldedForest
from rled.arrays import Floats, among_allowed
from rled.data.folds import deal
from rled.data.records import Decisions
from rled.nuisance.cloners import fit_logistic
from rled.nuisance.counts import Tally
from rled.nuisance.teacher import log_likelihoods

CLONERS = ("forest", "linear", "habit")
_MEAN_PESSIMISM = 0.5  # of an exponential prior
MEDIAN_PESSIMISM = _MEAN_PESSIMISM * np.log(2)
_TYPICAL_WEIGHT = 0.5
_FAULT_PRIOR = (0.5, 6.0)  # a beta distribution: most experts are nearly flawless, and a few are far from it
_FACTOR_SPREAD = 0.5
_DRAWS = 1024
_MAX_CHECKED_PAIRS = 2000
_TREES = 8
_FULLY_GROWN = -1e3
_FLOOR = 0.15  # no cloner may rule an action out


@dataclass(frozen=True, eq=False)
class Cloners:
    """The log odds (S, A, cloners) of each action against random play, never from the state's own demonstrations."""

    logits: Floats

    @classmethod
    def fit(cls, tally: Tally, habits: Floats, rng: np.random.Generator) -> "Cloners":
        folds, is_shown = np.full(tally.n_states, -1), tally.is_shown
        folds[is_shown] = deal(int(is_shown.sum()), N_FOLDS, rng)
        # A state counts once however long the expert stayed there.
        states, actions = sample_rows(2 * tally.demonstrated > tally.demonstrated.max(axis=1, keepdims=True), rng)
        taken, classes = np.unique(actions, return_inverse=True)
        forest = FoldedForest.grow(tally.inputs[states], classes[None], folds[states], _TREES, _FULLY_GROWN, rng)
        by_forest, by_line = np.zeros((2, *tally.demonstrated.shape))
        by_forest[:, taken] = forest.predict(tally.inputs)
        by_forest[np.ix_(is_shown, taken)] = forest.predict(tally.inputs[is_shown], folds[is_shown])

        decisions, used = Decisions(states=tally.states[states], actions=actions), np.unique(folds[states])
        for fold in used if len(used) > 1 else ():
            probabilities = fit_logistic(tally.schema, decisions.take(folds[states] != fold), 0)(tally.states)
            by_line[~is_shown] += probabilities[~is_shown] / len(used)
            by_line[folds == fold] = probabilities[folds == fold]
        odds = np.stack([by_forest * tally.n_actions, by_line * tally.n_actions, habits], axis=-1)
        return cls(np.log(odds + _FLOOR))


@dataclass(frozen=True, eq=False)
class Trust:
    """Posterior means: the expert's faults, each cloner's weight, a factor on the model's errors, and `pessimism`,
    the number of standard errors by which the model overrates an action.
    """

    slips: float
    mistaken: float
    weights: Floats
    error_factor: float
    pessimism: float

    @classmethod
    def fit(cls, tally: Tally, cloners: Cloners, q: Floats, errors: Floats, rng: np.random.Generator) -> "Trust":
        """Weighs draws from the prior by the likelihood of the demonstrations.

        The model's `q` and its `errors` (S, A) are in units of each state's temperature.
        """
        n_states = _MAX_CHECKED_PAIRS // tally.n_actions + 1
        states = rng.permutation(np.flatnonzero(tally.is_shown))[:n_states]
        demonstrated, allowed = tally.demonstrated[states], tally.allowed[states]
        levels = stats.qmc.Sobol(4 + len(CLONERS), seed=rng).random(_DRAWS).T.clip(1e-6, 1 - 1e-6)
        slips, mistaken = special.betaincinv(*_FAULT_PRIOR, levels[:2])
        factors = np.exp(_FACTOR_SPREAD * special.ndtri(levels[2]))
        pessimisms = -_MEAN_PESSIMISM * np.log(levels[3])
        weights = -_TYPICAL_WEIGHT * np.log(levels[4:].T)

        cloned = np.where(allowed, np.einsum("sac,dc->dsa", cloners.logits[states], weights), -np.inf)
        planned = (q[states] - pessimisms[:, None, None] * errors[states]) / factors[:, None, None]
        informed = special.softmax(cloned + planned, axis=-1)
        meant = informed + mistaken[:, None, None] * (special.softmax(cloned, axis=-1) - informed)
        likelihoods = log_likelihoods(demonstrated, allowed, slips[:, None, None])
        posterior = special.softmax(special.logsumexp(likelihoods + np.log(meant + 1e-300), axis=-1).sum(axis=1))
        factor = np.exp(posterior @ np.log(factors))
        return cls(posterior @ slips, posterior @ mistaken, posterior @ weights, factor, posterior @ pessimisms)

    def evidence(self, tally: Tally, cloners: Cloners) -> Floats:
        """The likelihood (S, A), up to a factor in each state, that an action is the best one."""
        logits = cloners.logits @ self.weights + log_likelihoods(tally.demonstrated, tally.allowed, self.slips)
        meant = special.softmax(among_allowed(logits, tally.allowed), axis=1)
        return (1 - self.mistaken) * meant + self.mistaken / tally.allowed.sum(axis=1, keepdims=True)
