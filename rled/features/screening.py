"""Which columns matter: among many by boosted trees, and among a few by a test."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from rled.arrays import Floats, Ints
from rled.data.least_squares import partialled_out
from rled.data.records import Transitions
from rled.data.sampling import sample_rows
from rled.parallel import in_parallel
from rled.trees.boosting import boost, dataset

_MOST_ROWS = 10_000
_N_SHADOWS = 20
_TREES = {"objective": "l2", "num_leaves": 8, "learning_rate": 0.25, "min_data_in_leaf": 20}
_N_TREES = 20
_FALSE_ALARMS = 0.01


def relevant_columns(log: Transitions, most: int, rng: np.random.Generator, lead: float = 1.0) -> Ints:
    """At `most` columns, the more important first, that foretell the reward, the end, or the change in such a column.

    As in Boruta (Kursa and Rudnicki, 2010), a column must beat the best of some shuffled ones, by the factor `lead`.
    """
    if not log.states.shape[1]:
        return np.zeros(0, dtype=int)
    n_columns, rows = log.states.shape[1], sample_rows(len(log), _MOST_ROWS, rng)
    log = log.take(rows)
    shadows = log.states[rng.permutation(len(log))][:, np.resize(rng.permutation(n_columns), _N_SHADOWS)]
    shadows = rng.permuted(shadows, axis=0)
    data = dataset(np.column_stack([log.states, shadows, log.actions]), log.rewards)
    changes = np.where(log.terminated[:, None], 0, log.next_states - log.states)
    targets = [log.rewards, log.terminated * 1.0]
    kept: list[int] = []
    for target in targets:  # the list grows
        if len(kept) >= most or not np.ptp(target):
            continue
        data.set_label((target - target.mean()) / target.std())
        gains = boost(data, _N_TREES, **_TREES).feature_importance("gain")
        bar = max(lead * gains[n_columns:-1].max(), 1e-3 * gains.max())
        new = [
            column
            for column in np.argsort(-gains[:n_columns], kind="stable")
            if gains[column] > bar and column not in kept
        ]
        kept += new
        targets += [changes[:, column] for column in new]
    return np.array(kept[:most], dtype=int)


def foretelling(candidates: Floats, residuals: Floats, controls: Floats, units: Ints, most: int) -> dict[int, float]:
    """At `most` of the `candidates` (N, C) that foretell `residuals` (N, K) beyond the `controls` (N, F).

    Forward selection by a score test that is robust to dependence within `units` (N,): with s_u the sum of
    candidate × residuals over unit u, (Σs)ᵀ(Σssᵀ)⁻¹(Σs) is χ² if the candidate tells nothing. Each one that is
    chosen comes with the share of the residuals' variance that it explains.
    """
    sizes = np.linalg.norm(candidates - candidates.mean(axis=0), axis=0)
    both = np.hstack([candidates, residuals])
    controls = np.column_stack([np.ones(len(both)), controls])
    both = partialled_out(both, controls)
    candidates, residuals = np.hsplit(both, [candidates.shape[1]])
    residuals = np.ascontiguousarray(residuals)
    by_unit = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
    variance = float((residuals**2).sum())
    chosen: dict[int, float] = {}
    while len(chosen) < most and variance > 0:
        usable = np.flatnonzero(np.linalg.norm(candidates, axis=0) > 1e-4 * sizes + 1e-300)
        usable = usable[sizes[usable] > 0]
        p_values = in_parallel(partial(_p_value_of, by_unit, residuals), candidates.T[usable])
        if not p_values or min(p_values) > _FALSE_ALARMS / len(p_values):
            break
        best = int(usable[np.argmin(p_values)])
        direction = candidates[:, best] / np.linalg.norm(candidates[:, best])
        chosen[best] = float(((direction @ residuals) ** 2).sum() / variance)
        candidates = candidates - np.outer(direction, direction @ candidates)
        residuals = residuals - np.outer(direction, direction @ residuals)
    return chosen


def _p_value_of(by_unit: sparse.csr_array, residuals: Floats, candidate: Floats) -> float:
    weighted = sparse.csr_array((candidate[by_unit.indices], by_unit.indices, by_unit.indptr), by_unit.shape)
    return _p_value(weighted @ residuals)


def _p_value(scores: Floats) -> float:
    """Of the hypothesis that the independent rows of `scores` (U, K) have the mean 0."""
    eigenvalues, vectors = np.linalg.eigh(scores.T @ scores)
    is_used = eigenvalues > 1e-9 * eigenvalues.max()
    statistic = ((scores.sum(axis=0) @ vectors[:, is_used]) ** 2 / eigenvalues[is_used]).sum()
    return float(chdtrc(max(is_used.sum(), 1), statistic))
