"""Linear programming apprenticeship learning (Syed, Bowling and Schapire, 2008)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, sparse

from rled.algos.apprenticeship.base import EstimatingApprentice
from rled.algos.apprenticeship.game import Outcome
from rled.algos.apprenticeship.responses import BestResponder, policy_of
from rled.algos.base import Progress
from rled.arrays import Floats
from rled.errors import RledError
from rled.mdp.feature_model import FeatureModel

MAX_PAIRS = 50_000  # HiGHS takes half a minute at 20,000 on a grid
_SLACK = 1e-7  # what the second programme may give up of the game value, so that rounding keeps it feasible


@dataclass(frozen=True)
class LPAL(EstimatingApprentice):
    """Maximises B over occupancies x ≥ 0, subject to

        B ≤ Σ φ_i(s)·x(s,a) − μ̂_E(i)                              for each feature i,
        Σ_a x(s,a) − γ·Σ P(s|s′,a′)·x(s′,a′) = d₀(s)             for each state s.

    Once one feature holds B down, the others are free to be poor. With `break_ties`, a second programme takes the
    optimum that has the largest sum of features.
    """

    break_ties: bool = True

    def play(self, model: FeatureModel, expert: Floats, progress: Progress) -> Outcome:
        if len(model.states) * model.n_actions > MAX_PAIRS:
            raise RledError(
                f"{len(model.states):,} states with {model.n_actions:,} actions are too many for LPAL's linear "
                f"programme: the limit is {MAX_PAIRS:,} pairs; use mwal, or round the state columns"
            )
        states_of_pairs = sparse.kron(sparse.eye_array(model.n_states), np.ones((model.n_actions, 1)), format="csr")
        gains = (states_of_pairs @ model.features).T
        flows = (states_of_pairs - model.gamma * model.transitions).T
        constraints = {  # over x followed by B
            "A_ub": sparse.hstack([-gains, sparse.csr_array(np.ones((len(expert), 1)))]),
            "b_ub": -expert,
            "A_eq": sparse.hstack([flows, sparse.csr_array((model.n_states, 1))]),
            "b_eq": model.start,
        }
        solution = _maximise(np.append(np.zeros(gains.shape[1]), 1), -np.inf, constraints)
        game_value, weights = float(solution.x[-1]), np.abs(solution.ineqlin.marginals)
        totals = gains.sum(axis=0)
        if self.break_ties and np.ptp(totals) > 0:
            solution = _maximise(np.append(totals, 0), game_value - _SLACK, constraints)

        occupancy = solution.x[:-1].clip(min=0).reshape(model.n_states, model.n_actions)
        elsewhere = np.eye(model.n_actions)[BestResponder(model).respond(weights + 1e-3 / len(weights)).actions]
        return Outcome(policy_of(occupancy, elsewhere), 0.0, weights=weights, diagnostics={"game_value": game_value})


def _maximise(objective: Floats, least_margin: float, constraints: dict[str, Any]) -> optimize.OptimizeResult:
    lows = np.append(np.zeros(len(objective) - 1), least_margin)
    bounds = np.column_stack([lows, np.full(len(lows), np.inf)])
    solution = optimize.linprog(-objective, bounds=bounds, method="highs", **constraints)
    if not solution.success:
        raise RledError(f"LPAL's linear programme failed: {solution.message}")
    return solution
