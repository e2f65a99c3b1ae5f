"""One estimate from those on independent shards of a log, each of which is held in turn."""

from collections.abc import Sequence

import numpy as np

from rled.arrays import Floats, total_by
from rled.ope.estimate import Estimate

_N_GROUPS = 1000


def condensed(estimate: Estimate) -> Estimate:
    """With the units in random groups, which keeps its variance and frees the memory of its rows."""
    n_groups = min(_N_GROUPS, len(estimate.influences))
    groups = np.random.default_rng(0).permutation(len(estimate.influences)) % n_groups
    influences = total_by(groups, estimate.influences - estimate.influences.mean())
    influences *= np.sqrt(estimate.variances["sampling"] / (influences @ influences or 1))
    return Estimate(
        estimate.value,
        influences,
        np.ones(n_groups),
        np.arange(n_groups),
        {name: np.array([np.linalg.norm(loadings)]) for name, loadings in estimate.terms.items()},
        {name: condensed(gap) for name, gap in estimate.gaps.items()},
        estimate.may_fall,
        estimate.may_rise,
        other_reading=estimate.other_reading and condensed(estimate.other_reading),
    )


def pooled(estimates: Sequence[Estimate], sizes: Floats) -> Estimate:
    """The mean of `condensed` estimates, by their shards' `sizes`.

    Only sampling error shrinks. What a model guesses, or the log never tried, may be wrong in all shards alike.
    """
    shares = sizes / sizes.sum()
    influences = np.concatenate([share * each.influences for share, each in zip(shares, estimates, strict=True)])
    terms = {name for each in estimates for name in each.terms}
    others = [each.other_reading for each in estimates if each.other_reading]
    gaps = set.intersection(*(set(each.gaps) for each in estimates))
    return Estimate(
        float(shares @ [each.value for each in estimates]),
        influences,
        np.ones(len(influences)),
        np.arange(len(influences)),
        {name: shares @ [each.terms.get(name, np.zeros(1)) for each in estimates] for name in sorted(terms)},
        {name: pooled([each.gaps[name] for each in estimates], sizes) for name in sorted(gaps)},
        float(shares @ [each.may_fall for each in estimates]),
        float(shares @ [each.may_rise for each in estimates]),
        other_reading=pooled(others, sizes) if len(others) == len(estimates) else None,
    )
