"""Approximate policy iteration with demonstrations: this project's reading of Kim et al. (2013)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import clarabel
import numpy as np
from scipy import sparse

from rled.algos.base import TABLES, Problem
from rled.algos.baselines.active_set import ActiveSet, Hinges
from rled.algos.baselines.elimination import TabularQuadratic
from rled.algos.baselines.linear import LinearPolicyIteration, Projection, TabularProjection
from rled.algos.margin import Margin, margin_matrix
from rled.algos.tiny import tiny_problem
from rled.arrays import Floats, Ints
from rled.data.index import Situations
from rled.data.schema import Schema
from rled.errors import RledError
from rled.features.bases import indicators
from rled.settings import NonNegative, Positive

# The active-set method works on dense matrices of these sizes.
_MAX_SITUATIONS = 1000
_MAX_ACTIONS = 32


@dataclass(frozen=True)
class APID(LinearPolicyIteration):
    """Each evaluation solves the quadratic programme

        minimise (1/N)·‖Φw − Φu(w)‖² + λ_w·‖w‖² + (λ/N_E)·Σⱼ ξⱼ
        subject to Q(sⱼ,aⱼ) − Q(sⱼ,a) ≥ l(aⱼ,a) − ξⱼ for every allowed a ≠ aⱼ, and ξ ≥ 0.

    λ is `expert_weight` and λ_w is `weight_ridge`. The `auto` solver is an active-set method where the features are
    tabular and the table is small. Clarabel solves the rest, and any programme on which that method does not settle.
    """

    expert_weight: NonNegative = 1.0
    weight_ridge: Positive = 1e-9
    margin: Margin = 1.0
    solver: Literal["auto", "clarabel"] = "auto"

    uses = TABLES

    def check(self, schema: Schema) -> None:
        margin_matrix(self.margin, schema.n_actions)

    def warm_up(self) -> None:
        replace(self, features="tabular", margin=1.0).fit(tiny_problem(), np.random.default_rng(0))

    def evaluator(self, problem: Problem, projection: Projection) -> Callable[[Ints], Floats]:
        hinges = self.hinges(problem, projection.situations)
        general = cache(lambda: self._by_clarabel(hinges, projection, problem.gamma))
        is_small = len(projection.situations.states) <= _MAX_SITUATIONS and projection.n_actions <= _MAX_ACTIONS
        if self.solver == "clarabel" or not (isinstance(projection, TabularProjection) and is_small):
            return general()

        shares = projection.covariance.diagonal().reshape(-1, projection.n_actions)
        backups = problem.gamma * projection.arrivals
        active_set = ActiveSet(hinges, projection.state_numbers[hinges.situations], shares.shape)

        def evaluate(policy: Ints) -> Floats:
            cells = projection.arrival_cells(policy)
            weights = active_set.minimise(
                TabularQuadratic(shares, projection.offset, backups, cells, self.weight_ridge)
            )
            return general()(policy) if weights is None else weights.ravel()

        return evaluate

    def hinges(self, problem: Problem, situations: Situations) -> Hinges:
        """Repeated demonstrations share one slack, whose cost is the sum of theirs."""
        n_actions, (demonstrations, _) = problem.schema.n_actions, problem.tables()
        cells, repeats = np.unique(situations.demonstrated * n_actions + demonstrations.actions, return_counts=True)
        demonstrated, actions = np.divmod(cells, n_actions)
        counted = situations.allowed[demonstrated] | (np.arange(n_actions) == actions[:, None])
        margins = np.where(counted, margin_matrix(self.margin, n_actions)[actions], -np.inf)
        return Hinges(demonstrated, actions, self.expert_weight * repeats / max(1, len(demonstrations)), margins)

    def _by_clarabel(self, hinges: Hinges, projection: Projection, gamma: float) -> Callable[[Ints], Floats]:
        n_slacks, is_rival = len(hinges.costs), np.arange(projection.n_actions) != hinges.actions[:, None]
        slacks, rivals = np.nonzero(np.isfinite(hinges.margins) & is_rival)
        demonstrated = hinges.situations[slacks]
        leads = projection.features(demonstrated, hinges.actions[slacks]) - projection.features(demonstrated, rivals)
        constraints = -sparse.block_array(
            [[leads, indicators(slacks, n_slacks)], [None, sparse.eye_array(n_slacks)]], format="csc"
        )
        bounds = np.append(-hinges.margins[slacks, rivals], np.zeros(n_slacks))
        identity = sparse.eye_array(len(projection.offset), format="csr")
        options = clarabel.DefaultSettings()
        options.verbose = False

        def evaluate(policy: Ints) -> Floats:
            residual = identity - gamma * projection.backup(policy)
            weighted = residual.T @ projection.covariance
            hessian = sparse.triu(2 * (weighted @ residual + self.weight_ridge * identity), format="csc")
            hessian.resize((constraints.shape[1],) * 2)
            gradient = np.append(-2 * weighted @ projection.offset, hinges.costs)
            cones = [clarabel.NonnegativeConeT(len(bounds))]
            solution = clarabel.DefaultSolver(hessian, gradient, constraints, bounds, cones, options).solve()
            if "Solved" not in str(solution.status):
                raise RledError(f"apid's quadratic programme was not solved ({solution.status}); try smaller rewards")
            return np.array(solution.x)[: len(projection.offset)]

        return evaluate
