"""Approximate policy iteration with demonstrations: this project's reading of Kim et al. (2013)."""

from collections.abc import Callable
from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import sparse

from rled.algos.base import TABLES, Problem
from rled.algos.bases import indicators
from rled.algos.linear import LinearPolicyIteration, Projection
from rled.algos.margin import Margin, margin_matrix
from rled.arrays import Floats, Ints
from rled.data.schema import Schema
from rled.errors import RledError
from rled.settings import NonNegative, Positive


@dataclass(frozen=True)
class APID(LinearPolicyIteration):
    """Each evaluation solves the quadratic programme

        minimise (1/N)·‖Φw − Φu(w)‖² + λ_w·‖w‖² + (λ/N_E)·Σⱼ ξⱼ
        subject to Q(sⱼ,aⱼ) − Q(sⱼ,a) ≥ l(aⱼ,a) − ξⱼ for every allowed a ≠ aⱼ, and ξ ≥ 0.

    λ is `expert_weight` and λ_w is `weight_ridge`.
    """

    expert_weight: NonNegative = 1.0
    weight_ridge: Positive = 1e-6
    margin: Margin = 1.0

    uses = TABLES

    def check(self, schema: Schema) -> None:
        margin_matrix(self.margin, schema.n_actions)

    def evaluator(self, problem: Problem, projection: Projection) -> Callable[[Ints], Floats]:
        situations, n_actions = projection.situations, projection.n_actions
        demonstrations, _ = problem.tables()
        cells, repeats = np.unique(situations.demonstrated * n_actions + demonstrations.actions, return_counts=True)
        shown, expert_actions = np.divmod(cells, n_actions)
        costs = self.expert_weight * repeats / max(1, len(demonstrations))
        slacks, rivals = np.nonzero(situations.allowed[shown] & (np.arange(n_actions) != expert_actions[:, None]))
        leads = projection.features(shown[slacks], expert_actions[slacks]) - projection.features(shown[slacks], rivals)
        constraints = -sparse.block_array(
            [[leads, indicators(slacks, len(cells))], [None, sparse.eye_array(len(cells))]], format="csc"
        )
        margins = margin_matrix(self.margin, n_actions)[expert_actions[slacks], rivals]
        bounds = np.append(-margins, np.zeros(len(cells)))
        identity = sparse.eye_array(len(projection.offset), format="csr")
        options = clarabel.DefaultSettings()
        options.verbose = False

        def evaluate(policy: Ints) -> Floats:
            residual = identity - problem.gamma * projection.backup(policy)
            weighted = residual.T @ projection.covariance
            hessian = sparse.triu(2 * (weighted @ residual + self.weight_ridge * identity), format="csc")
            hessian.resize((constraints.shape[1],) * 2)
            gradient = np.append(-2 * weighted @ projection.offset, costs)
            cones = [clarabel.NonnegativeConeT(len(bounds))]
            solution = clarabel.DefaultSolver(hessian, gradient, constraints, bounds, cones, options).solve()
            if "Solved" not in str(solution.status):
                raise RledError(f"apid's quadratic programme was not solved ({solution.status}); try smaller rewards")
            return np.array(solution.x)[: len(projection.offset)]

        return evaluate
