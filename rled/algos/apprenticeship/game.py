"""The game against the expert, set up on given dynamics or on counted ones."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rled.algos.apprenticeship.expectations import ExpertEstimate, estimate_expert
from rled.algos.base import Problem, given
from rled.arrays import Bools, Floats, Ints
from rled.data.records import Transitions
from rled.errors import RledError
from rled.mdp.feature_model import FeatureModel
from rled.nuisance.cloners import fit_forest
from rled.nuisance.feature_counts import count_model
from rled.policies.scorers import Scorer, SoftmaxScores, SummedScores

MAX_STATES = 50_000
MAX_PAIRS = 2_000_000
_FALLBACK_TREES = 30
_FALLBACK_SHARPNESS = 1e4  # a softmax this sharp takes the best action, and splits only ties


@dataclass(frozen=True, eq=False)
class Game:
    """A model, and the expert to beat in it. The policy plays in the `planned` states; `fallback` has the rest.

    Where the model is estimated, `known_counts` holds K(s,a) for each pair in Z.
    """

    model: FeatureModel
    expert: ExpertEstimate
    planned: Ints
    fallback: Scorer | None = None
    known_counts: Ints | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """The `stationary` policy (S, A), and the chances and actions (S,) of any `components` that it stands for.

    `error` bounds what the method's finite effort can cost, in units of value. `weights` (k,) are the other player's.
    """

    stationary: Floats
    error: float
    components: list[tuple[float, Ints]] = field(default_factory=list)
    weights: Floats | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict)


def known_game(problem: Problem, complete_tails: bool) -> Game:
    model = FeatureModel.of(given(problem.dynamics), given(problem.reward_features), problem.gamma)
    _check_size(model)
    return Game(model, estimate_expert(model, given(problem.demonstrations), complete_tails), np.arange(model.n_states))


def counted_game(problem: Problem, complete_tails: bool, min_count: int, use_log: bool, seed: int) -> Game:
    """Section 3.1 of Syed and Schapire (2007): the pessimistic M_Z, with Z the pairs seen `min_count` times or more.

    Where every action leads to s₀ the paper leaves the choice open, and a forest that imitates the expert makes it.
    """
    schema, (demonstrations, log) = problem.schema, problem.tables()
    log = log if use_log else Transitions.empty(schema)
    counted, counts = count_model(demonstrations, log, given(problem.reward_features), schema.n_actions, problem.gamma)
    _check_size(counted)
    known, n_states = counts >= min_count, len(counted.states)
    model = counted.induced(known)
    forest = fit_forest(schema, demonstrations, seed, _FALLBACK_TREES)
    return Game(
        model,
        estimate_expert(counted, demonstrations, complete_tails),
        planned=np.flatnonzero(_has_prospects(model)[:n_states]),
        fallback=SoftmaxScores(SummedScores((forest,), np.array([_FALLBACK_SHARPNESS]))),
        known_counts=counts[:n_states][known[:n_states]],
    )


def _has_prospects(model: FeatureModel) -> Bools:
    """The states in which some action may lead elsewhere than s₀."""
    probabilities = model.transitions @ ~model.outside
    return (probabilities > 0).reshape(model.n_states, model.n_actions).any(axis=1)


def _check_size(model: FeatureModel) -> None:
    n_states = len(model.states)
    if n_states > MAX_STATES or n_states * model.n_actions > MAX_PAIRS:
        raise RledError(
            f"{n_states:,} states with {model.n_actions:,} actions are too many to learn from reward features: the "
            f"limits are {MAX_STATES:,} states and {MAX_PAIRS:,} pairs; round the state columns or use fewer of them"
        )
