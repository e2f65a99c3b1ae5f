"""Limits on how often actions are taken, and a budget for what they cost."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rled.arrays import Bools, Floats, Ints
from rled.data.schema import Schema
from rled.errors import RledError
from rled.io.costs import amount_in, reference_named, uses_of


@dataclass(frozen=True, eq=False)
class Limits:
    """Each of K resources has a capacity (K,). An action in a row `uses` (N, A, K) some, times the row's weight (N,).

    Sums of floats may pass a capacity by a rounding error of the `scale` of the whole problem.
    """

    uses: Floats
    weights: Floats
    capacities: Floats
    scale: Floats | None = None

    @classmethod
    def of(
        cls,
        schema: Schema,
        weights: Floats,
        limits: Mapping[Any, Any] | None,
        costs: Floats | None,
        budget: float | None,
    ) -> "Limits | None":
        """A limit is a number of rows, or a share of them such as "10%". `costs` are (N, A), or (1, A) for all rows."""
        if costs is None and budget is not None:
            raise RledError("--budget needs --cost, which says what each action costs")
        capacities = capacities_of(limits, budget, weights.sum(), are_whole=bool((weights == 1).all()))
        for label in limits or ():
            if reference_named(label, schema):
                raise RledError(f"--limit {label}: bound the total of an amount with --cost {label}=1 and --budget")
        uses = [uses_of(label, schema)[None] for label in limits or ()]
        if costs is not None and budget is not None:
            uses.append(costs)
        if not uses:
            return None
        stacked = np.stack(np.broadcast_arrays(*uses), axis=-1)
        return cls(np.broadcast_to(stacked, (len(weights), *stacked.shape[1:])), weights, capacities)

    def left(self, actions: Ints) -> Floats:
        """What is left (K,) once the rows take these actions."""
        return self.capacities - self.weights @ self.uses[np.arange(len(actions)), actions]

    def suffice(self, lefts: Floats) -> Bools:
        """Whether what is left (..., K) is no debt."""
        return np.asarray((lefts >= -1e-11 * self._scale).all(axis=-1))

    def are_kept(self, actions: Ints) -> bool:
        return bool(self.suffice(self.left(actions)))

    def left_for(self, rows: Ints, actions: Ints) -> "Limits":
        """The limits on some `rows`, once all the others have taken their `actions` (N,)."""
        own = self.weights[rows] @ self.uses[rows, actions[rows]]
        return Limits(self.uses[rows], self.weights[rows], self.left(actions) + own, self._scale)

    def priced(self, prices: Floats) -> "Limits":
        """One budget for all resources, at their `prices` (K,)."""
        column = prices[:, None]
        return Limits(self.uses @ column, self.weights, self.capacities @ column, self._scale @ column)

    @property
    def _scale(self) -> Floats:
        return np.abs(self.capacities) if self.scale is None else self.scale


def capacities_of(limits: Mapping[Any, Any] | None, budget: float | None, n_rows: float, are_whole: bool) -> Floats:
    """(K,): each limit's, and then the budget. Where rows `are_whole`, so is a share of them."""
    capacities = []
    for label, limit in (limits or {}).items():
        share = re.fullmatch(r"(.*)%", str(limit).strip())
        amount = amount_in(share[1] if share else limit, f"--limit {label}")
        if not (share or amount.is_integer()):
            raise RledError(f"--limit {label}={limit}: expected a number of rows, or a share such as 10%")
        capacity = amount * n_rows / 100 if share else amount
        capacities.append(math.floor(capacity + 1e-9) if are_whole else capacity)
    return np.array([*capacities, *([] if budget is None else [amount_in(budget, "--budget")])], dtype=float)
