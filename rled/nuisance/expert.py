"""What the demonstrations say of the expert: a blend of plausible linear rules and a forest, or networks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from scipy.special import softmax

from rled.arrays import Bools, Floats, Ints
from rled.data.folds import unit_folds
from rled.data.records import Decisions, Demonstrations, Transitions
from rled.data.sampling import sample_rows
from rled.data.schema import Schema
from rled.features.maps import Standardised
from rled.nuisance.cloners import fit_forest, held_out_probabilities
from rled.nuisance.cross_fit import cross_fit
from rled.nuisance.imitators import imitate
from rled.nuisance.linear_rules import Posterior, sample_rules
from rled.policies.kinds import in_batches
from rled.policies.scorers import Scorer, SummedScores
from rled.policies.votes import VoteScores
from rled.streams import draw_seed

_MOST_CELLS, _FEWEST_ROWS = 2000, 80  # rows × actions, and rows, for the sampler of rules
_ROWS_FOR_MEANS = 10_000
_N_FOLDS = 5
_SMALL_MOVE = 0.5


@dataclass(frozen=True, eq=False)
class ExpertModel:
    """`clone` gives the probability of each action, as a blend with these `shares` of the `rules` and others."""

    clone: Scorer
    rules: VoteScores
    shares: dict[str, float]
    slip_rate: float


def model_expert(
    schema: Schema, demonstrations: Demonstrations, log: Transitions, rng: np.random.Generator
) -> ExpertModel:
    """The shares are posterior means, given how well each blend predicts episodes that it has not seen.

    Without demonstrations, the rules are a sample of their prior.
    """
    rows, posterior = plausible_rules(schema, demonstrations, log, rng)
    seed = draw_seed(rng)
    if suits_a_network(schema, demonstrations):
        clone = imitate(schema, log, demonstrations, rng).teacher
        return ExpertModel(clone, posterior.rules, {"network": 1.0}, posterior.slip_rate)
    scorers: dict[str, Scorer] = {"linear_rules": posterior.rules}
    guesses = [posterior.held_out]
    if len(demonstrations) > 1:
        forest = partial(fit_forest, n_trees=50)
        held_out = held_out_probabilities(
            forest, schema, demonstrations, unit_folds(demonstrations, rng, _N_FOLDS), seed
        )
        scorers["forest"] = forest(schema, demonstrations, seed)
        guesses.append(0.95 * held_out[rows, demonstrations.actions[rows]] + 0.05 / schema.n_actions)
    blends = np.array([tenths for tenths in product(range(11), repeat=len(scorers)) if sum(tenths) == 10]) / 10
    shares = softmax(np.log(blends @ guesses).sum(axis=1)) @ blends
    return ExpertModel(
        SummedScores(tuple(scorers.values()), shares),
        posterior.rules,
        dict(zip(scorers, shares.tolist(), strict=True)),
        posterior.slip_rate,
    )


def plausible_rules(
    schema: Schema, demonstrations: Demonstrations, log: Transitions, rng: np.random.Generator
) -> tuple[Ints, Posterior]:
    """The demonstrations that the sampler can afford, and the linear rules that they leave plausible."""
    rows = sample_rows(len(demonstrations), max(_MOST_CELLS // schema.n_actions, _FEWEST_ROWS), rng)
    features = Standardised.of(schema, demonstrations.states if demonstrations else log.states)
    if len(log) > len(demonstrations):  # the larger table knows better where the middle of each column is
        features = replace(
            features, means=schema.inputs(log.states[sample_rows(len(log), _ROWS_FOR_MEANS)]).mean(axis=0)
        )
    return rows, sample_rules(features, demonstrations.take(rows), rng)


def held_out_clone(
    schema: Schema,
    clone: Scorer,
    learn: Callable[[Demonstrations], Scorer],
    demonstrations: Demonstrations,
    log: Transitions,
    folds: Ints,
) -> Floats:
    """The `clone`'s probabilities (N, A) in the log. Where it learned from rows of the log, it is cross-fitted."""
    if not demonstrations.origins_in(log).any():
        return in_batches(clone, schema, log.states)

    def fit(rows: Bools) -> Scorer:
        return learn(demonstrations.outside(log.take(~rows)) or demonstrations)

    return cross_fit(fit, folds).held_out(lambda scorer, rows: scorer(log.states[rows]))


def suits_a_network(schema: Schema, demonstrations: Decisions) -> bool:
    """Where states creep from step to step, a cloner soon leaves the expert's track, and there only a network holds up.

    Held-out rows do not show this, since they lie on the track too.
    """
    inputs, steps = schema.inputs(demonstrations.states), np.flatnonzero(demonstrations.continues())
    moves = np.sqrt(((inputs[steps + 1] - inputs[steps]) ** 2).sum(axis=0) / max(len(steps), 1))
    n_creeping = ((moves > 0) & (moves < _SMALL_MOVE * inputs.std(axis=0))).sum() if len(steps) else 0
    return bool(2 * n_creeping > inputs.shape[1])
