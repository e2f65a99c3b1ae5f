"""How well a prior explains counts, for each weight that it might be given."""

import numpy as np
from scipy import sparse, special

from rled.arrays import Floats
from rled.nuisance.counts import count


def log_evidence(seen: sparse.coo_array, prior: Floats, weights: Floats) -> Floats:
    """The log likelihood (R, W) of each row of counts, if its chances are Dirichlet(α·prior), for each α in `weights`.

    `prior` holds the chance of each entry that `seen` (R, K) stores.
    """
    pseudo, totals = prior[:, None] * weights, seen.sum(axis=1)[:, None]
    terms = special.gammaln(seen.data[:, None] + pseudo) - special.gammaln(pseudo)
    evidence = count(seen.row, np.arange(seen.nnz), (len(totals), seen.nnz)) @ terms
    return evidence + (special.gammaln(weights) - special.gammaln(totals + weights))
