"""Numbers of a catalogue's candidates that were worked out from the log's own rewards, such as a rate of clicks.

Let e be what a line in such a number leaves of the rewards, and n the size of a group of choices: those of one item,
or those with one value of the number. What was known beforehand cannot foresee the noise, so over the groups

    E Σ (Σe)²/n  ≥  E Σ Σe²/n.

Where the left side is clearly the smaller, the number has seen the rewards. The ratio of the two sides is about χ²/ν
(Satterthwaite, 1946).
"""

from collections.abc import Collection

import numpy as np
from scipy.special import chdtr

from rled.arrays import Floats, Ints, total_by
from rled.data.folds import renumbered
from rled.data.records import Transitions
from rled.data.schema import MAX_INDICATORS
from rled.features.pairs import candidates_of

_FALSE_ALARMS = 0.001  # for each log


def made_from_rewards(log: Transitions, names: Collection[str]) -> list[str]:
    """Those of the candidates' columns `names` that fit the mean rewards better than chance allows."""
    candidates, chosen = candidates_of(log), _chosen_in(log)
    p_values = {}
    for column, values in zip(candidates.columns, candidates.values, strict=True):
        if column.name in names and len(column.categories or ()) <= MAX_INDICATORS:
            own = values[chosen, None]
            p_values[column.name] = _p_value(log, 1.0 * (own == np.unique(own)) if column.categories else own)
    return [name for name, p_value in p_values.items() if p_value * len(p_values) < _FALSE_ALARMS]


def have_seen_rewards(log: Transitions, scores: Floats) -> bool:
    """The same of a ranker's `scores` (N, A)."""
    return _p_value(log, scores[np.arange(len(log)), log.actions, None]) < _FALSE_ALARMS


def _chosen_in(log: Transitions) -> Ints:
    return candidates_of(log).slots[np.arange(len(log)), log.actions]


def _p_value(log: Transitions, terms: Floats) -> float:
    """Of the chosen candidates' `terms` (N, K). They may be the items' means or their totals, so the line has both."""
    rows = np.isfinite(terms).all(axis=1) & (True if log.recorded is None else log.recorded)
    if not rows.any():
        return 1.0
    terms, rewards = terms[rows], log.rewards[rows]
    items = renumbered(candidates_of(log).values[-1][_chosen_in(log)[rows]])
    design = np.column_stack([np.ones(len(items)), terms, terms / np.bincount(items)[items, None]])
    design /= np.abs(design).max(axis=0).clip(1e-300)
    slopes, _, rank, _ = np.linalg.lstsq(design, rewards)
    residuals = rewards - design @ slopes
    if residuals @ residuals <= 1e-12 * (rewards @ rewards):
        return 1.0
    return 2 * min(_of_groups(groups, residuals, int(rank)) for groups in (items, renumbered(terms[:, 0])))


def _of_groups(groups: Ints, residuals: Floats, n_fitted: int) -> float:
    counts = np.bincount(groups)
    between, expected = (
        (each / counts)[counts > 1] for each in (total_by(groups, residuals) ** 2, total_by(groups, residuals**2))
    )
    freedom = expected.sum() ** 2 / (expected @ expected or 1)
    if freedom <= n_fitted:
        return 1.0
    return float(chdtr(freedom - n_fitted, freedom * between.sum() / expected.sum()))
