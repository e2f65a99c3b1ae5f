"""The residuals of nearby rows, which show what a model of the outcome has missed in a state.

Rows are near by the normal scores of the inputs on which that model's level depends, each scaled by its share of some
trees' gain. A row's own unit is left out, since that shares its noise too. The means are scaled to the variance that
they have in common with the rows' own residuals, so they vanish where the model is right.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri
from scipy.stats import rankdata

from rled.arrays import Floats, Ints
from rled.data.sampling import sample_rows
from rled.nuisance.twins import N_NEIGHBOURS, SLACK
from rled.trees.boosting import boost, dataset

_N_AVERAGED = 4
_MOST_INPUTS = 6
_MOST_ROWS_FOR_TREES = 5000
_TREES = {"objective": "l2", "num_leaves": 16, "learning_rate": 0.3, "min_data_in_leaf": 5}
_N_TREES = 12
_JITTER = 1e-6  # so that equal rows do not all take the same few neighbours


def residuals_nearby(
    inputs: Floats, levels: Floats, residuals: Floats, units: Ints, rng: np.random.Generator
) -> Floats:
    """The mean (N,) over each row's nearest ones, from its `inputs` (N, F) and the model's `levels` (N,) there."""
    if not (inputs.size and np.ptp(levels)) or len(inputs) <= N_NEIGHBOURS:
        return np.zeros(len(residuals))
    places = _places(inputs, levels)
    places += _JITTER * rng.normal(size=(len(places), 1))[np.argsort(np.lexsort((residuals, levels)))]
    neighbours = KDTree(places).query(places, 1 + N_NEIGHBOURS, SLACK)[1]
    is_used = units[neighbours] != units[:, None]
    is_used &= is_used.cumsum(axis=1) <= _N_AVERAGED
    means = np.where(is_used, residuals[neighbours], 0).sum(axis=1) / is_used.sum(axis=1).clip(1)
    return means * np.sqrt(np.clip(means @ residuals / (means @ means or 1), 0, 1))


def _places(inputs: Floats, levels: Floats) -> Floats:
    rows = sample_rows(len(inputs), _MOST_ROWS_FOR_TREES)
    data = dataset(inputs[rows], (levels[rows] - levels.mean()) / levels.std())
    gains = boost(data, _N_TREES, **_TREES).feature_importance("gain")
    kept = np.argsort(-gains, kind="stable")[:_MOST_INPUTS]
    return ndtri(rankdata(inputs[:, kept], axis=0) / (len(inputs) + 1)) * gains[kept] / (gains.max() or 1)
