"""Signs that a dated log's latest rewards are unfinished. A true fall looks the same, so only its owner can tell."""

import numpy as np

from rled.arrays import Bools, Floats, Ints, total_by
from rled.data.folds import renumbered

_TAILS = (0.02, 0.05, 0.1, 0.2)  # shares of the rows
_N_BLOCKS = 12
_CLEAR = 3.6  # standard errors
_NOTABLE_FALL = 0.2
_STEEP_FALL = 0.5  # of the failures, since ordinary growth lowers those too
_ON_THE_EDGE, _FEWEST_ON_THE_EDGE, _FEWEST_VALUES = 0.1, 30, 6


def fall_in(times: Floats, rewards: Floats, strata: Ints, classes: Ints) -> tuple[float, float] | None:
    """A share of the latest rows, and their rewards' size as a share of the earlier ones', if that is clearly low.

    Rows are compared within their `strata` (N,), both all together and in each of the `classes` of actions. Where
    there are just two rewards, such as stayed and left, either may be the one that takes time.
    """
    sizes = [(np.abs(rewards), _NOTABLE_FALL)]
    if len(np.unique(rewards)) == 2:
        sizes.append((np.abs(rewards).max() - np.abs(rewards), _STEEP_FALL))
    subsets = [np.ones(len(times), dtype=bool), *(classes == each for each in np.unique(classes))]
    for rows in subsets:
        for values, fall in sizes:
            for share in _TAILS:
                is_late = times[rows] >= np.quantile(times[rows], 1 - share)
                if (ratio := _clear_ratio(times[rows], values[rows], strata[rows], is_late, fall)) is not None:
                    return float(is_late.mean()), ratio
    return None


def _clear_ratio(times: Floats, values: Floats, strata: Ints, is_late: Bools, fall: float) -> float | None:
    """The late rows' sum over what the earlier ones suggest, if it is lower than any earlier stretch's, beyond chance.

    Good and bad spells are part of chance, and the steps between successive stretches show their size.
    """
    size, is_early = strata.max() + 1, ~is_late
    counts = total_by(strata, is_early, size)
    expected = (total_by(strata, values * is_early, size) / counts.clip(1))[strata]
    is_late = is_late & (counts[strata] > 0)
    if not expected[is_late].sum():
        return None
    ratio = float(values[is_late].sum() / expected[is_late].sum())
    edges = np.quantile(times[is_early], np.arange(1, _N_BLOCKS) / _N_BLOCKS)
    blocks = renumbered(np.searchsorted(edges, times[is_early]))
    ratios = total_by(blocks, values[is_early]) / total_by(blocks, expected[is_early]).clip(1e-300)
    if len(ratios) < 2 or ratio > min(1 - fall, ratios.min()):
        return None
    noise = (values - expected)[is_early].var() / expected[is_early].mean()
    of_rows = noise * (1 / expected[is_late].sum() + 1 / expected[is_early].sum())
    of_spells = max(np.mean(np.diff(ratios) ** 2) / 2 - noise * len(ratios) / expected[is_early].sum(), 0)
    of_spells *= max(is_early.sum() / len(ratios) / is_late.sum(), 1)
    return ratio if 1 - ratio > _CLEAR * np.sqrt(of_rows + of_spells) else None


def share_at_the_bound(times: Floats, rewards: Floats) -> float | None:
    """The share of the rows whose reward no later row exceeds, if there are many and they trace a falling edge.

    So it is where the reward is a lifetime so far: all who are still there have the time since their decision.
    """
    order = np.lexsort([-rewards, -times])
    ordered = rewards[order]
    on_edge = ordered[(ordered >= np.maximum.accumulate(ordered)) & (ordered < ordered.max())]
    if len(on_edge) < max(_ON_THE_EDGE * len(rewards), _FEWEST_ON_THE_EDGE) or len(np.unique(on_edge)) < _FEWEST_VALUES:
        return None
    return len(on_edge) / len(rewards)
