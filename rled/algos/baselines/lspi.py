"""Least-squares policy iteration (Lagoudakis and Parr, 2003)."""

from collections.abc import Callable
from dataclasses import dataclass

from rled.algos.base import Need, Problem
from rled.algos.baselines.linear import LinearPolicyIteration, Projection, TabularProjection
from rled.arrays import Floats, Ints
from rled.mdp.planning import discounted_sum


@dataclass(frozen=True)
class LSPI(LinearPolicyIteration):
    """Each evaluation is LSTD-Q: (Φᵀ(Φ − γΦ′) + N·λ_h·I)·w = Φᵀr, the fixed point w = u(w)."""

    needs = Need.TRANSITIONS

    def evaluator(self, problem: Problem, projection: Projection) -> Callable[[Ints], Floats]:
        if not isinstance(projection, TabularProjection):
            return lambda policy: discounted_sum(projection.backup(policy), projection.offset, problem.gamma)

        def evaluate(policy: Ints) -> Floats:
            """The policy's own cells form a closed system, and one backup from them gives all the others."""
            cells = projection.arrival_cells(policy)
            values = discounted_sum(projection.arrivals[cells], projection.offset[cells], problem.gamma)
            return projection.offset + problem.gamma * (projection.arrivals @ values)

        return evaluate
