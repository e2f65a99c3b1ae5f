"""Which columns matter: those that beat shuffled copies of columns in boosted trees, as in Boruta."""

import numpy as np

from rled.arrays import Ints
from rled.data.records import Transitions
from rled.trees.boosting import boost, dataset

_MOST_ROWS = 10_000
_N_SHADOWS = 20
_TREES = {"objective": "l2", "num_leaves": 8, "learning_rate": 0.25, "min_data_in_leaf": 20}
_N_TREES = 20


def relevant_columns(log: Transitions, most: int, rng: np.random.Generator, lead: float = 1.0) -> Ints:
    """At `most` columns, the more important first, that foretell the reward, the end, or the change in such a column.

    A column must beat the best shuffled one by the factor `lead`.
    """
    n_columns, rows = log.states.shape[1], np.sort(rng.permutation(len(log))[:_MOST_ROWS])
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
