"""The states in which an expert's answer would help most: query by committee (Seung, Opper and Sompolinsky, 1992).

A state's worth is how often the policy will meet it, times what the policy would lose there if a member of the
committee were right. Members are fitted on halves of the log, so they differ where the log is unsure.
"""

import warnings
from collections.abc import Sequence

import numpy as np

from rled.arrays import Floats, Ints, total_by
from rled.data.index import distinct
from rled.data.schema import Schema
from rled.features.ramps import Ramps


def expected_regrets(committee: Sequence[Floats], chosen: Ints) -> Floats:
    """From each member's scores (N, A), with -inf for what is not on offer. Each member counts alike."""
    regrets = []
    for scores in committee:
        own = scores.max(axis=1) - scores[np.arange(len(chosen)), chosen]
        regrets.append(own / (own.mean() or 1))
    return np.mean(regrets, axis=0)


def varied_rows(schema: Schema, states: Floats, worths: Floats, columns: Ints, count: int) -> Ints:
    """`count` rows in different states, the worthiest first. Unless states recur, they differ in the `columns`."""
    cells = distinct(states)[1]
    if not schema.finite and cells.max() >= count:
        from sklearn.cluster import KMeans  # slow to import

        ramps = Ramps.of(schema, states)
        is_used = np.isin(np.array(schema.input_columns())[ramps.inputs], columns) | (len(columns) == 0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # there may be fewer distinct points than clusters
            cells = KMeans(count, random_state=0).fit_predict(ramps(states)[:, is_used], sample_weight=worths)
    order = np.lexsort([-worths, -total_by(cells, worths)[cells]])
    firsts = np.sort(np.unique(cells[order], return_index=True)[1])
    rest = (
        np.setdiff1d(np.unique(distinct(states)[1][order], return_index=True)[1], firsts)
        if not schema.finite
        else firsts[:0]
    )
    return order[np.append(firsts, rest)[:count]]
