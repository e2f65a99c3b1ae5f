"""What the demonstrations say of the expert: a blend of plausible linear rules and a forest."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from rled.algos.base import Problem
from rled.algos.guided.continuous.halves import sample_rows
from rled.algos.guided.continuous.linear_rules import sample_rules
from rled.data.folds import episode_folds
from rled.data.records import Decisions
from rled.data.schema import Schema
from rled.models.cloners import fit_forest, held_out_probabilities
from rled.policies.features import Standardised
from rled.policies.scorers import Scorer, SummedScores
from rled.policies.votes import VoteScores
from rled.streams import draw_seed

_MAX_CELLS = 2000  # rows × actions for the sampler
_MIN_ROWS = 80
_N_TREES = 50
_N_FOLDS = 5
_SHARES = np.linspace(0, 1, 11)


@dataclass(frozen=True, eq=False)
class ExpertModel:
    """`clone` gives the `rules` a weight of `rule_share`, and the forest the rest."""

    clone: Scorer
    rules: VoteScores
    rule_share: float
    slip_rate: float


def model_expert(problem: Problem, rng: np.random.Generator) -> ExpertModel:
    """The rules' share is its posterior mean, given how well each blend predicts rows that it has not seen.

    Without demonstrations, the rules are a sample of their prior.
    """
    schema, seed, (shown, log) = problem.schema, draw_seed(rng), problem.tables()
    rows = sample_rows(len(shown), max(_MAX_CELLS // schema.n_actions, _MIN_ROWS), rng)
    features = Standardised.of(schema, shown.states if shown else log.states)
    if len(log) > len(shown):  # the larger table knows better where the middle of each column is
        features = replace(features, means=schema.inputs(log.states[sample_rows(len(log), 10_000, rng)]).mean(axis=0))
    posterior = sample_rules(features, shown.take(rows), rng, problem.progress)
    if not shown:
        return ExpertModel(posterior.rules, posterior.rules, 1.0, posterior.slip_rate)

    share = 0.5
    if len(shown) > 1:
        folds = episode_folds(shown, _N_FOLDS, rng)
        guesses = held_out_probabilities(_fit_forest, schema, shown, folds, seed)[rows, shown.actions[rows]]
        smoothed = 0.95 * guesses + 0.05 / schema.n_actions
        blends = np.outer(_SHARES, posterior.held_out) + np.outer(1 - _SHARES, smoothed)
        share = float(_SHARES @ softmax(np.log(blends).sum(axis=1)))
    clone = SummedScores((posterior.rules, _fit_forest(schema, shown, seed)), np.array([share, 1 - share]))
    return ExpertModel(clone, posterior.rules, share, posterior.slip_rate)


def _fit_forest(schema: Schema, decisions: Decisions, seed: int) -> Scorer:
    return fit_forest(schema, decisions, seed, _N_TREES)
