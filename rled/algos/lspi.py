"""Least-squares policy iteration (Lagoudakis and Parr, 2003)."""

from collections.abc import Callable
from dataclasses import dataclass

from rled.algos.base import Need, Problem
from rled.algos.linear import LinearPolicyIteration, Projection
from rled.arrays import Floats, Ints
from rled.mdp.planning import discounted_sum


@dataclass(frozen=True)
class LSPI(LinearPolicyIteration):
    """Each evaluation is LSTD-Q: (Φᵀ(Φ − γΦ′) + N·λ_h·I)·w = Φᵀr, the fixed point w = u(w)."""

    needs = Need.TRANSITIONS

    def evaluator(self, problem: Problem, projection: Projection) -> Callable[[Ints], Floats]:
        return lambda policy: discounted_sum(projection.backup(policy), projection.offset, problem.gamma)
