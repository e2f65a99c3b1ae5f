import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rled.data.records import Demonstrations
from rled.data.weights import resampled


@given(st.lists(st.tuples(st.integers(1, 4), st.floats(0.5, 20)), min_size=1, max_size=8))
def test_episodes_recur_whole_and_in_proportion_to_their_weights(episodes):
    lengths, weights = map(np.array, zip(*episodes, strict=True))
    numbers = np.arange(len(lengths)).repeat(lengths)
    records = Demonstrations(states=numbers[:, None], actions=0 * numbers, episodes=numbers, weights=weights[numbers])
    copies = resampled(records, np.random.default_rng(0))
    counts = np.bincount(copies.episodes) / lengths
    assert np.abs(counts - weights / weights.min()).max() < 1 + 1e-9
    assert copies.continues().sum() == counts @ (lengths - 1)
