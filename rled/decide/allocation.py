"""Scarce actions for the rows that gain most, by a linear programme:

    maximise Σ_ia x_ia·score_ia,    subject to Σ_a x_ia = 1 and Σ_ia x_ia·use_ka ≤ capacity_k.

Its dual gives each action a price, and a row then takes the action with the best score less price. So only rows that
are nearly indifferent at those prices need enter the programme.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, sparse

from rled.arrays import Floats, Ints
from rled.data.schema import Label
from rled.errors import RledError, unknown
from rled.io.translating import action_numbers

_FREE_ROWS = 5000
_ROUNDED_ROWS = 150
_IMPOSSIBLE = "the limits and the budget cannot all be kept, since every row needs an action; raise one of them"


@dataclass(frozen=True, eq=False)
class Limits:
    """Each of K resources has a capacity (K,), of which each action `uses` (K, A) some."""

    uses: Floats
    capacities: Floats

    @classmethod
    def of(
        cls,
        actions: Sequence[Label],
        n_rows: int,
        limits: Mapping[Any, Any] | None,
        costs: Mapping[Any, Any] | None,
        budget: float | None,
    ) -> "Limits | None":
        """A limit is a number of rows, or a share of them such as "10%"."""
        if bool(costs) != (budget is not None):
            raise RledError("--cost and --budget go together: what each action costs, and the most to spend")
        one_hot, resources = np.eye(len(actions)), []
        for label, limit in (limits or {}).items():
            share = re.fullmatch(r"(.*)%", str(limit).strip())
            amount = _amount(share[1] if share else limit, f"--limit {label}")
            if not (share or amount.is_integer()):
                raise RledError(f"--limit {label}={limit}: expected a number of rows, or a share such as 10%")
            resources.append(
                (one_hot[_number(label, actions)], math.floor(amount * n_rows / 100 + 1e-9) if share else amount)
            )
        if costs:
            prices = sum(
                _amount(cost, f"--cost {label}") * one_hot[_number(label, actions)] for label, cost in costs.items()
            )
            resources.append((prices, _amount(budget, "--budget")))
        return cls(*map(np.array, zip(*resources, strict=True))) if resources else None

    def after(self, taken: Ints) -> "Limits":
        """What is left once these actions are taken."""
        return Limits(self.uses, self.capacities - self.uses @ np.bincount(taken, minlength=self.uses.shape[1]))

    def are_kept(self) -> bool:
        return bool((self.capacities >= -1e-9).all())


def allocate(scores: Floats, wanted: Ints, limits: Limits) -> tuple[Ints, Floats]:
    """Each row's action, and each action's price (A,). `scores` (N, A) are -inf where an action is not on offer."""
    if limits.after(wanted).are_kept():
        return wanted, np.zeros(scores.shape[1])
    rng, n_rows = np.random.default_rng(0), len(scores)
    gaps = scores - scores.max(axis=1, keepdims=True, initial=-np.inf)
    unit = float(-gaps[np.isfinite(gaps)].mean()) or 1.0 if n_rows else 1.0
    gaps = gaps / unit + 1e-6 * (np.arange(scores.shape[1]) == wanted[:, None])
    prices: Floats = np.zeros(scores.shape[1])
    is_free = np.ones(n_rows, dtype=bool)
    if n_rows > _FREE_ROWS:
        gaps += 1e-5 * rng.random(gaps.shape)  # prices cannot part rows that tie
        sample = rng.permutation(n_rows)[:_FREE_ROWS]
        guess = _solve(gaps[sample], Limits(limits.uses, limits.capacities * _FREE_ROWS / n_rows))
        prices, is_free = prices if guess is None else guess[1], np.zeros(n_rows, dtype=bool)
    if not limits.after(np.where(np.isfinite(gaps), limits.uses[-1], np.inf).argmin(axis=1)).capacities[-1] >= -1e-9:
        raise RledError(_IMPOSSIBLE)
    while True:
        actions, order = (gaps - prices).argmax(axis=1), _by_indifference(gaps - prices)
        is_free[order[: max(_FREE_ROWS, int(1.5 * is_free.sum()))]] = True
        solution = _solve(gaps[is_free], limits.after(actions[~is_free])) if n_rows else None
        if solution is None and is_free.all():
            raise RledError(_IMPOSSIBLE)
        if solution is not None:
            shares, prices = solution
            if np.array_equal((gaps - prices).argmax(axis=1)[~is_free], actions[~is_free]):
                break
    actions[is_free] = shares.argmax(axis=1)
    if (is_split := shares.max(axis=1) < 1 - 1e-9).any():  # a budget can split a few rows
        rows = np.union1d(np.flatnonzero(is_free)[is_split], _by_indifference(gaps - prices)[:_ROUNDED_ROWS])
        whole = _solve(gaps[rows], limits.after(np.delete(actions, rows)), whole=True)
        actions[rows] = actions[rows] if whole is None else whole[0].argmax(axis=1)
    if not limits.after(actions).are_kept():
        raise RledError(_IMPOSSIBLE)
    return actions, prices * unit


def _by_indifference(scores: Floats) -> Ints:
    best = np.sort(np.column_stack([np.full(len(scores), -np.inf), scores]), axis=1)[:, -2:]
    return np.argsort(best[:, 1] - best[:, 0], kind="stable")


def _solve(scores: Floats, limits: Limits, whole: bool = False) -> tuple[Floats, Floats] | None:
    """The shares x (N, A) and the prices (A,), by HiGHS; or None if the limits cannot be kept."""
    rows, actions = np.nonzero(np.isfinite(scores))
    each_row = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))))
    method = {"integrality": 1, "options": {"mip_max_nodes": 200}} if whole else {"method": "highs-ipm"}
    result = optimize.linprog(
        -scores[rows, actions], limits.uses[:, actions], limits.capacities, each_row, np.ones(len(scores)), **method
    )
    if result.x is None:
        return None
    shares = np.zeros(scores.shape)
    shares[rows, actions] = result.x
    return shares, np.zeros(scores.shape[1]) if whole else -result.ineqlin.marginals @ limits.uses


def _number(label: Any, actions: Sequence[Label]) -> int:
    for exact in (True, False):
        if (number := int(action_numbers([label], actions, exact)[0])) >= 0:
            return number
    raise unknown("action", str(label), map(str, actions))


def _amount(value: Any, name: str) -> float:
    try:
        if 0 <= (amount := float(value)) < math.inf:
            return amount
    except (TypeError, ValueError):
        pass
    raise RledError(f"{name}: expected a number of 0 or more, not {value!r}")
