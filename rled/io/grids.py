"""Whether a column of numbers holds amounts, and the grid on which they are decided."""

import math

import numpy as np

from rled.arrays import Floats
from rled.data.schema import Lever
from rled.errors import RledError

_MOST_LABELS = 32
_MOST_CODES = 256
_SPIKE_SHARE, _SPIKE_LEAD = 0.1, 4.0
_TAIL = 0.005
_ROUGH = 6.0  # standard errors


def are_amounts(values: Floats) -> bool:
    count = len(np.unique(values))
    is_whole = bool((values == values.round()).all())
    return count > _MOST_LABELS or (not is_whole and count >= 6 and len(values) < 1.25 * count)


def are_rough(codes: Floats, rewards: Floats) -> bool:
    """Whether neighbouring whole numbers earn far more unlike rewards than chance explains, as codes would.

    Under a smooth response, the second differences of their mean rewards have the variances of sampling alone.
    """
    is_given = ~np.isnan(codes + rewards)
    _, numbers, counts = np.unique(codes[is_given], return_inverse=True, return_counts=True)
    if not 3 < len(counts) <= min(_MOST_CODES, is_given.sum() / 2):
        return False
    means = np.bincount(numbers, rewards[is_given]) / counts
    squares = np.bincount(numbers, (rewards[is_given] - means[numbers]) ** 2)
    noises = np.maximum(squares.sum() / (counts - 1).sum(), squares / (counts - 1).clip(1)) / counts
    scores = np.diff(means, 2) ** 2 / np.convolve(noises, [1, 4, 1], "valid").clip(1e-18 * means.var() + 1e-300)
    return bool(scores.mean() > 1 + _ROUGH * 2 / math.sqrt(len(scores)))


def amount_lever(
    name: str, values: Floats, count: int, step: float | None, bounds: tuple[float, float] | None
) -> Lever:
    """About `count` levels, midway between even ones and the `values`' quantiles, on the `step` or a round one."""
    distinct, counts = np.unique(values, return_counts=True)
    runner_up = np.sort(counts)[-3] if len(counts) > 2 else np.inf
    has_spike = counts.max() >= max(_SPIKE_SHARE * len(values), _SPIKE_LEAD * runner_up)
    spike = [float(distinct[counts.argmax()])] if has_spike else []
    smooth = values[~np.isin(values, spike)]
    if step is None and len(distinct) <= count:
        levels = distinct
    else:
        shares = np.linspace(_TAIL, 1 - _TAIL, count - len(spike))
        dense = np.quantile(smooth, shares)
        wanted = (dense + np.linspace(dense[0], dense[-1], len(shares))) / 2
        origin = bounds[0] if bounds and step else 0.0
        if spike and step and not np.isclose((spike[0] - origin) / step, round((spike[0] - origin) / step)):
            spike = []
        step = step or _round_step(wanted, distinct)
        if np.ptp(wanted) / step <= count:
            wanted = np.append(np.arange(wanted[0], wanted[-1], step / 2), wanted[-1])
        levels = (origin + step * ((wanted - origin) / step).round()).round(12)
        levels = np.union1d(levels, spike)
        low, high = bounds or (distinct[0], distinct[-1])
        levels = levels[(levels >= low) & (levels <= high)]
    if not len(levels):
        raise RledError(f"no multiple of --action-step lies among the amounts of {name!r}; give a smaller step")
    labels = levels.astype(int) if (levels == levels.round()).all() and np.abs(levels).max() < 2**53 else levels + 0.0
    return Lever(name, tuple(labels.tolist()), True, int(np.searchsorted(levels, spike[0])) if spike else None)


def _round_step(wanted: Floats, distinct: Floats) -> float:
    """A power of ten, or five times one, that parts the `wanted` levels; and no finer than the logged amounts are."""
    gap = float(np.diff(wanted).min(initial=np.ptp(distinct), where=np.diff(wanted) > 0))
    power = 10.0 ** math.floor(math.log10(gap))
    step = 5 * power if 5 * power <= gap else power
    finest = float(np.diff(distinct).min().round(12))
    is_on_finest = finest > 0 and np.allclose(distinct / finest, (distinct / finest).round(), rtol=0, atol=1e-6)
    return finest * math.ceil(step / finest - 1e-9) if is_on_finest else step
