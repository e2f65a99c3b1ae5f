"""What a fit reports: each feature beside the expert's, and the guarantee that its sizes support."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rled.algos.apprenticeship import guarantees
from rled.algos.apprenticeship.game import Game, Outcome
from rled.arrays import Ints

Findings = tuple[dict[str, Any], list[str]]  # diagnostics and warnings

_TOLERATED_MISSING_MASS = 0.01
_NOTABLE_SHORTFALL = 0.01  # in a feature's mean per step
_NOTABLE_SHARE_OUTSIDE = 0.05


def findings(game: Game, outcome: Outcome, names: Sequence[str], delta: float) -> Findings:
    comparison, shortfalls = _comparison(game, outcome, names)
    guarantee, doubts = _guarantee(game, outcome.error, delta)
    return comparison | outcome.diagnostics | guarantee, shortfalls + doubts


def _comparison(game: Game, outcome: Outcome, names: Sequence[str]) -> Findings:
    """Features are discounted means per step. The policy's are over the steps that it spends outside s₀."""
    model, visits = game.model, game.model.visits(outcome.stationary)
    inside = visits * ~model.outside
    expert_means, policy_means = (1 - model.gamma) * game.expert.expectations, inside @ model.features / inside.sum()
    diagnostics: dict[str, Any] = {
        "features": [
            {"name": name, "expert": expert, "policy": policy}
            for name, expert, policy in zip(names, expert_means.tolist(), policy_means.tolist(), strict=True)
        ],
        "margin": float((visits @ model.features - game.expert.expectations).min()),
    }
    if outcome.weights is not None:
        diagnostics["weights"] = dict(zip(names, outcome.weights.tolist(), strict=True))

    if model.endings.any():
        diagnostics["share_of_time_after_the_end"] = float(visits[model.endings].sum() / visits.sum())

    warnings = []
    worst = (policy_means - expert_means).argmin()
    if policy_means[worst] < expert_means[worst] - _NOTABLE_SHORTFALL:
        warnings.append(f"the policy does worse than the expert on {names[worst]!r}")
    if game.known_counts is not None:
        share = float(np.clip(1 - inside.sum() / visits.sum(), 0, 1))
        diagnostics |= {"known_pairs": len(game.known_counts), "share_of_time_outside_data": share}
        if not len(game.planned):
            warnings.append(
                "the data shows too few steps to plan with, so the policy only imitates the expert; "
                "add a log, or episodes to the demonstrations, or lower min_count"
            )
        elif share > _NOTABLE_SHARE_OUTSIDE:
            warnings.append(
                f"the policy spends {share:.0%} of its discounted time beyond the steps that the data shows; "
                "its features are those of the rest"
            )
    return diagnostics, warnings


def _guarantee(game: Game, play_error: float, delta: float) -> Findings:
    """The ε of Theorem 2 for these sizes, if the true reward is a convex combination of the features."""
    model, expert, gamma = game.model, game.expert, game.model.gamma
    if game.known_counts is None:
        sampling_delta, model_error = delta, 0.0
    else:  # the estimate of the expert and that of the model can each fail
        sampling_delta, model_error = delta / 2, _model_error(game, game.known_counts, delta / 2)
    sampling = guarantees.sampling_error(len(expert.expectations), expert.n_trajectories, gamma, sampling_delta)
    epsilon = play_error + 2 * (sampling + expert.tail_error) + model_error
    features = model.features[~model.outside]
    value_range = float(features.max() - features.min()) / (1 - gamma)

    warnings = []
    if epsilon >= value_range:
        warnings.append(
            f"the theory's guarantee is vacuous at these sizes: it allows a shortfall of {epsilon:.3g}, "
            f"and no two values differ by more than {value_range:.3g}"
        )
    truncation = expert.missing_mass / (1 - gamma)
    if expert.missing_mass > _TOLERATED_MISSING_MASS:
        needed = guarantees.horizon_needed(_TOLERATED_MISSING_MASS / (1 - gamma), gamma)
        warnings.append(
            f"the demonstrations are too short for gamma={gamma:g}: they hold {1 - expert.missing_mass:.0%} of the "
            f"discounted future (epsilon_H={truncation:.3g}); {1 - _TOLERATED_MISSING_MASS:.0%} takes "
            f"trajectories of {needed:,} steps, or a smaller gamma"
        )
    return {
        "expert_trajectories": expert.n_trajectories,
        "epsilon_H": truncation,
        "guarantee_epsilon": epsilon,
        "guarantee_confidence": 1 - delta,
        "guarantee_is_vacuous": epsilon >= value_range,
    }, warnings


def _model_error(game: Game, known_counts: Ints, delta: float) -> float:
    """Section 3.1: Lemma 5 for the policy and for the expert, and Lemma 4, at the ε that Lemma 6 supports."""
    model, gamma, least_count = game.model, game.model.gamma, min(known_counts.tolist(), default=0)
    error = guarantees.transition_error(model.n_states, model.n_actions, game.expert.n_trajectories, least_count, delta)
    truncation = game.expert.missing_mass / (1 - gamma)
    return 2 * guarantees.simulation_bound(error, gamma) + guarantees.induced_bound(error, truncation, gamma)
