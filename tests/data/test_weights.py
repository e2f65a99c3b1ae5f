import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rled.data.records import Demonstrations
from rled.data.weights import resampled, thinned


@given(st.lists(st.tuples(st.integers(1, 4), st.floats(0.5, 20)), min_size=1, max_size=8))
def test_episodes_recur_whole_and_in_proportion_to_their_weights(episodes):
    lengths, weights = map(np.array, zip(*episodes, strict=True))
    numbers = np.arange(len(lengths)).repeat(lengths)
    records = Demonstrations(states=numbers[:, None], actions=0 * numbers, episodes=numbers, weights=weights[numbers])
    copies = resampled(records, np.random.default_rng(0))
    counts = np.bincount(copies.episodes) / lengths
    assert np.abs(counts - weights / weights.min()).max() < 1 + 1e-9
    assert copies.continues().sum() == counts @ (lengths - 1)


def test_thinning_leaves_a_fair_sample_of_each_stratum_with_no_row_twice():
    n = 40_000
    strata, is_heavy = np.arange(n) % 2, np.arange(n) % 4 < 2
    weights = np.where(is_heavy, 3.0, 1.0) * np.where(strata, 100, 1)
    rows = Demonstrations(states=np.arange(n)[:, None], actions=strata, weights=weights)
    kept = thinned(rows, strata, np.random.default_rng(0)).states[:, 0].astype(int)
    assert len(np.unique(kept)) == len(kept)
    for stratum in (0, 1):
        assert is_heavy[kept[strata[kept] == stratum]].mean() == pytest.approx(0.75, abs=0.015)
