"""Errors that no residual of an estimate shows, as the loadings of `Estimate.terms`."""

import numpy as np

from rled.arrays import Floats, Ints, total_by
from rled.ope.estimate import Estimate
from rled.study.target import Target

_RULE_OF_THREE = 3
_CLEAR_GAIN = 3.0  # standard errors


def unseen_tail(estimate: Estimate, residuals: Floats, strata: Ints) -> Floats:
    """Rare outcomes that the log holds, and that the n rows which count may have missed by chance.

    With none among n rows, an event may still have the rate 3/n. So in each of the `strata` (N,) of like rows, the
    largest 3/n of all the `residuals` stand in, by as much as they exceed the largest of those rows':

        loading_i = w_i·√(mean over i's stratum of (δ² − own max δ²)₊, for those in that tail).

    Over many strata the misses and the hits average out, so only the stratum with the largest error counts.
    """
    squares, leverages = residuals**2, estimate.weights**2
    sizes = np.bincount(strata)
    total_leverages = total_by(strata, leverages).clip(1e-300)
    effective_rows = total_by(strata, estimate.weights) ** 2 / total_leverages
    # A row of next to no weight has not shown its outcome to the estimate.
    counts = leverages >= 0.1 * (total_by(strata, leverages**2) / total_leverages)[strata]
    largest_shown = np.zeros(len(sizes))
    np.maximum.at(largest_shown, strata[counts], squares[counts])

    larger = np.flatnonzero(squares > largest_shown[strata])
    larger = larger[np.lexsort([-squares[larger], strata[larger]])]
    own_strata = strata[larger]
    ranks = np.arange(len(larger)) - np.searchsorted(own_strata, own_strata)
    is_rare = ranks < (_RULE_OF_THREE * sizes / effective_rows.clip(1))[own_strata]
    excesses = total_by(own_strata, is_rare * (squares[larger] - largest_shown[own_strata]), len(sizes))
    variances = excesses / sizes.clip(1)
    worst = np.argmax(variances * total_leverages)
    return estimate.weights * (strata == worst) * np.sqrt(variances[worst])


def shared_noise(target: Target, gain: Estimate, errors: Floats) -> Floats:
    """Cross-fitted policies learn from each other's rows, so where they follow noise their folds err together.

    That adds up to the variance of the rows' `errors` w·δ once more. The share that is added is the one in which the
    folds' policies differ. A fluke in all folds makes them agree, so it is 1 unless the gain is clear.
    """
    is_faint = target.may_share_noise and abs(gain.value) < _CLEAR_GAIN * gain.standard_error
    return errors * np.sqrt(1.0 if is_faint else target.instability)
