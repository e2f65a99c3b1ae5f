"""Approximate policy iteration with Q = Φ·w: what LSPI and APID share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from scipy import sparse

from rled.algos.base import Algorithm, Fit, Problem
from rled.arrays import Floats, Ints
from rled.data.index import Situations, distinct
from rled.data.records import Transitions
from rled.features.bases import by_action, fit_radial, indicators, ridge_inverse
from rled.policies.kinds import GreedyPolicy, greedy_rule
from rled.policies.scorers import LinearScores, Scorer, TableScores
from rled.settings import Count, Positive
from rled.streams import draw_seed

_SIGNIFICANT_DIGITS = 8


class Projection:
    """The projected Bellman operator u(w) = (ΦᵀΦ + N·λ_h·I)⁻¹·Φᵀ(r + γΦ′w) = offset + γ·backup(π)·w.

    `state_features` (U, K) are those of the situations. w has K·A entries; Φ and Φ′ are (N, K·A).
    """

    def __init__(
        self, situations: Situations, state_features: sparse.csr_array, transitions: Transitions, ridge: float
    ) -> None:
        self.situations, self.state_features = situations, state_features
        self.n_actions = situations.allowed.shape[1]
        n_rows = max(1, len(transitions))
        features = self.features(situations.origins, transitions.actions)
        by_feature = features.T.tocsr()
        self.covariance = by_feature @ features / n_rows
        self._inverse = ridge_inverse(self.covariance, ridge) / n_rows
        self.offset: Floats = self._inverse @ (by_feature @ transitions.rewards)
        arrivals = indicators(situations.successors, len(situations.states))
        arrivals.data[transitions.terminated] = 0
        self._flows = by_feature @ arrivals

    def features(self, situations: Ints, actions: Ints) -> sparse.csr_array:
        return by_action(self.state_features[situations], actions, self.n_actions)

    def backup(self, policy: Ints) -> sparse.csr_array:
        """The matrix (K·A, K·A) for the policy that takes the actions `policy` (U,)."""
        return self._inverse @ (self._flows @ by_action(self.state_features, policy, self.n_actions))


class TabularProjection(Projection):
    """An indicator for each of K states; `state_numbers` (U,) are the situations'. Then w is a table (K, A).

    The log arrives in M of the situations, and backup(π)·w = arrivals·w[arrival_cells(π)] with `arrivals` (K·A, M).
    """

    def __init__(self, situations: Situations, state_numbers: Ints, transitions: Transitions, ridge: float) -> None:
        super().__init__(situations, indicators(state_numbers, state_numbers.max() + 1), transitions, ridge)
        self.state_numbers = state_numbers
        self._reached = np.unique(self._flows.indices)
        self.arrivals = (self._inverse @ self._flows)[:, self._reached]

    def arrival_cells(self, policy: Ints) -> Ints:
        return self.state_numbers[self._reached] * self.n_actions + policy[self._reached]


@dataclass(frozen=True)
class LinearPolicyIteration(Algorithm):
    """Evaluates a policy and acts greedily, until a policy comes round again or `max_iterations` is reached.

    `auto` features are an indicator for each state where states recur, and at most `n_centres` radial functions
    otherwise. λ_h is `ridge`.
    """

    features: Literal["auto", "tabular", "radial"] = "auto"
    n_centres: Annotated[int, Meta(ge=1, le=2048)] = 64
    ridge: Positive = 1e-6
    max_iterations: Count = 20

    groups_categories = True

    @abstractmethod
    def evaluator(self, problem: Problem, projection: Projection) -> Callable[[Ints], Floats]:
        """The function from a policy's actions (U,) to its w."""

    def fit(self, problem: Problem, rng: np.random.Generator) -> Fit:
        tie_seed = draw_seed(rng)
        projection, scorer_of = self.project(problem, rng)
        situations, evaluate = projection.situations, self.evaluator(problem, projection)
        greedy = greedy_rule(situations.states, projection.n_actions, situations.allowed, tie_seed)
        policy = greedy(np.zeros(situations.allowed.shape))
        evaluated: list[bytes] = []
        outcome = "capped"
        for _ in problem.progress(range(self.max_iterations), "policy iteration"):
            evaluated.append(policy.tobytes())
            weights = _without_noise(evaluate(policy)).reshape(-1, projection.n_actions)
            policy = greedy(projection.state_features @ weights)
            if policy.tobytes() in evaluated:
                outcome = "converged" if policy.tobytes() == evaluated[-1] else "cycled"
                break
        diagnostics = {"iterations": len(evaluated), "outcome": outcome, "features": weights.size}
        warnings = () if outcome == "converged" else (f"policy iteration {outcome} without converging",)
        return Fit(GreedyPolicy(scorer_of(weights), tie_seed), diagnostics, warnings)

    def project(self, problem: Problem, rng: np.random.Generator) -> tuple[Projection, Callable[[Floats], Scorer]]:
        """The operator on this learner's features, and the function that makes a scorer of weights (K, A)."""
        schema, (demonstrations, transitions) = problem.schema, problem.tables()
        situations = Situations.of(demonstrations, transitions, schema.n_actions)
        if self.features == "radial" or (self.features == "auto" and not schema.finite):
            radial = fit_radial(schema, demonstrations, transitions, self.n_centres, rng)
            projection = Projection(situations, radial(situations.states), transitions, self.ridge)
            return projection, lambda weights: LinearScores(radial, weights, np.zeros(schema.n_actions))
        states, numbers = distinct(situations.states)
        projection = TabularProjection(situations, numbers, transitions, self.ridge)
        return projection, lambda weights: TableScores.of(states, weights)


def _without_noise(weights: Floats) -> Floats:
    """Round off a solver's last digits, so that equal values tie and the tie rule decides."""
    scale = np.abs(weights).max() or 1.0
    return np.round(weights, _SIGNIFICANT_DIGITS - int(np.ceil(np.log10(scale))))
