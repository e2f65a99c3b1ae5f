"""The grid on which amounts are decided."""

import math

import numpy as np

from rled.arrays import Floats
from rled.data.schema import Lever
from rled.errors import RledError

MOST_LABELS = 32
_SPIKE_SHARE, _SPIKE_LEAD = 0.1, 4.0
_TAIL, _MOST_TAIL = 0.005, 0.05
_STRAY_ROWS = 2  # at either end, which must not stretch the grid of a short table
_SKEWED = 1.0


def amount_lever(
    name: str, values: Floats, count: int, step: float | None, bounds: tuple[float, float] | None
) -> Lever:
    """About `count` levels, closer where the `values` are denser, on the `step` or on round numbers."""
    distinct, counts = np.unique(values, return_counts=True)
    runner_up = np.sort(counts)[-3] if len(counts) > 2 else np.inf
    has_spike = counts.max() >= max(_SPIKE_SHARE * len(values), _SPIKE_LEAD * runner_up)
    spike = [float(distinct[counts.argmax()])] if has_spike else []
    smooth = values[~np.isin(values, spike)]
    knee = _knee(smooth)
    if step is None and len(distinct) <= count:
        levels = distinct
    else:
        wanted = _spread(smooth, count - len(spike), knee)
        origin = bounds[0] if bounds and step else 0.0
        if spike and step and not np.isclose((spike[0] - origin) / step, round((spike[0] - origin) / step)):
            spike = []
        finest = step or resolution_of(distinct)
        if np.ptp(wanted) / finest <= count:
            wanted, step = np.append(np.arange(wanted[0], wanted[-1], finest / 2), wanted[-1]), finest
        steps = step or _round_steps(wanted, finest)
        levels = np.union1d((origin + steps * ((wanted - origin) / steps).round()).round(12), spike)
        low, high = bounds or (distinct[0], distinct[-1])
        levels = levels[(levels >= low) & (levels <= high)]
    if not len(levels):
        raise RledError(
            f"no multiple of --action-step lies among the amounts of {name!r}, which run from {distinct[0]:g} to "
            f"{distinct[-1]:g}; give a smaller step"
        )
    labels = levels.astype(int) if (levels == levels.round()).all() and np.abs(levels).max() < 2**53 else levels + 0.0
    return Lever(name, tuple(labels.tolist()), True, int(np.searchsorted(levels, spike[0])) if spike else None, knee)


def resolution_of(amounts: Floats) -> float:
    """The step that all the `amounts` are multiples of, or else a power of ten far below the small ones."""
    distinct = np.unique(amounts)
    finest = float(np.diff(distinct).min(initial=np.abs(distinct).max() or 1).round(12))
    least = math.floor(math.log10(np.quantile(np.abs(distinct[distinct != 0]), _TAIL))) - 6 if distinct.any() else 0
    powers = [10.0**power for power in range(least + 6, least, -1)]
    for step in [finest, *powers] if finest > 0 else powers:
        if np.allclose(distinct / step, (distinct / step).round(), rtol=0, atol=1e-4):
            return step
    return 10.0**least


def _knee(amounts: Floats) -> float | None:
    """A small amount, if they are far less skewed on a scale that is logarithmic above it."""
    if not amounts.any():
        return None
    knee = float(np.quantile(np.abs(amounts[amounts != 0]), 0.02))
    plain, warped = (_skewness(each) for each in (amounts, np.arcsinh(amounts / knee)))
    return knee if plain > max(_SKEWED, 1.5 * warped) else None


def _skewness(values: Floats) -> float:
    scores = (values - values.mean()) / (values.std() or 1)
    return abs(float((scores**3).mean()))


def _spread(amounts: Floats, count: int, knee: float | None) -> Floats:
    """At equal steps of the mean of two distributions: the amounts' own, and an even one."""
    tail = float(np.clip(_STRAY_ROWS / max(len(amounts) - 1, 1), _TAIL, _MOST_TAIL))
    shares = np.linspace(tail, 1 - tail, 400)
    quantiles = np.quantile(amounts if knee is None else np.arcsinh(amounts / knee), shares)
    mixed = shares + (quantiles - quantiles[0]) / (np.ptp(quantiles) or 1)
    levels = np.interp(np.linspace(mixed[0], mixed[-1], count), mixed, quantiles)
    return levels if knee is None else knee * np.sinh(levels)


def _round_steps(wanted: Floats, finest: float) -> Floats:
    """For each `wanted` level, 1, 2 or 5 times a power of ten that parts it from the next, in steps of the `finest`."""
    gaps = np.gradient(wanted).clip(finest)
    powers = 10.0 ** np.floor(np.log10(gaps))
    steps = powers * np.select([gaps >= 5 * powers, gaps >= 2 * powers], [5, 2], 1)
    return finest * np.ceil(steps / finest - 1e-6)
