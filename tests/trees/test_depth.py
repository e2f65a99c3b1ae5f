"""The depth that the boosted learners give their trees."""

import numpy as np
import pytest

from rled.algos.residual.boosting import Classif
from rled.plugin import Demonstrations, Problem, Schema


@pytest.mark.parametrize(
    ("max_depth", "n_rows", "finite", "chosen"),
    [
        ("auto", 10_001, False, 6),
        ("auto", 10_000, False, None),
        ("auto", 10_001, True, None),
        (None, 10_001, False, None),
        (3, 10_001, False, 3),
    ],
)
def test_only_large_continuous_tables_limit_the_depth_unasked(max_depth, n_rows, finite, chosen):
    rng = np.random.default_rng(0)
    shown = Demonstrations(states=rng.normal(size=(n_rows, 2)), actions=rng.integers(2, size=n_rows))
    fit = Classif(n_trees=1, max_depth=max_depth).fit(Problem(Schema.numeric("xy", range(2), finite), 0.9, shown), rng)
    n_nodes = len(fit.policy.scorer.forest.features)
    assert fit.diagnostics["max_depth"] == chosen
    assert n_nodes < 2 ** (chosen + 1) if chosen else n_nodes > 1000
