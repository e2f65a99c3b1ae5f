"""Scarce actions for the rows that gain most, by a linear programme:

    maximise Σ_ia w_i·x_ia·score_ia,    subject to Σ_a x_ia = 1 and Σ_ia w_i·x_ia·use_iak ≤ capacity_k.

Its dual gives each resource a price, and a row then takes the action with the best score less what it uses at those
prices. So only rows that are nearly indifferent at those prices need enter the programme.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse

from rled.arrays import Floats, Ints
from rled.decide.limits import Limits
from rled.errors import RledError

_FREE_ROWS = 5000
_ROUNDED_ROWS, _ROUNDED_ACTIONS, _BEAM = 150, 5, 500
_TIE = 1e-9
_PROHIBITIVE, _BISECTIONS = 1e4, 45  # a price in units of the mean gap; enough halvings to part ties from there
_IMPOSSIBLE = "the limits and the budget cannot all be kept, since every row needs an action; raise one of them"


@dataclass(frozen=True, eq=False)
class Allocation:
    """Each row's action, each resource's price (K,), and the number of rows among which the choice is arbitrary."""

    actions: Ints
    prices: Floats
    n_arbitrary: int = 0


def allocate(scores: Floats, wanted: Ints, limits: Limits) -> Allocation:
    """`scores` (N, A) are -inf where an action is not on offer."""
    if limits.are_kept(wanted):
        return Allocation(wanted, np.zeros(len(limits.capacities)))
    exact, unit, gaps = _gaps(scores, wanted, limits)
    shares, prices = _relaxed(gaps, limits)
    actions, split = shares.argmax(axis=1), np.flatnonzero(shares.max(axis=1) < 1 - 1e-9)
    if len(split) or not limits.are_kept(actions):
        rows = np.union1d(split, _by_indifference(gaps - limits.uses @ prices)[:_ROUNDED_ROWS])
        actions[rows] = _rounded(gaps[rows], actions[rows], limits.left_for(rows, actions), prices)
    return Allocation(actions, prices * unit, _n_arbitrary(exact / unit, actions, limits))


def shares_of(scores: Floats, wanted: Ints, limits: Limits) -> Floats:
    """x (N, A), where a row may be split between actions."""
    if limits.are_kept(wanted):
        return np.eye(scores.shape[1])[wanted]
    return _relaxed(_gaps(scores, wanted, limits)[2], limits)[0]


def _gaps(scores: Floats, wanted: Ints, limits: Limits) -> tuple[Floats, float, Floats]:
    """What each action loses against its row's best; the mean of that; and the same in those units, with no ties."""
    _check_affordable(scores, limits, np.eye(len(limits.capacities))[-1])
    exact = scores - scores.max(axis=1, keepdims=True)
    unit = float(-exact[np.isfinite(exact)].mean()) or 1.0
    gaps = exact / unit + 1e-6 * (np.arange(scores.shape[1]) == wanted[:, None])
    gaps += 1e-5 * (len(gaps) > _FREE_ROWS) * np.random.default_rng(0).random(gaps.shape)  # prices cannot part ties
    return exact, unit, gaps


def _relaxed(scores: Floats, limits: Limits) -> tuple[Floats, Floats]:
    """The programme's shares x (N, A), and its prices."""
    prices: Floats = np.zeros(len(limits.capacities))
    if len(scores) > _FREE_ROWS:
        sample = np.random.default_rng(0).permutation(len(scores))[:_FREE_ROWS]
        share = limits.weights[sample].sum() / limits.weights.sum()
        guess = _solve(scores[sample], Limits(limits.uses[sample], limits.weights[sample], limits.capacities * share))
        prices = prices if guess is None else guess[1]
    n_free = _FREE_ROWS
    while True:
        net = scores - limits.uses @ prices
        actions, order = net.argmax(axis=1), _by_indifference(net)
        free, fixed = np.sort(order[:n_free]), order[n_free:]
        solution = _solve(scores[free], limits.left_for(free, actions))
        if solution is not None:
            shares, target = solution
            if np.array_equal((scores - limits.uses @ target).argmax(axis=1)[fixed], actions[fixed]):
                everywhere = np.eye(scores.shape[1])[actions]
                everywhere[free] = shares
                return everywhere, target
        elif len(fixed):
            debts = (-limits.left(actions)).clip(0) / np.abs(limits.capacities).clip(1)
            target = prices + _PROHIBITIVE * debts / (np.abs(limits.uses @ debts).max() or 1)
        else:
            raise RledError(_IMPOSSIBLE)
        prices = _line_search(scores, limits, prices, target)
        _check_affordable(scores, limits, prices)
        n_free = int(1.5 * n_free)


def _check_affordable(scores: Floats, limits: Limits, prices: Floats) -> None:
    """No allocation exists if, at some prices, the cheapest actions cost more than the capacities (Farkas's lemma)."""
    budget = limits.priced(prices)
    cheapest = np.where(np.isfinite(scores), budget.uses[:, :, 0], np.inf).argmin(axis=1)
    if not budget.are_kept(cheapest):
        raise RledError(_IMPOSSIBLE)


def _line_search(scores: Floats, limits: Limits, prices: Floats, target: Floats) -> Floats:
    """The prices p on the way to the `target` that minimise the dual, Σ_i w_i·max_a(score_ia − use_ia·p) + capacity·p.

    It is convex, and its gradient is what is left of each resource, so bisection on the slope finds them.
    """
    direction = target - prices
    net, fall = scores - limits.uses @ prices, limits.uses @ direction
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        step = (low + high) / 2
        slope = limits.left((net - step * fall).argmax(axis=1)) @ direction
        low, high = (step, high) if slope < 0 else (low, step)
    return prices + high * direction


def _rounded(scores: Floats, start: Ints, limits: Limits, prices: Floats) -> Ints:
    """Whole actions, by dynamic programming over what is left of the resources, as for a knapsack.

    Each row in turn may change its action from the `start`. Of the plans that leave the same, the best is kept, and
    of the rest those that lose least at the `prices`. HiGHS's own integer solver may exceed a limit, and prints.
    """
    net = scores - limits.uses @ prices
    plans, lefts, gains = start[None], limits.left(start)[None], np.zeros(1)
    for row in _by_indifference(net):
        options = np.argsort(-net[row], kind="stable")[:_ROUNDED_ACTIONS]
        options = np.union1d(options[np.isfinite(net[row, options])], start[row])
        uses = limits.weights[row] * (limits.uses[row, options] - limits.uses[row, start[row]])
        lefts = (lefts[:, None] - uses).reshape(-1, len(prices))
        gains = (gains[:, None] + limits.weights[row] * (scores[row, options] - scores[row, start[row]])).ravel()
        order = np.argsort(-gains, kind="stable")
        order = order[np.unique(lefts[order].round(9), axis=0, return_index=True)[1]]
        best = order[np.where(limits.suffice(lefts[order]), gains[order], -np.inf).argmax()]
        promise = gains[order] + lefts[order] @ prices - 0.1 * np.abs(lefts[order]) @ prices
        kept = np.union1d(order[np.argsort(-promise, kind="stable")[:_BEAM]], best)
        plans, lefts, gains = plans[kept // len(options)], lefts[kept], gains[kept]
        plans[:, row] = options[kept % len(options)]
    if not limits.suffice(lefts).any():
        raise RledError(_IMPOSSIBLE)
    return plans[np.where(limits.suffice(lefts), gains, -np.inf).argmax()]


def _n_arbitrary(gaps: Floats, actions: Ints, limits: Limits) -> int:
    """The rows that have the same scores and uses as another which got a different action."""
    direction = np.random.default_rng(0).random(limits.uses.shape[2])
    profiles = np.nan_to_num(gaps, neginf=-1e6) + limits.uses @ direction
    kinds = np.unique((profiles @ np.sqrt(np.arange(2, 2 + gaps.shape[1])) / _TIE).round(), return_inverse=True)[1]
    one_action = np.zeros(kinds.max() + 1, dtype=int)
    one_action[kinds] = actions
    return int(np.isin(kinds, kinds[one_action[kinds] != actions]).sum())


def _by_indifference(scores: Floats) -> Ints:
    best = np.sort(np.column_stack([np.full(len(scores), -np.inf), scores]), axis=1)[:, -2:]
    return np.argsort(best[:, 1] - best[:, 0], kind="stable")


def _solve(scores: Floats, limits: Limits) -> tuple[Floats, Floats] | None:
    """The shares x (N, A) and the prices (K,), by HiGHS; or None if the limits cannot be kept."""
    rows, actions = np.nonzero(np.isfinite(scores))
    each_row = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))))
    mean = limits.weights.mean()
    weights = limits.weights[rows] / mean
    uses = limits.uses[rows, actions].T * weights
    sizes = np.abs(uses).max(axis=1).clip(1e-300)  # its tolerances are absolute
    capacities = np.minimum(limits.capacities / mean, np.abs(uses).sum(axis=1)) / sizes
    result = optimize.linprog(
        -weights * scores[rows, actions],
        uses / sizes[:, None],
        capacities,
        each_row,
        np.ones(len(scores)),
        method="highs-ipm",
    )
    if result.x is None:
        return None
    shares = np.zeros(scores.shape)
    shares[rows, actions] = result.x
    return shares, (-result.ineqlin.marginals / sizes).clip(0)
